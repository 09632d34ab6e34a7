// A vfork child writes its waiting parent's memory, but has its own id, descriptors and signals.
// link: pie static
#include "check.h"

static volatile pid_t written;

static NOINLINE int run(bool then_exec) {
    pid_t child = vfork();
    if (child == 0) {
        usleep(2000);
        written = getpid();
        signal(SIGUSR1, SIG_IGN);
        change_mask(SIG_BLOCK, SIGUSR2);
        dup2(2, 1);
        if (then_exec) execl("/bin/sh", "sh", "-c", "echo to standard error; exit 4", NULL);
        _exit(3);
    }
    CHECK(written == child && getpid() != child);
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL && !is_blocked(SIGUSR2));
    return status_of(child);
}

int main(void) {
    printf("exit gave %d\n", run(false));
    printf("exec gave %d\n", run(true));
}
