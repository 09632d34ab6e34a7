// Locked instructions and a spin lock lose no update.
#include "check.h"

enum { THREADS = 3, LAPS = 100000 };
static long added, swapped, guarded;
static pthread_spinlock_t lock;

static void *count(UNUSED void *index) {
    for (int i = 0; i < LAPS; i++) {
        __sync_fetch_and_add(&added, 1);
        long old = 0;
        while (!__atomic_compare_exchange_n(&swapped, &old, old + 1, false, __ATOMIC_SEQ_CST,
                                            __ATOMIC_SEQ_CST)) {}
        pthread_spin_lock(&lock);
        guarded++;
        pthread_spin_unlock(&lock);
    }
    return NULL;
}

int main(void) {
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    run_threads(THREADS, count);
    CHECK(added == THREADS * LAPS && swapped == added && guarded == added);
    printf("%ld %ld %ld\n", added, swapped, guarded);
}
