// Code runs in the lowest page of the first stack, and calls a function that makes it grow.
#include "emit.h"

static NOINLINE int grow(void) {
    volatile char frame[4 * PAGE];
    return frame[0] = 4;
}

int main(void) {
    char here, *low = __builtin_alloca(1 << 20);
    *(volatile char *)low = 0;
    CHECK(mprotect(&here - (long)&here % PAGE, PAGE, ALL_ACCESS | PROT_GROWSDOWN) == 0);
    memcpy(low, "\xff\xe7", 2);  // jmp rdi
    __asm__ volatile("" : : "r"(low) : "memory");
    printf("%d\n", ((int (*)(int (*)(void)))low)(grow));
}
