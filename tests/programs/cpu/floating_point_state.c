// The x87 stack and both rounding modes are each thread's own, and handlers start from defaults.
#include "check.h"
#include <fenv.h>
#include <xmmintrin.h>

static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
static __thread volatile int handled;

HANDLER(disturb) {
    CHECK(fegetround() == FE_TONEAREST && _mm_getcsr() == 0x1f80);
    __asm__ volatile("fninit; fldpi");
    _mm_setcsr(0xffc0);
    handled++;
}

static void *keep_state(void *index) {
    CHECK(fegetround() == FE_DOWNWARD);
    fesetround(modes[(long)index]);
    unsigned control = _mm_getcsr();
    for (long lap = 0; lap < 20; lap++) {
        long kept = lap + 100 * (long)index, back;
        __asm__ volatile("fildq %0" : : "m"(kept));
        raise(SIGUSR1);
        usleep(100);
        __asm__ volatile("fistpq %0" : "=m"(back));
        CHECK(back == kept && fegetround() == modes[(long)index] && _mm_getcsr() == control);
    }
    CHECK(handled == 20);
    return NULL;
}

int main(void) {
    handle(SIGUSR1, disturb, 0);
    fesetround(FE_DOWNWARD);
    run_threads(LENGTH(modes), keep_state);
    volatile long double one = 1;
    printf("%La\n", one / 3);
}
