// Instructions of every shape give the same in shared memory, and across its edges, as in private.
#include "share.h"

enum { SIZE = 4 * PAGE };

static NOINLINE long seven(void) { return 7; }

#define RUN(code) \
    __asm__ volatile(code : "+a"(sum) : "b"(at) : "rcx", "rdx", "rsi", "rdi", "r8", "r13", "r14", "xmm0", "xmm1", "xmm2", "memory", "cc")

static NOINLINE long exercise(char *at, long sum) {
    RUN("add (%%rbx), %%rax; adc %%al, 9(%%rbx); mov %%ah, 3(%%rbx); sbbw $300, 5(%%rbx)");
    RUN("mov $2, %%r13; mov %%rbx, %%r14; xor -8(%%r14,%%r13,8), %%rax; mov %%r14d, %%esi;"
        "imul $3, 1(%%r14), %%r13; add %%r13, %%rax; rolb $1, (%%r14)");
    RUN("cmp $5, %%al; cmovb 16(%%rbx), %%rax; seta 17(%%rbx); adc $0, %%rax");
    RUN("movups (%%rbx), %%xmm0; pshufd $27, %%xmm0, %%xmm1; movups %%xmm1, 7(%%rbx);"
        "pextrb $3, %%xmm1, 40(%%rbx); crc32q 2(%%rbx), %%rax");
    RUN("vmovdqu -9(%%rbx), %%ymm0; vpaddb 1(%%rbx), %%ymm0, %%ymm1; vmovdqu %%ymm1, -3(%%rbx);"
        "vmaskmovps %%ymm0, %%ymm1, 11(%%rbx); vzeroupper");
    RUN("vpxor %%xmm1, %%xmm1, %%xmm1; vpcmpeqd %%xmm2, %%xmm2, %%xmm2;"
        "vpgatherdd %%xmm2, (%%rbx,%%xmm1,4), %%xmm0; vmovd %%xmm0, %%ecx; add %%rcx, %%rax");
    RUN("fildl (%%rbx); fstpt 20(%%rbx); fldt 20(%%rbx); fistpq 4(%%rbx)");
    RUN("push 1(%%rbx); pop 30(%%rbx); mov $300, %%ecx; btc %%rcx, (%%rbx); adc $0, %%rax");
    RUN("xchg %%al, (%%rbx); xadd %%rax, 8(%%rbx); cmpxchg %%al, 2(%%rbx)");
    RUN("lea 50(%%rbx), %%rdi; lea -60(%%rbx), %%rsi; mov $33, %%ecx; rep movsq;"
        "lea 1(%%rbx), %%rdi; mov %%rbx, %%rsi; mov $9, %%ecx; rep movsb;"
        "lea -7(%%rbx), %%rdi; mov $5, %%ecx; rep stosl");
    RUN("std; lea 40(%%rbx), %%rdi; lea 20(%%rbx), %%rsi; mov $70, %%ecx; rep movsb; cld;"
        "lea -90(%%rbx), %%rdi; mov $200, %%ecx; repne scasb; add %%rcx, %%rax;"
        "lea 64(%%rbx), %%rdi; mov %%rbx, %%rsi; mov $50, %%ecx; repe cmpsb; add %%rcx, %%rax; lodsb");
    long (**pointer)(void) = (void *)(at + 100), result;
    *pointer = seven;
    __asm__ volatile("call *(%1)" : "=a"(result) : "b"(pointer) : "memory");
    return sum + result;
}

static uint64_t exercise_all(char *memory) {
    for (int i = 0; i < SIZE; i++) memory[i] = i * 37 >> 3;
    long sum = 0;
    for (long edge = PAGE; edge < SIZE; edge += PAGE)
        for (long offset = -40; offset < 16; offset += 3) sum = exercise(memory + edge + offset, sum);
    return sum + hash(memory, SIZE);
}

int main(void) {
    char *memory = map_pages(4, READ_WRITE);
    uint64_t expected = exercise_all(memory);
    // Private, shared, another shared mapping, and private again.
    for (int i = 1; i <= 2; i++)
        CHECK(mmap(memory + i * PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    CHECK(exercise_all(memory) == expected);
    CHECK(munmap(memory, SIZE) == 0);
    CHECK(mmap(memory, SIZE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == memory);
    CHECK(exercise_all(memory) == expected);
    puts("all alike");
}
