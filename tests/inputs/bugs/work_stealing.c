// A thief reads the two ends of a Chase-Lev deque in the wrong order. With a stale bottom, it
// steals a task that the owner has already run.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

enum { TASKS = 3, NONE = -1 };
static atomic_int slots[TASKS], top, bottom;
static atomic_int runs[TASKS];

static void push(int task) {
    int end = bottom;
    slots[end] = task;
    bottom = end + 1;
}

static int pop(void) {
    int last = bottom - 1;
    bottom = last;
    int first = top;
    if (first < last) return slots[last];
    int task = NONE;
    // The only task left goes to whoever moves the top past it.
    if (first == last && atomic_compare_exchange_strong(&top, &first, last + 1)) task = slots[last];
    bottom = last + 1;
    return task;
}

static int steal(void) {
#ifdef FIXED
    int first = top;
    int end = bottom;
#else
    int end = bottom;
    int first = top;
#endif
    if (first >= end) return NONE;
    int task = slots[first];
    return atomic_compare_exchange_strong(&top, &first, first + 1) ? task : NONE;
}

static void *help(void *unused) {
    for (int task; (task = steal()) != NONE;) runs[task]++;
    return unused;
}

int main(void) {
    pthread_t thief;
    pthread_create(&thief, NULL, help, NULL);
    for (int task = 0; task < TASKS; task++) push(task);
    for (int task; (task = pop()) != NONE;) runs[task]++;
    pthread_join(thief, NULL);
    for (int task = 0; task < TASKS; task++) assert(runs[task] == 1);
}
