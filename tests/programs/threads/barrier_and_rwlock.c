// No thread passes a barrier early, and readers never see half of a write.
#include "check.h"

enum { THREADS = 5, ROUNDS = 100 };
static pthread_barrier_t barrier;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static int left, right, leaders;

static void *work(UNUSED void *index) {
    for (int round = 1; round <= ROUNDS; round++) {
        pthread_rwlock_wrlock(&lock);
        left++;
        if (round % 20 == 0) sched_yield();
        right++;
        pthread_rwlock_unlock(&lock);
        pthread_rwlock_rdlock(&lock);
        CHECK(left == right);
        pthread_rwlock_unlock(&lock);
        if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) leaders++;
        CHECK(left == round * THREADS);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(void) {
    pthread_barrier_init(&barrier, NULL, THREADS);
    run_threads(THREADS, work);
    CHECK(leaders == ROUNDS);
    printf("%d writes, %d leaders\n", left, leaders);
}
