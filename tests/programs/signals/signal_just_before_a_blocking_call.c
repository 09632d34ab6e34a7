// However near to a blocking read a signal comes, its handler runs and unblocks the read.
#include "check.h"

static int channel[2];

HANDLER(unblock) { put(channel[1], "x"); }

int main(void) {
    CHECK(pipe(channel) == 0);
    handle(SIGALRM, unblock, SA_RESTART);
    int round = 0;
    for (; round < 1000; round++) {
        struct itimerval once = {.it_value.tv_usec = 1 + round % 20};
        CHECK(setitimer(ITIMER_REAL, &once, NULL) == 0);
        for (volatile int lap = 0; lap < round * 5; lap++) {}
        CHECK(same(get(channel[0]), "x"));
    }
    printf("%d rounds\n", round);
}
