// Programs run on in namespaces that they make by unshare or clone, and in ones that they join.
#include "namespace.h"
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/msg.h>

#define ALL (CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

static void *nothing(void *unused) { return unused; }

static void run(const char *script) { CHECK(system(script) == 0); }

static int furnish(void *ready) {
    CHECK(sethostname("inner", 5) == 0 && mount("none", "room", "tmpfs", 0, NULL) == 0);
    write_file("room/note", "seen inside\n", 0600);
    CHECK(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0);
    CHECK(msgget(7, IPC_CREAT | IPC_EXCL | 0600) >= 0);
    run("uname -n; cat room/note; id -u");
    put(*(int *)ready, "!");
    pause();
    return 1;
}

int main(void) {
    // A thread that was joined doesn't count, though the kernel may take a moment to agree.
    join_thread(start_thread(nothing, NULL));
    while (unshare(CLONE_THREAD) != 0) CHECK(errno == EINVAL);
    become_root(ALL);
    CHECK(sethostname("outer", 5) == 0 && mkdir("room", 0700) == 0);
    int ready[2];
    char *folder = getcwd(NULL, 0);
    CHECK(pipe(ready) == 0);
    pid_t child = clone(furnish, map_pages(64, PROT_READ | PROT_WRITE) + 64 * PAGE, ALL | SIGCHLD, &ready[1]);
    CHECK(close(ready[1]) == 0 && same(get(ready[0]), "!"));
    run("uname -n; ls room");
    CHECK_FAILS(msgget(7, 0), ENOENT);

    CHECK(setns(syscall(SYS_pidfd_open, child, 0), ALL) == 0 && chdir(folder) == 0);
    CHECK(msgget(7, 0) >= 0);
    run("uname -n; cat room/note");
    CHECK(kill(child, SIGTERM) == 0 && status_of(child) == 128 + SIGTERM);
}
