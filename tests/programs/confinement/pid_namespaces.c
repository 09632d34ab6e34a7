// The first process of a pid namespace outlives signals that it doesn't handle, and ids may repeat.
#include "namespace.h"
#include "proc/text.h"

static int in_shared_memory(void *id) {
    *(pid_t *)id = getpid();
    return 3;
}

static void *check_own_status(UNUSED void *unused) {
    // This /proc belongs to the outer namespace, and has other numbers for us.
    change_mask(SIG_BLOCK, SIGSEGV);
    CHECK(value_of(read_path("/proc/thread-self/status"), "SigBlk:", 16) == 1 << (SIGSEGV - 1));
    return NULL;
}

static void be_first(void) {
    CHECK(getpid() == 1 && getppid() == 0);
    CHECK(raise(SIGTERM) == 0 && raise(SIGSEGV) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(kill(1, SIGINT) == 0);
        raise(SIGTERM);
        _exit(0);
    }
    CHECK(usleep(20000) == 0 && status_of(child) == 128 + SIGTERM);
    join_thread(start_thread(check_own_status, NULL));

    // Two tasks of one address space both have the id 1.
    pid_t id = 0;
    char *stack = map_pages(16, PROT_READ | PROT_WRITE) + 16 * PAGE;
    for (int waits = 0; waits < 2; waits++) {
        int flags = CLONE_VM | waits * CLONE_VFORK | CLONE_NEWPID | SIGCHLD;
        CHECK(status_of(clone(in_shared_memory, stack, flags, &id)) == 3 && id == 1);
    }
}

int main(int count, char **args) {
    if (count > 1) {
        be_first();
        // What is left of a namespace is killed when its first process ends.
        if (fork() == 0) pause();
        return puts(args[1]) < 0;
    }
    become_root(CLONE_NEWPID);
    pid_t child = fork();
    if (child == 0) {
        be_first();
        CHECK(execl("/proc/self/exe", args[0], "first before and after exec", NULL) == 0);
    }
    CHECK(status_of(child) == 0);
    CHECK_FAILS(fork(), ENOMEM);
}
