// Handlers run on the alternate stack only if they ask to, and nest there.
#include "check.h"

static stack_t stack;

HANDLER(report) {
    stack_t now;
    bool on_it = (size_t)((char *)&now - (char *)stack.ss_sp) < stack.ss_size;
    CHECK(sigaltstack(NULL, &now) == 0 && on_it == (now.ss_flags == SS_ONSTACK));
    CHECK((uintptr_t)__builtin_frame_address(0) % 16 == 0);
    CHECK(((ucontext_t *)context)->uc_stack.ss_sp == stack.ss_sp);
    if (on_it) CHECK_FAILS(sigaltstack(&stack, NULL), EPERM);
    printf("signal %d on the %s stack\n", number, on_it ? "alternate" : "usual");
    if (number == SIGUSR1) raise(SIGUSR2);
}

static void *has_none(UNUSED void *index) {
    stack_t now;
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_DISABLE);
    return NULL;
}

int main(void) {
    stack = use_alternate_stack();
    handle(SIGUSR1, report, SA_ONSTACK);
    handle(SIGUSR2, report, 0);
    raise(SIGUSR2);
    raise(SIGUSR1);
    run_threads(1, has_none);
}
