// A signal reaches the thread it names, running or blocked, or else the one that doesn't block it.
#include "check.h"
#include <semaphore.h>

static __thread volatile int received;
static sem_t handled, finish;

HANDLER(receive) {
    received++;
    sem_post(&handled);
}

static void *spin(UNUSED void *unused) {
    change_mask(SIG_UNBLOCK, SIGUSR2);
    while (received < 2) {}
    return (void *)(long)received;
}

static void *block(UNUSED void *unused) {
    CHECK(TEMP_FAILURE_RETRY(sem_wait(&finish)) == 0);
    return (void *)(long)received;
}

int main(void) {
    sem_init(&handled, 0, 0);
    sem_init(&finish, 0, 0);
    handle(SIGUSR1, receive, 0);
    handle(SIGUSR2, receive, 0);
    change_mask(SIG_BLOCK, SIGUSR2);
    pthread_t spinner = start_thread(spin, NULL), blocker = start_thread(block, NULL);
    usleep(5000);
    CHECK(pthread_kill(blocker, SIGUSR1) == 0 && sem_wait(&handled) == 0);
    CHECK(pthread_kill(spinner, SIGUSR1) == 0 && sem_wait(&handled) == 0);
    // glibc makes every thread change its ids, by a signal of its own.
    CHECK(setgid(getgid()) == 0);
    CHECK(kill(getpid(), SIGUSR2) == 0 && sem_wait(&handled) == 0);
    sem_post(&finish);
    CHECK(join_thread(spinner) == (void *)2 && join_thread(blocker) == (void *)1 && received == 0);
    puts("each thread got its own");
}
