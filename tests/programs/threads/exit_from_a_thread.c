// One thread's exit ends those that are spinning, reading or waiting.
// status: 7
#include "check.h"

static void *work(void *index) {
    int never[2];
    CHECK(pipe(never) == 0);
    if (index == (void *)0) get(never[0]);
    while (index == (void *)1) {}
    usleep(20000);
    puts("leaving");
    exit(7);
}

int main(void) { run_threads(3, work); }
