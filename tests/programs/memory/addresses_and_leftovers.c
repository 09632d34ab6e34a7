// Addresses, the kernel's random bytes and dead stack slots are the same in replay.
// varies
// link: pie static-pie
#include "check.h"
#include <sys/auxv.h>

HANDLER(nothing) {}

int main(int count, char **args) {
    printf("%p %p %p %p %p\n", (void *)main, (void *)&count, malloc(1), malloc(1 << 20), args[0]);
    printf("random %lx\n", hash((void *)getauxval(AT_RANDOM), 16));
    handle(SIGUSR1, nothing, 0);
    CHECK(raise(SIGUSR1) == 0);
    char *below;
    __asm__ volatile("lea -8192(%%rsp),%0" : "=r"(below));
    printf("below the stack %lx\n", hash(below, 8000));
}
