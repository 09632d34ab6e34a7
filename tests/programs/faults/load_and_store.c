// A faulting load or store shows exact registers and flags, and is retried.
// link: pie non-pie
#include "context.h"

static void prepare_page(int protection) {
    prepare();
    *(long *)pages = 42;
    before[REG_RBX] = (greg_t)pages;
    protect(pages, protection);
}

int main(void) {
    prepare_page(PROT_NONE);
    RUN("nop; 1: mov (%%rbx),%%rax");
    expect("load", SIGSEGV, pages);
    CHECK(after[REG_RAX] == 42 && (after[REG_EFL] & ARITHMETIC_FLAGS) == ARITHMETIC_FLAGS);

    prepare_page(PROT_READ);
    RUN("1: lock incq (%%rbx)");
    expect("store", SIGSEGV, pages);
    CHECK(*(long *)pages == 43 && (seen[REG_ERR] & 2) && seen[REG_CR2] == (greg_t)pages);

    // In these the flags are about to be overwritten, so only the fault can see them.
    prepare_page(PROT_NONE);
    RUN("jmp 3f; 1: cmp (%%rbx),%%rax; jmp 2f; 3: jmp 1b");
    expect("compare at a loop's head", SIGSEGV, pages);

    prepare_page(PROT_NONE);
    RUN("call 3f; 1: mov (%%rbx),%%rax; xor %%ecx,%%ecx; jmp 2f; 3: ret");
    expect("load after a return", SIGSEGV, pages);
}
