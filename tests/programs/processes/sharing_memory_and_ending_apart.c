// Of two processes in one address space, either may end while the other runs on.
#include "check.h"

#include <sched.h>

static int never[2], report[2];
static volatile bool started;

static int keep_busy(void *blocks) {
    started = true;
    for (char byte;;)
        if (blocks) syscall(SYS_read, never[0], &byte, 1);
    return 0;
}

static int outlive(void *parent) {
    while (getppid() == (long)parent) usleep(1000);
    put(report[1], "outlived its parent");
    return 0;
}

int main(void) {
    char *stack = map_pages(16, PROT_READ | PROT_WRITE) + 16 * PAGE;
    CHECK(pipe(never) == 0 && pipe(report) == 0);
    for (long round = 0; round < 10; round++) {
        started = false;
        pid_t child = clone(keep_busy, stack, CLONE_VM | SIGCHLD, (void *)(round % 2));
        while (!started) usleep(100);
        CHECK(kill(child, SIGKILL) == 0 && status_of(child) == 137);
    }
    pid_t parent = fork();
    if (parent == 0) _exit(clone(outlive, stack, CLONE_VM | SIGCHLD, (void *)(long)getpid()) < 0);
    CHECK(status_of(parent) == 0);
    puts(get(report[0]));
}
