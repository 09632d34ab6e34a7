// A robust priority-inheritance mutex works between processes, whichever way its owner ends.
#include "shared/share.h"

static struct {
    pthread_mutex_t mutex;
    volatile int counter, held;
} *shared;

static void count_up(UNUSED int index) {
    for (int i = 0; i < 300; i++) {
        CHECK(pthread_mutex_lock(&shared->mutex) == 0);
        int seen = shared->counter;
        sched_yield();
        shared->counter = seen + 1;
        CHECK(pthread_mutex_unlock(&shared->mutex) == 0);
    }
}

static void *die_holding(UNUSED void *unused) {
    CHECK(pthread_mutex_lock(&shared->mutex) == 0);
    char *head;
    CHECK(syscall(SYS_get_robust_list, 0, &head, &(size_t){0}) == 0);
    CHECK(labs(head - (char *)pthread_self()) < PAGE);
    shared->held = true;
    while (*(volatile int *)&shared->mutex.__data.__lock >= 0) usleep(100);
    return NULL;
}

static void recover(void) {
    while (!shared->held) usleep(100);
    CHECK(pthread_mutex_lock(&shared->mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&shared->mutex) == 0 && pthread_mutex_unlock(&shared->mutex) == 0);
    shared->held = false;
}

int main(void) {
    shared = share(sizeof *shared, -1);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    CHECK(pthread_mutex_init(&shared->mutex, &kind) == 0);
    run_processes(3, count_up);
    printf("counted to %d\n", shared->counter);

    pthread_t thread = start_thread(die_holding, NULL);
    recover();
    join_thread(thread);
    pid_t child = fork();
    if (child == 0) die_holding(NULL), raise(SIGKILL);
    recover();
    CHECK(status_of(child) == 128 + SIGKILL);
}
