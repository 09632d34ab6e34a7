// A child whose handlers clone3 has cleared is stopped by a signal that its parent handles.
#include "check.h"
#include <linux/sched.h>

HANDLER(complain) { _exit(1); }

int main(void) {
    handle(SIGTSTP, complain, 0);
    pid_t child = syscall(SYS_clone3, &(struct clone_args){.flags = CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD}, sizeof(struct clone_args));
    // A group of its own, with a parent in the session, is not orphaned and so can be stopped.
    if (child == 0) _exit(setpgid(0, 0) || kill(getpid(), SIGTSTP));
    int status;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    CHECK(kill(child, SIGCONT) == 0 && status_of(child) == 0);
    printf("stopped by %d\n", WSTOPSIG(status));
}
