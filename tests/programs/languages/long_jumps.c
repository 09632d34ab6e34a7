// longjmp leaves many frames at once, and calls and returns still pair up afterwards.
// link: pie static
#include "check.h"
#include <setjmp.h>

static jmp_buf top;
static volatile int jumps;

static NOINLINE int descend(int depth, bool jump) {
    if (depth == 0 && jump) longjmp(top, 1);
    volatile int below = depth ? descend(depth - 1, jump) : 0;
    return below + 1;
}

int main(void) {
    if (setjmp(top)) jumps++;
    CHECK(descend(10, false) == 11);
    if (jumps < 5000) descend(jumps % 50, true);
    printf("%d jumps\n", jumps);
}
