// The break grows and shrinks, and what it regains is zero.
// link: pie non-pie static static-pie
#include "check.h"

int main(void) {
    CHECK(sbrk(-(uintptr_t)sbrk(0) % PAGE) != (void *)-1);
    char *start = sbrk(32 << 20);
    CHECK(start != (void *)-1 && sbrk(0) == start + (32 << 20));
    memset(start, 1, 1 << 20);
    CHECK(brk(start + PAGE) == 0 && brk(start + 2 * PAGE) == 0);
    CHECK(start[PAGE - 1] == 1 && start[PAGE] == 0);
    printf("%lx\n", hash(start, 2 * PAGE));
}
