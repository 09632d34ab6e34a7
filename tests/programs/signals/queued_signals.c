// Real-time signals queue in order with their values; ordinary ones merge.
#include "check.h"

static volatile int queued, merged;

HANDLER(in_order) { CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == queued++); }
HANDLER(count) { merged++; }

int main(void) {
    handle(SIGRTMAX, in_order, 0);
    handle(SIGUSR1, count, 0);
    change_mask(SIG_BLOCK, SIGRTMAX);
    change_mask(SIG_BLOCK, SIGUSR1);
    for (int i = 0; i < 200; i++) {
        CHECK(sigqueue(getpid(), SIGRTMAX, (union sigval){.sival_int = i}) == 0);
        kill(getpid(), SIGUSR1);
    }
    change_mask(SIG_SETMASK, 0);
    CHECK(queued == 200 && merged == 1);

    pid_t child = fork();
    for (int i = 200; child == 0 && i < 400; i++)
        CHECK(sigqueue(getppid(), SIGRTMAX, (union sigval){.sival_int = i}) == 0);
    if (child == 0) _exit(0);
    while (queued < 400) {}
    CHECK(status_of(child) == 0);
    printf("%d queued, %d merged\n", queued, merged);
}
