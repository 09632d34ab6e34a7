// Flags, rcx and r11 live across calls, returns, indirect jumps, loops and system calls.
// link: pie non-pie
#include "check.h"

enum { ARITHMETIC_FLAGS = 0x8d5 };

// The many laps let the clock run out inside each kind of branch.
#define CHECK_KEEPS_FLAGS(instructions) \
    for (long lap = 0; lap < 100000; lap++) { \
        long wanted = lap & ARITHMETIC_FLAGS, flags = wanted, rcx = lap, r11; \
        __asm__ volatile("mov %%rcx,%%r11; push %0; popf\n" instructions \
                         "\npushf; pop %0; mov %%r11,%2" \
                         : "+b"(flags), "+c"(rcx), "=d"(r11) : : "rax", "r11", "cc"); \
        CHECK((flags & ARITHMETIC_FLAGS) == wanted && rcx == lap && r11 == lap); \
    } \
    puts(instructions)

int main(void) {
    CHECK_KEEPS_FLAGS("call 1f; jmp 2f; 1: ret; 2:");
    CHECK_KEEPS_FLAGS("jmp 2f; 1: ret; 2: call 1b");
    CHECK_KEEPS_FLAGS("lea 1f(%%rip),%%rax; jmp *%%rax; ud2; 1:");
    CHECK_KEEPS_FLAGS("lea 1f(%%rip),%%rax; call *%%rax; jmp 2f; 1: ret; 2:");
    CHECK_KEEPS_FLAGS("push %%rcx; mov $9,%%ecx; 1: loop 1b; pop %%rcx");
    // A shift by zero looks as though it writes the flags, and doesn't.
    CHECK_KEEPS_FLAGS("push %%rcx; mov $0,%%ecx; jmp 2f; 1: shl %%cl,%%rax; jmp 3f; 2: jmp 1b\n"
                      "3: pop %%rcx");

    long number = SYS_getpid, rcx, r11, next;
    bool carry;
    __asm__ volatile("stc; syscall; 1: mov %%r11,%2; lea 1b(%%rip),%3"
                     : "+a"(number), "=c"(rcx), "=d"(r11), "=b"(next), "=@ccc"(carry) : : "r11");
    CHECK(carry && (r11 & 1) && rcx == next);
}
