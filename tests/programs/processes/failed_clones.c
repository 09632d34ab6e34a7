// A clone3 or clone that fails leaves nothing behind for the next one.
#include "proc/text.h"
#include <linux/sched.h>

#define THREAD (CLONE_VM | CLONE_SIGHAND | CLONE_THREAD)

static void *nothing(void *unused) { return unused; }

int main(void) {
    int word = 7;
    uint64_t stack = (uintptr_t)map_pages(4, PROT_READ | PROT_WRITE), id = (uintptr_t)&word;
    const uint64_t invalid[] = {CLONE_THREAD, CLONE_VM | CLONE_THREAD, THREAD | CLONE_NEWUSER, CLONE_FS | CLONE_NEWNS,
                                CLONE_VM | CLONE_VFORK | CLONE_FS | CLONE_NEWNS, CLONE_SIGHAND};
    for (int i = 0; i < LENGTH(invalid); i++) {
        uint64_t flags = invalid[i] | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
        struct clone_args args = {.flags = flags, .parent_tid = id, .child_tid = id, .stack = stack, .stack_size = 4 * PAGE};
        CHECK_FAILS(syscall(SYS_clone3, &args, sizeof args), EINVAL);
        CHECK_FAILS(syscall(SYS_clone3, &args, 8), EINVAL);
        CHECK_FAILS(syscall(SYS_clone, flags, stack + 4 * PAGE, &word, &word, 0), EINVAL);
        CHECK(word == 7 && value_of(read_path("/proc/self/status"), "Threads:", 10) == 1);
        pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0) _exit(printf("child %d\n", i) < 0);
        CHECK(status_of(child) == 0);
    }
    CHECK_FAILS(wait(NULL), ECHILD);
    join_thread(start_thread(nothing, NULL));
    // This ends the process only if it is the last thread.
    syscall(SYS_exit, 0);
}
