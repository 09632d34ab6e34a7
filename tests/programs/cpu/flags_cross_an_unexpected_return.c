// A function answers in the carry flag, after a call whose frame is a power of two further down.
#include "check.h"

#define ANSWER(distance)                                                              \
    __asm__ volatile("call 2f; setc %0; jmp 3f; 1: ret;"                              \
                     "2: sub %1, %%rsp; call 1b; add %1, %%rsp; clc; ret; 3:"         \
                     : "=r"(carry)                                                    \
                     : "i"(distance - 8)                                              \
                     : "cc", "memory");                                               \
    CHECK(!carry)

int main(void) {
    for (int i = 0; i < 1000; i++) {
        bool carry;
        ANSWER(4096);
        ANSWER(8192);
        ANSWER(65536);
    }
    puts("never set");
}
