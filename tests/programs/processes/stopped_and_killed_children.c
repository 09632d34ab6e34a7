// A parent sees its spinning child stop, go on and be killed, and gets SIGCHLD's details.
#include "check.h"

int main(void) {
    int ready[2], status;
    CHECK(pipe(ready) == 0);
    pid_t child = fork();
    if (child == 0) {
        put(ready[1], "x");
        for (;;) {}
    }
    get(ready[0]);
    CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
    CHECK(WIFSTOPPED(status));
    CHECK(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child);
    CHECK(WIFCONTINUED(status));
    CHECK(kill(child, SIGKILL) == 0);
    printf("killed: %d\n", status_of(child));

    change_mask(SIG_BLOCK, SIGCHLD);
    if ((child = fork()) == 0) _exit(6);
    siginfo_t info;
    sigset_t set = set_of(SIGCHLD);
    CHECK(sigwaitinfo(&set, &info) == SIGCHLD && info.si_pid == child);
    CHECK(waitid(P_PID, child, &info, WEXITED) == 0 && info.si_code == CLD_EXITED);
    printf("exited: %d\n", info.si_status);
}
