// A thread forks while others run and block; the child has that one thread, and can make more.
#include "check.h"

static volatile long laps, stop;

static void *nothing(void *argument) { return argument; }

static void *work(void *index) {
    while (index == (void *)0 && !stop) laps++;
    while (index == (void *)1 && !stop) usleep(1000);
    for (int i = 0; index == (void *)2 && i < 5; i++) {
        pid_t child = fork();
        if (child == 0) {
            long before = laps;
            usleep(2000);
            run_threads(2, nothing);
            CHECK(laps == before);
            _exit(i);
        }
        printf("child gave %d\n", status_of(child));
    }
    stop = 1;
    return NULL;
}

int main(void) { run_threads(3, work); }
