// A jump to memory that is unmapped or not executable faults at its target.
#include "context.h"

static void jump(const char *name, char *target, char *address) {
    prepare();
    before[REG_RAX] = (greg_t)target;
    RUN("1: jmp *%%rax");
    expect_at(name, (greg_t)target, SIGSEGV, address);
}

int main(void) {
    skip = true;
    jump("null", NULL, NULL);
    jump("unmapped", (char *)0x1234, (char *)0x1234);
    pages[0] = 0xc3;
    jump("not executable", pages, pages);

    // The first byte of `mov eax, imm32`.
    pages[PAGE - 1] = 0xb8;
    protect(pages, PROT_READ | PROT_EXEC);
    jump("half executable", pages + PAGE - 1, pages + PAGE);
}
