// The death of a robust mutex's owner is reported, to a waiter and to a later locker.
#include "check.h"

static pthread_mutex_t mutex;
static volatile bool held;

static void *die_holding(void *microseconds) {
    CHECK(pthread_mutex_lock(&mutex) == 0);
    held = true;
    usleep((long)microseconds);
    return NULL;
}

static void recover(const char *who) {
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    printf("%s saw the owner die\n", who);
}

int main(void) {
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &robust);

    pthread_t owner = start_thread(die_holding, (void *)20000);
    while (!held) usleep(100);
    recover("a waiter");
    join_thread(owner);
    join_thread(start_thread(die_holding, NULL));
    recover("a later locker");
}
