// The signals of faults can also be sent, blocked and ignored like any other.
#include "check.h"

static volatile int last;

HANDLER(note) { last = info->si_code == SI_USER ? number : -1; }

int main(void) {
    int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    for (int i = 0; i < LENGTH(numbers); i++) {
        signal(numbers[i], SIG_IGN);
        kill(getpid(), numbers[i]);
        handle(numbers[i], note, 0);
        change_mask(SIG_BLOCK, numbers[i]);
        kill(getpid(), numbers[i]);
        CHECK(last != numbers[i]);
        change_mask(SIG_UNBLOCK, numbers[i]);
        CHECK(last == numbers[i]);
        puts(strsignal(last));
    }
}
