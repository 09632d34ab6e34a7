// Every clock gives the same readings in replay, through the vDSO or the kernel.
// varies
// link: pie static
#include "check.h"
#include <sys/times.h>

static long read_clock(clockid_t clock) {
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(void) {
    struct timespec now;
    for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_BOOTTIME; clock++) {
        CHECK(clock_getres(clock, &now) == 0);
        printf("clock %d: %ld, by %ld\n", clock, read_clock(clock), now.tv_nsec);
    }
    CHECK_FAILS(clock_gettime(1000, &now), EINVAL);
    struct timeval day;
    CHECK(gettimeofday(&day, NULL) == 0 && syscall(SYS_clock_gettime, CLOCK_REALTIME, &now) == 0);
    CHECK(labs(day.tv_sec - now.tv_sec) < 600 && labs(time(NULL) - now.tv_sec) < 600);
    printf("%ld %ld %ld %ld\n", day.tv_usec, now.tv_nsec, time(NULL), times(&(struct tms){0}));

    long start = read_clock(CLOCK_MONOTONIC), readings = 0;
    for (long last = start, next; last - start < 10000000; last = next, readings++)
        CHECK((next = read_clock(CLOCK_MONOTONIC)) >= last);
    printf("%ld readings\n", readings);
}
