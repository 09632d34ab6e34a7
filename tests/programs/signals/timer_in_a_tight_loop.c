// Timer signals land in a loop with no system call, at the same laps and places in replay.
// varies
// link: pie non-pie static
#include "check.h"

enum { SIGNALS = 40 };
static volatile long laps, seen;
static struct { long laps; uint64_t registers; } landings[SIGNALS];

HANDLER(note) {
    if (seen == SIGNALS) return;
    landings[seen].laps = laps;
    landings[seen++].registers = hash(REGISTERS(context), (REG_EFL + 1) * sizeof(greg_t));
}

int main(void) {
    handle(SIGALRM, note, SA_RESTART);
    alarm_every(1000);
    long private_laps = 0;
    for (; seen < SIGNALS; private_laps++) laps++;
    alarm_every(0);
    CHECK(laps == private_laps);
    for (int i = 0; i < SIGNALS; i++) printf("%ld %lx\n", landings[i].laps, landings[i].registers);
}
