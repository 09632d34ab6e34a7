// The consumer of a ring gives a slot back before it has read it. If the ring was full, the
// producer may overwrite the item.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { SLOTS = 4, ITEMS = 6 };
static int slots[SLOTS];
static atomic_uint head, tail;

static void put(int item) {
    unsigned at = atomic_load_explicit(&tail, memory_order_relaxed);
    while (at - atomic_load_explicit(&head, memory_order_acquire) == SLOTS) sched_yield();
    slots[at % SLOTS] = item;
    atomic_store_explicit(&tail, at + 1, memory_order_release);
}

static int get(void) {
    unsigned at = atomic_load_explicit(&head, memory_order_relaxed);
    while (atomic_load_explicit(&tail, memory_order_acquire) == at) sched_yield();
#ifdef FIXED
    int item = slots[at % SLOTS];
    atomic_store_explicit(&head, at + 1, memory_order_release);
#else
    atomic_store_explicit(&head, at + 1, memory_order_release);
    int item = slots[at % SLOTS];
#endif
    return item;
}

static void *consume(void *unused) {
    for (int expected = 0; expected < ITEMS; expected++) {
        int item = get();
        assert(item == expected);
    }
    return unused;
}

int main(void) {
    pthread_t consumer;
    pthread_create(&consumer, NULL, consume, NULL);
    for (int item = 0; item < ITEMS; item++) put(item);
    pthread_join(consumer, NULL);
}
