// A push, pop, call or ret that faults has not yet moved rsp, and is retried.
// link: pie non-pie
#include "context.h"

static void prepare_stack(void) {
    prepare();
    *(const void **)(pages + 64) = landing;
    before[REG_RSP] = (greg_t)pages + 64;
    before[REG_R11] = (greg_t)landing;
    protect(pages, PROT_NONE);
}

int main(void) {
    prepare_stack();
    RUN("1: push %%rcx");
    expect("push", SIGSEGV, pages + 56);
    CHECK(*(greg_t *)after[REG_RSP] == before[REG_RCX]);

    prepare_stack();
    RUN("1: pop %%rcx");
    expect("pop", SIGSEGV, pages + 64);

    prepare_stack();
    RUN("1: call landing");
    expect("call", SIGSEGV, pages + 56);
    CHECK(*(greg_t *)after[REG_RSP] == end_label);

    prepare_stack();
    RUN("1: call *%%r11");
    expect("indirect call", SIGSEGV, pages + 56);
    CHECK(after[REG_RSP] == before[REG_RSP] - 8 && after[REG_RCX] == before[REG_RCX]);

    prepare_stack();
    RUN("1: ret");
    expect("ret", SIGSEGV, pages + 64);
    CHECK(after[REG_RSP] == before[REG_RSP] + 8 && after[REG_R11] == before[REG_R11]);

    prepare_stack();
    RUN("1: ret $16");
    expect("ret 16", SIGSEGV, pages + 64);
    CHECK(after[REG_RSP] == before[REG_RSP] + 24);
}
