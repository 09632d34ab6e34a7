// A `ret` only reads its stack.
#include "check.h"

int main(void) {
    char *stack = map_pages(1, PROT_READ | PROT_WRITE);
    for (int i = 0; i < 3; i++) {
        protect(stack, PROT_READ | PROT_WRITE);
        __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, (%0);"
                         "mov %1, %%eax; mov %0, %%rdi; mov $4096, %%esi; mov $1, %%edx; syscall;"
                         "jmp 2f; 3: xchg %0, %%rsp; ret; 2: jmp 3b;"
                         "1: lea -8(%%rsp), %%rax; mov %0, %%rsp; mov %%rax, %0"
                         :
                         : "b"(stack), "i"(SYS_mprotect)
                         : "rax", "rcx", "rdx", "rsi", "rdi", "r11", "memory");
    }
    puts("returned");
}
