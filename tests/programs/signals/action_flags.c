// SA_NODEFER, SA_RESETHAND and sa_mask decide what may interrupt a handler, and what comes next.
// status: 138
#include "check.h"

static volatile int calls, depth;

HANDLER(raise_again) {
    printf("depth %d, blocked %d and %d\n", ++depth, is_blocked(SIGUSR1), is_blocked(SIGUSR2));
    if (++calls % 3) raise(number);
    depth--;
}

int main(void) {
    handle(SIGUSR1, raise_again, 0);
    raise(SIGUSR1);
    struct sigaction action;
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_sigaction == raise_again);
    action.sa_flags |= SA_NODEFER;
    action.sa_mask = set_of(SIGUSR2);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    raise(SIGUSR1);
    CHECK(calls == 6 && !is_blocked(SIGUSR2));
    CHECK_FAILS(sigaction(SIGKILL, &action, NULL), EINVAL);

    handle(SIGUSR1, raise_again, SA_RESETHAND);
    raise(SIGUSR1);
}
