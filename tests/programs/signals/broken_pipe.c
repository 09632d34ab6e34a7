// Writing to a pipe with no reader fails if SIGPIPE is ignored, and kills if it is not.
// status: 141
#include "check.h"

int main(void) {
    int channel[2];
    CHECK(pipe(channel) == 0 && close(channel[0]) == 0);
    CHECK(signal(SIGPIPE, SIG_IGN) == SIG_DFL);
    CHECK_FAILS(write(channel[1], "x", 1), EPIPE);
    puts("survived once");
    signal(SIGPIPE, SIG_DFL);
    put(channel[1], "x");
}
