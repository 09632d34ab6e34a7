// A child that is killed while it writes a line still shows that line in the replay.
#include "check.h"

#include <sys/ioctl.h>

int main(void) {
    // The recorded stream is a pipe, so what it holds can be asked of its writing end. Whoever reads
    // it may be quicker, in which case the child is killed a little later.
    for (int round = 0; round < 20; round++) {
        int written[2];
        CHECK(pipe(written) == 0);
        pid_t child = fork();
        if (child == 0) {
            put(1, "the child's line\n");
            put(written[1], "!");
            for (;;) pause();
        }
        CHECK(fcntl(written[0], F_SETFL, O_NONBLOCK) == 0);
        int waiting = 0;
        while (waiting == 0 && read(written[0], &waiting, 1) < 0)
            CHECK(ioctl(1, FIONREAD, &waiting) == 0);
        CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
        do CHECK(ioctl(1, FIONREAD, &waiting) == 0);
        while (waiting > 0);
    }
}
