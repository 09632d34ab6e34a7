// Instructions that read the time, chance or the processor's identity replay their answers.
// varies
// link: pie static
#include "check.h"
#include <cpuid.h>

#define READ(name, instructions) \
    ({ \
        uint64_t rax; \
        __asm__ volatile(instructions : "=a"(rax) : : "rcx", "rdx", "cc"); \
        printf(name " %lx\n", rax); \
        rax; \
    })
#define TIME "; shl $32,%%rdx; or %%rdx,%%rax"

int main(void) {
    unsigned a, b, c, d;
    uint64_t start = READ("rdtsc", "rdtsc" TIME);
    usleep(1000);
    CHECK(READ("rdtsc", "rdtsc" TIME) > start);
    READ("lsl", "xor %%eax,%%eax; mov $0x7b,%%ecx; lsl %%ecx,%%eax");

    __cpuid(0x80000001, a, b, c, d);
    if (d & 1 << 27) {
        CHECK(READ("rdtscp", "rdtscp" TIME) > start);
        READ("rdtscp's processor", "rdtscp; mov %%rcx,%%rax");
    }
    __cpuid(1, a, b, c, d);
    printf("cpuid %x %x %x %x\n", a, b, c, d);
    CHECK(d & bit_SSE2);
    if (c & bit_OSXSAVE) CHECK((READ("xgetbv", "xor %%ecx,%%ecx; xgetbv") & 3) == 3);
    if (c & bit_RDRND) {
        uint64_t first = READ("rdrand", "1: rdrand %%rax; jnc 1b");
        CHECK(READ("rdrand", "1: rdrand %%rax; jnc 1b") != first);
    }
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    if (b & bit_RDSEED) READ("rdseed", "1: rdseed %%rax; jnc 1b");
    if (c & bit_RDPID) READ("rdpid", "rdpid %%rax");
}
