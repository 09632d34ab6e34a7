// A program may close every descriptor and use any number, and still fork, map and exec.
#include "check.h"

static void fork_and_exec(char *command) {
    pid_t child = fork();
    if (child == 0) CHECK(execl("/bin/bash", "bash", "-c", command, NULL) == 0);
    CHECK(status_of(child) == 0);
}

int main(void) {
    for (int fd = 3; fd < 2048; fd++) CHECK_FAILS(close(fd), EBADF);
    CHECK(open("/dev/null", O_RDONLY) == 3);
    closefrom(3);
    fork_and_exec("echo after closing all");
    for (int fd = 1015; fd <= 1023; fd++) {
        CHECK_FAILS(fcntl(fd, F_GETFD), EBADF);
        CHECK(dup2(1, fd) == fd);
        dprintf(fd, "through %d\n", fd);
    }
    fork_and_exec("for fd in {1015..1023}; do echo inherited $fd >&$fd; done");
    closefrom(3);
    CHECK_FAILS(write(1020, "x", 1), EBADF);
    fork_and_exec("echo after closing all again");
}
