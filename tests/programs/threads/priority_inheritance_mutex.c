// Priority-inheritance mutexes exclude, time out, outlast signals and report their owner's death.
// link: pie static
#include "check.h"

static pthread_mutex_t mutex;
static volatile long counter;
static volatile bool held;

static void *count_up(UNUSED void *unused) {
    for (int i = 0; i < 300; i++) {
        CHECK(pthread_mutex_lock(&mutex) == 0);
        long seen = counter;
        if (i % 4 == 0) sched_yield();
        counter = seen + 1;
        CHECK(pthread_mutex_unlock(&mutex) == 0);
    }
    return NULL;
}

static void *give_up(UNUSED void *unused) {
    struct timespec soon;
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    clock_gettime(CLOCK_REALTIME, &soon);
    CHECK(pthread_mutex_timedlock(&mutex, &soon) == ETIMEDOUT);
    return NULL;
}

static void *die_holding(void *waits) {
    CHECK(pthread_mutex_lock(&mutex) == 0);
    held = true;
    while (waits && *(volatile int *)&mutex.__data.__lock >= 0) usleep(100);
    return NULL;
}

static void recover(const char *who) {
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    printf("%s saw the owner die\n", who);
}

HANDLER(ignore) {}

int main(void) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    CHECK(pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT) == 0);
    CHECK(pthread_mutex_init(&mutex, &kind) == 0);

    handle(SIGALRM, ignore, 0);
    alarm_every(500);
    run_threads(4, count_up);
    alarm_every(0);
    printf("counted to %ld\n", counter);

    CHECK(pthread_mutex_lock(&mutex) == 0);
    join_thread(start_thread(give_up, NULL));
    CHECK(pthread_mutex_unlock(&mutex) == 0);

    pthread_t owner = start_thread(die_holding, &owner);
    while (!held) usleep(100);
    recover("a waiter");
    join_thread(owner);
    join_thread(start_thread(die_holding, NULL));
    recover("a later locker");
}
