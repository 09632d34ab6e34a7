// Profiling and POSIX timers fire while the program only recurses and copies.
// varies
#include "check.h"

static volatile int profiled, timed;
static char from[1 << 16], to[1 << 16];

HANDLER(on_profile) { profiled++; }
HANDLER(on_timer) { timed += info->si_code == SI_TIMER && info->si_value.sival_int == 42; }

static NOINLINE long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

int main(void) {
    handle(SIGPROF, on_profile, SA_RESTART);
    handle(SIGRTMIN, on_timer, SA_RESTART);
    timer_t timer;
    struct sigevent event = {.sigev_signo = SIGRTMIN, .sigev_value.sival_int = 42};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 999000}, {0, 999000}}, NULL) == 0);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    long laps = 0;
    for (; profiled < 5 || timed < 20; laps++) {
        CHECK(fibonacci(15) == 610);
        void *target = to, *source = from;
        size_t count = sizeof to;
        __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(count) : : "memory");
    }
    printf("%ld laps, %d profiled, %d timed\n", laps, profiled, timed);
}
