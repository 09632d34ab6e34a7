// fnstenv, fxsave and xsave store the same bytes in replay, and restoring them works.
// varies
#include "check.h"

static uint8_t area[4096] __attribute__((aligned(64)));

#define CHECK_ROUND_TRIP(save, restore) \
    do { \
        long value = 42; \
        memset(area, 0, sizeof area); \
        __asm__ volatile("fld1; fstp %%st; movq %0,%%xmm5;" save " %1; pxor %%xmm5,%%xmm5;" \
                         restore " %1; movq %%xmm5,%0" \
                         : "+r"(value), "+m"(area) : "a"(7), "d"(0) : "xmm5"); \
        CHECK(value == 42); \
        printf(save " %lx\n", hash(area, sizeof area)); \
    } while (0)

int main(void) {
    uint32_t environment[7];
    uintptr_t instruction;
    __asm__ volatile("1: fldz; fnstenv %0; fldenv %0; fstp %%st; lea 1b(%%rip),%1"
                     : "=m"(environment), "=r"(instruction));
    // The pointer to the last x87 instruction may be lost, but it is never some other address.
    CHECK(environment[3] == (uint32_t)instruction || environment[3] == 0);
    printf("fnstenv %lx\n", hash(environment, sizeof environment));
    CHECK_ROUND_TRIP("fxsave64", "fxrstor64");
    if (__builtin_cpu_supports("avx")) CHECK_ROUND_TRIP("xsave64", "xrstor64");
}
