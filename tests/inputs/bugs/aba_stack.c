// A pool keeps its free nodes on a lock-free stack. If the top node leaves and comes back during a
// pop, the pop succeeds with a stale successor, and a node in use is handed out again.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { NODES = 6 };

static struct {
    _Atomic uint32_t next;
    atomic_bool in_use;
} nodes[NODES];

// The low half is the index of the first free node.
static _Atomic uint64_t top;

static bool replace_top(uint64_t old, uint32_t node) {
#ifdef FIXED
    uint64_t version = (old >> 32) + 1;
    return atomic_compare_exchange_strong(&top, &old, version << 32 | node);
#else
    return atomic_compare_exchange_strong(&top, &old, node);
#endif
}

static uint32_t take(void) {
    for (;;) {
        uint64_t old = top;
        uint32_t node = old;
        if (!replace_top(old, nodes[node].next)) continue;
        bool was_in_use = atomic_exchange(&nodes[node].in_use, true);
        assert(!was_in_use);
        return node;
    }
}

static void give_back(uint32_t node) {
    nodes[node].in_use = false;
    for (;;) {
        uint64_t old = top;
        nodes[node].next = old;
        if (replace_top(old, node)) return;
    }
}

static void *keep_two(void *unused) {
    take();
    take();
    return unused;
}

int main(void) {
    for (int i = 0; i < NODES; i++) nodes[i].next = i + 1;
    pthread_t thread;
    pthread_create(&thread, NULL, keep_two, NULL);
    uint32_t first = take(), second = take();
    give_back(first);
    give_back(second);
    pthread_join(thread, NULL);
}
