// Exec keeps the mask, ignored and pending signals and descriptors; it drops handlers and CLOEXEC.
// link: pie static
#include "check.h"

HANDLER(unexpected) { abort(); }

int main(int count, char **args) {
    if (count == 1) {
        signal(SIGHUP, SIG_IGN);
        signal(SIGSEGV, SIG_IGN);
        handle(SIGUSR1, unexpected, 0);
        change_mask(SIG_BLOCK, SIGUSR2);
        change_mask(SIG_BLOCK, SIGBUS);
        kill(getpid(), SIGUSR2);
        use_alternate_stack();
        CHECK(dup2(1, 10) == 10 && dup3(1, 11, O_CLOEXEC) == 11);
        CHECK(execle(args[0], "other name", "", "a b", NULL, (char *[]){"ONLY=1", NULL}) == 0);
    }
    CHECK(signal(SIGHUP, SIG_DFL) == SIG_IGN && signal(SIGSEGV, SIG_DFL) == SIG_IGN);
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    CHECK(is_blocked(SIGUSR2) && is_blocked(SIGBUS) && !is_blocked(SIGUSR1));
    sigset_t pending;
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR2));
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    CHECK_FAILS(fcntl(11, F_GETFD), EBADF);
    CHECK(environ[1] == NULL);
    dprintf(10, "[%s] [%s] [%s] %s\n", args[0], args[1], args[2], environ[0]);
}
