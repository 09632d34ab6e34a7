// A program killed by SIGKILL replays up to its last event.
// status: 137
#include "check.h"

int main(void) {
    for (int i = 0; i < 100; i++) printf("line %d\n", i);
    kill(getpid(), SIGKILL);
}
