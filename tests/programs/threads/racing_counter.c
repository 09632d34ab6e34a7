// Threads race on a plain counter, and replay loses the same updates.
// varies
// link: pie non-pie static static-pie
#include "check.h"

enum { THREADS = 4, LAPS = 5000000 };
static volatile uint64_t counter, trail;

static void *race(void *index) {
    for (int i = 0; i < LAPS; i++) {
        counter++;
        trail = trail * 31 + (long)index;
    }
    return NULL;
}

int main(void) {
    run_threads(THREADS, race);
    CHECK(counter >= 2 && counter <= THREADS * LAPS);
    printf("counter %lu, trail %lx\n", counter, trail);
}
