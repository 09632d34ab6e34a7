// Division, illegal and privileged instructions, breakpoints and bad addresses raise their signals.
#include "context.h"

int main(void) {
    skip = true;
    prepare();
    before[REG_RCX] = 0;
    RUN("1: div %%rcx");
    expect("division by zero", SIGFPE, (void *)fault_label);

    prepare();
    RUN("1: ud2");
    expect("ud2", SIGILL, (void *)fault_label);

    prepare();
    RUN("1: .byte 0x06");
    expect("no such opcode", SIGILL, (void *)fault_label);

    prepare();
    RUN("int3; 1: nop");
    expect("int3", SIGTRAP, NULL);

    prepare();
    RUN("1: hlt");
    expect("hlt", SIGSEGV, NULL);

    prepare();
    RUN("1: mov (%%rbx),%%rax");
    expect("address that is not canonical", SIGSEGV, NULL);

    prepare();
    before[REG_RBX] = (greg_t)pages + 1;
    RUN("1: movaps (%%rbx),%%xmm0");
    expect("misaligned vector", SIGSEGV, NULL);
}
