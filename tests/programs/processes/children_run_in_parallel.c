// Many children live at once, and replay reaps them in the same order.
// varies
#include "check.h"

enum { CHILDREN = 20 };

int main(void) {
    int gate[2], status, seen = 0;
    CHECK(pipe(gate) == 0);
    for (int i = 0; i < CHILDREN; i++) {
        if (fork() != 0) continue;
        close(gate[1]);
        CHECK(same(get(gate[0]), ""));
        for (volatile int lap = 0; lap < 500000; lap++) {}
        _exit(i);
    }
    close(gate[1]);
    struct rusage usage;
    for (pid_t child; (child = wait4(-1, &status, 0, &usage)) > 0; seen |= 1 << WEXITSTATUS(status))
        printf("%d gave %d after %ld faults\n", child, WEXITSTATUS(status), usage.ru_minflt);
    CHECK(errno == ECHILD && seen == (1 << CHILDREN) - 1);
}
