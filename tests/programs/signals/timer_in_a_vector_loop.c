// A handler that wipes the vector registers doesn't disturb the loop that it interrupts.
// varies
#include "check.h"

typedef uint64_t lanes __attribute__((vector_size(32)));
static volatile int seen;

HANDLER(wipe) {
    if (__builtin_cpu_supports("avx")) __asm__ volatile("vzeroall");
    else __asm__ volatile(".irp n,0,1,2,3,4,5,6,7\n pxor %xmm\\n,%xmm\\n\n .endr");
    seen++;
}

__attribute__((target_clones("avx2", "default"))) static uint64_t add_until_done(void) {
    lanes sum = {0}, step = {1, 2, 3, 4};
    uint64_t laps = 0;
    for (; seen < 40; laps++) {
        sum += step;
        __asm__("" : : "X"(sum));
    }
    for (int i = 0; i < 4; i++) CHECK(sum[i] == laps * (i + 1));
    return laps;
}

int main(void) {
    handle(SIGALRM, wipe, SA_RESTART);
    alarm_every(1000);
    printf("%lu laps\n", add_until_done());
}
