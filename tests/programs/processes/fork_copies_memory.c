// Children and grandchildren start from a copy of their parent, and change only their own.
// link: pie non-pie static static-pie
#include "check.h"

static int depth;

int main(void) {
    while (depth < 4) {
        pid_t parent = getpid(), child = fork();
        if (child != 0) {
            CHECK(status_of(child) == depth + 1);
            break;
        }
        CHECK(getppid() == parent && gettid() == getpid());
        printf("entered depth %d\n", ++depth);
    }
    printf("leaving depth %d\n", depth);
    CHECK_FAILS(waitpid(-1, NULL, __WALL), ECHILD);
    return depth;
}
