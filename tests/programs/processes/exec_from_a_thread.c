// An exec in a later thread ends the others and keeps the process id.
#include "check.h"

static void *work(void *index) {
    while (index == (void *)0) {}
    char pid[16];
    sprintf(pid, "%d", getpid());
    CHECK(execl("/proc/self/exe", "again", pid, NULL) == 0);
    return NULL;
}

int main(int count, char **args) {
    if (count == 1) run_threads(2, work);
    CHECK(atoi(args[1]) == getpid() && gettid() == getpid());
    puts(args[0]);
}
