// A fault kills if it is unhandled, blocked or ignored, or if its handler has no stack.
// status: 139
// link: pie static
#include "check.h"

static int *volatile nowhere;

HANDLER(unreachable) { _exit(1); }

int main(void) {
    for (int way = 0; way < 3; way++) {
        pid_t child = fork();
        if (child == 0) {
            handle(SIGSEGV, unreachable, 0);
            if (way == 0) change_mask(SIG_BLOCK, SIGSEGV);
            if (way == 1) signal(SIGSEGV, SIG_IGN);
            if (way == 2) __asm__ volatile("xor %esp,%esp; push %rax");
            *nowhere = 1;
        }
        CHECK(status_of(child) == 128 + SIGSEGV);
        printf("child %d died\n", way);
    }
    *nowhere = 1;
}
