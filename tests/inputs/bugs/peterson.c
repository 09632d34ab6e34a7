// Peterson's lock with its first two stores swapped: a thread gives the turn away before it says
// that it wants the lock, and both can get in.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_bool wants[2];
static atomic_int turn;
static volatile bool device_busy;

static void lock(int me) {
    int other = 1 - me;
#ifdef FIXED
    wants[me] = true;
    turn = other;
#else
    turn = other;
    wants[me] = true;
#endif
    while (wants[other] && turn == other) {}
}

static void unlock(int me) {
    wants[me] = false;
}

static void *use_device(void *index) {
    int me = (long)index;
    lock(me);
    assert(!device_busy);
    device_busy = true;
    device_busy = false;
    unlock(me);
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    for (long i = 0; i < 2; i++) pthread_create(&threads[i], NULL, use_device, (void *)i);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}
