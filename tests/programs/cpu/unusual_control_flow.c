// Return addresses are the program's own, to read, replace and invent; instructions may overlap.
// link: pie non-pie
#include "check.h"
#include <execinfo.h>

extern const char __executable_start[], etext[];

HANDLER(walk_the_stack) {
    void *frames[32];
    int count = backtrace(frames, LENGTH(frames)), ours = 0;
    for (int i = 0; i < count; i++)
        ours += (char *)frames[i] >= __executable_start && (char *)frames[i] < etext;
    CHECK(ours >= 3);
    printf("%d frames of ours\n", ours);
}

int main(void) {
    long popped, label, value;
    __asm__ volatile("call 1f; 1: pop %0; lea 1b(%%rip),%1" : "=r"(popped), "=r"(label));
    CHECK(popped == label);
    __asm__ volatile("jmp 2f; 1: addq $2,(%%rsp); ret; 2: call 1b; ud2" : : : "cc");
    __asm__ volatile("lea 1f(%%rip),%%rax; push %%rax; ret; ud2; 1:" : : : "rax");
    __asm__ volatile("lea 1f(%%rip),%%rax; push %%rax; call *(%%rsp); 1: add $16,%%rsp"
                     : : : "rax", "cc");
    // The first pass runs `mov ecx, imm32`; the second runs the two `inc eax` in its immediate.
    __asm__ volatile("xor %%eax,%%eax; .byte 0xb9; 1: inc %%eax; inc %%eax; test %%eax,%%eax; jz 1b"
                     : "=a"(value) : : "rcx", "cc");
    CHECK(value == 2);
    handle(SIGUSR1, walk_the_stack, 0);
    raise(SIGUSR1);
    CHECK(!is_blocked(SIGUSR1));
}
