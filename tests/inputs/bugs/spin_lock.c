// A spin lock waits until it is free and then marks itself taken, in two steps, so two threads can
// get in and draw the same ticket.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_bool locked;
static int next_ticket;

static void lock(void) {
#ifdef FIXED
    do {
        while (locked) __builtin_ia32_pause();
    } while (atomic_exchange(&locked, true));
#else
    while (locked) __builtin_ia32_pause();
    locked = true;
#endif
}

static void unlock(void) {
    atomic_store_explicit(&locked, false, memory_order_release);
}

static void *draw(void *ticket) {
    lock();
    *(int *)ticket = next_ticket++;
    unlock();
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    int tickets[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, draw, &tickets[i]);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    assert(tickets[0] != tickets[1]);
}
