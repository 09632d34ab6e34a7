// Signals leave the carry flag, the direction flag and the 128 bytes below rsp alone.
// varies
#include "check.h"

static volatile long waiting = 40;

HANDLER(count_down) {
    CHECK(!(__builtin_ia32_readeflags_u64() & 0x400));
    if (waiting) waiting--;
}

int main(void) {
    handle(SIGALRM, count_down, SA_RESTART);
    alarm_every(1000);
    long laps = 0, flags, near, far;
    __asm__ volatile("movq $11,-8(%%rsp); movq $22,-128(%%rsp); stc; std\n"
                     "1: lea 1(%0),%0; mov %4,%%rcx; jrcxz 2f; jmp 1b\n"
                     "2: mov -8(%%rsp),%2; mov -128(%%rsp),%3; pushf; pop %1; cld"
                     : "+r"(laps), "=r"(flags), "=r"(near), "=r"(far)
                     : "m"(waiting)
                     : "rcx", "cc");
    CHECK((flags & 0x401) == 0x401 && near == 11 && far == 22);
    printf("%ld laps\n", laps);
}
