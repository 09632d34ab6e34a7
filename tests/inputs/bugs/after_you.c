// Each of two threads raises its flag and yields until the other's is down. If both flags go up,
// neither ever comes down.
// finds: livelock
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_bool wants[2];
static int crossings;

static void *cross(void *index) {
    int me = (long)index, other = 1 - me;
    wants[me] = true;
    while (wants[other]) {
#ifdef FIXED
        if (me > other) {
            wants[me] = false;
            while (wants[other]) sched_yield();
            wants[me] = true;
        }
#endif
        sched_yield();
    }
    crossings++;
    wants[me] = false;
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    for (long i = 0; i < 2; i++) pthread_create(&threads[i], NULL, cross, (void *)i);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    assert(crossings == 2);
}
