// A signal handler runs on a stack in shared memory, and calls a function for the first time there.
#include "share.h"

static volatile long parsed;

HANDLER(on_signal) { parsed += strtol("21", NULL, 10); }

int main(void) {
    stack_t stack = {share(16 * PAGE, -1), 0, 16 * PAGE};
    CHECK(sigaltstack(&stack, NULL) == 0);
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR1) == 0);
    printf("%ld\n", parsed);
}
