// Recursion uses most of the stack limit, and a system call may be the first to touch new stack.
// link: pie static
#include "check.h"

static NOINLINE long sum_to(long n) {
    volatile long below = n ? sum_to(n - 1) : 0;
    return below + n;
}

static NOINLINE void read_into_new_stack(int fd) {
    char buffer[1 << 20];
    CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer && buffer[12345] == 0);
}

int main(void) {
    read_into_new_stack(open("/dev/zero", O_RDONLY));
    long sum = sum_to(200000);
    CHECK(sum == 200000L * 200001 / 2);
    printf("%ld\n", sum);
}
