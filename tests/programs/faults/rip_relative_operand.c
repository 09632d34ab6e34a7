// A fault on a rip-relative operand shows no borrowed register.
// link: pie non-pie static-pie
#include "context.h"

const void *guarded[2 * PAGE / 8] __attribute__((aligned(PAGE))) = {landing};

static void prepare_guarded(void) {
    pages = (char *)guarded;
    prepare();
    protect(pages, PROT_NONE);
}

int main(void) {
    prepare_guarded();
    RUN("1: mov guarded(%%rip),%%rax");
    expect("load", SIGSEGV, pages);
    CHECK(after[REG_RAX] == (greg_t)landing);

    prepare_guarded();
    RUN("1: addl $5,guarded+8(%%rip)");
    expect("add with an immediate", SIGSEGV, pages + 8);
    CHECK(guarded[1] == (void *)5);

    prepare_guarded();
    RUN("1: lock cmpxchg16b guarded+16(%%rip)");
    expect("cmpxchg16b", SIGSEGV, pages + 16);

    prepare_guarded();
    RUN("1: jmp *guarded(%%rip)");
    expect("jump", SIGSEGV, pages);

    prepare_guarded();
    RUN("1: call *guarded(%%rip)");
    expect("call", SIGSEGV, pages);
    CHECK(after[REG_RSP] == before[REG_RSP] - 8);
}
