// A daemon leaves its session, and goes on after the command has ended.
#include "check.h"

int main(void) {
    int parent_lives[2];
    CHECK(pipe(parent_lives) == 0);
    pid_t child = fork();
    if (child != 0) {
        printf("the middle process gave %d\n", status_of(child));
        return 0;
    }
    int out = dup(1);
    close(parent_lives[1]);
    CHECK(daemon(0, 0) == 0 && getsid(0) == getpid());
    CHECK(same(get(parent_lives[0]), ""));
    usleep(50000);
    puts("this goes to /dev/null");
    dup2(out, 1);
    CHECK(execl("/bin/echo", "echo", "the daemon lives", NULL) == 0);
}
