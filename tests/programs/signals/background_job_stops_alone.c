// A background job that touches its terminal is stopped, and its shell goes on.
#include "check.h"
#include <termios.h>

static void *spin(UNUSED void *unused) {
    for (;;) {}
    return NULL;
}

static void run_job(int terminal, bool reads) {
    pid_t job = fork();
    if (job == 0) {
        CHECK(setpgid(0, 0) == 0);
        start_thread(spin, NULL);
        char byte = '!';
        _exit((reads ? read(terminal, &byte, 1) : write(terminal, &byte, 1)) != 1);
    }
    int status;
    CHECK(waitpid(job, &status, WUNTRACED) == job && WIFSTOPPED(status));
    printf("stopped by %d\n", WSTOPSIG(status));
    CHECK(tcsetpgrp(terminal, job) == 0 && kill(job, SIGCONT) == 0 && status_of(job) == 0);
    change_mask(SIG_BLOCK, SIGTTOU);
    CHECK(tcsetpgrp(terminal, getpgrp()) == 0);
    change_mask(SIG_UNBLOCK, SIGTTOU);
}

int main(void) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(unlockpt(master) == 0);
    pid_t shell = fork();
    if (shell == 0) {
        CHECK(setsid() > 0);
        int terminal = open(ptsname(master), O_RDWR);
        struct termios modes;
        CHECK(tcgetattr(terminal, &modes) == 0);
        modes.c_lflag |= TOSTOP;
        CHECK(tcsetattr(terminal, TCSANOW, &modes) == 0);
        run_job(terminal, false);
        put(master, "\n");
        run_job(terminal, true);
        _exit(0);
    }
    CHECK(status_of(shell) == 0);
}
