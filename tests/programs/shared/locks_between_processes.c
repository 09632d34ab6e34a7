// Process-shared mutexes, conditions and semaphores work, and a robust mutex outlives its owner.
#include "share.h"

#include <semaphore.h>

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    sem_t held;
    int turn;
} *shared;

static void take_turns(int index) {
    for (int i = 0; i < 300; i++) {
        CHECK(pthread_mutex_lock(&shared->mutex) == 0);
        while (shared->turn % 3 != index) pthread_cond_wait(&shared->changed, &shared->mutex);
        shared->turn++;
        pthread_cond_broadcast(&shared->changed);
        pthread_mutex_unlock(&shared->mutex);
    }
}

static void outlive(int signal_number) {
    pid_t owner = fork();
    if (owner == 0) {
        CHECK(pthread_mutex_lock(&shared->mutex) == 0 && sem_post(&shared->held) == 0);
        usleep(20000);
        if (signal_number) raise(signal_number);
        _exit(0);
    }
    CHECK(sem_wait(&shared->held) == 0 && pthread_mutex_lock(&shared->mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&shared->mutex) == 0 && pthread_mutex_unlock(&shared->mutex) == 0);
    printf("its owner ended with %d\n", status_of(owner));
}

int main(void) {
    shared = share(sizeof *shared, -1);
    pthread_mutexattr_t mutex;
    pthread_condattr_t condition;
    pthread_mutexattr_init(&mutex);
    pthread_mutexattr_setpshared(&mutex, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&mutex, PTHREAD_MUTEX_ROBUST);
    pthread_condattr_init(&condition);
    pthread_condattr_setpshared(&condition, PTHREAD_PROCESS_SHARED);
    CHECK(pthread_mutex_init(&shared->mutex, &mutex) == 0 && sem_init(&shared->held, 1, 0) == 0);
    CHECK(pthread_cond_init(&shared->changed, &condition) == 0);
    run_processes(3, take_turns);
    printf("%d turns\n", shared->turn);
    // Code that has run often takes a lock by another way.
    for (int i = 0; i < 500; i++)
        CHECK(pthread_mutex_lock(&shared->mutex) == 0 && pthread_mutex_unlock(&shared->mutex) == 0);
    outlive(SIGKILL);
    outlive(SIGTERM);
    outlive(0);
}
