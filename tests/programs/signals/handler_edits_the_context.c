// A handler changes rip, a register, a flag, a vector register and the mask that it returns to.
#include "check.h"

extern const char spin[], escape[];

HANDLER(redirect) {
    ucontext_t *interrupted = context;
    if (REGISTERS(context)[REG_RIP] != (greg_t)spin) return;
    REGISTERS(context)[REG_RIP] = (greg_t)escape;
    REGISTERS(context)[REG_RAX] = 42;
    REGISTERS(context)[REG_EFL] |= 1;
    interrupted->uc_mcontext.fpregs->_xmm[3].element[0] = 43;
    sigaddset(&interrupted->uc_sigmask, SIGALRM);
}

int main(void) {
    handle(SIGALRM, redirect, 0);
    alarm_every(1000);
    int value = 1, vector;
    bool carry;
    __asm__ volatile("movd %0,%%xmm3; clc; spin: jmp spin; escape: movd %%xmm3,%1"
                     : "+a"(value), "=r"(vector), "=@ccc"(carry) : : "xmm3");
    CHECK(value == 42 && vector == 43 && carry && is_blocked(SIGALRM));
    printf("escaped with %d and %d\n", value, vector);
}
