// Output is replayed when it goes through a descriptor that was passed or taken from a process.
#include "check.h"

static void pass(int socket, int first, int second) {
    char control[CMSG_SPACE(2 * sizeof(int))] = "";
    struct msghdr message = {NULL, 0, &(struct iovec){"x", 1}, 1, control, sizeof control, 0};
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), (int[]){first, second}, 2 * sizeof(int));
    CHECK(sendmsg(socket, &message, 0) == 1);
}

static void print_through_passed(int socket, bool in_a_batch) {
    char control[256], byte;
    struct mmsghdr batch = {{NULL, 0, &(struct iovec){&byte, 1}, 1, control, sizeof control, 0}, 0};
    CHECK((in_a_batch ? recvmmsg(socket, &batch, 1, 0, NULL) : recvmsg(socket, &batch.msg_hdr, 0)) == 1);
    // Credentials come first.
    int *fds = (int *)CMSG_DATA(CMSG_NXTHDR(&batch.msg_hdr, CMSG_FIRSTHDR(&batch.msg_hdr)));
    put(fds[0], "through the first\n");
    put(fds[1], "through the second\n");
    CHECK(close(fds[0]) == 0 && close(fds[1]) == 0);
}

int main(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(close(1) == 0 && close(2) == 0);
        print_through_passed(ends[1], false);
        print_through_passed(ends[1], true);
        _exit(0);
    }
    pass(ends[0], 2, 1);
    pass(ends[0], open("file", O_WRONLY | O_CREAT, 0600), 1);
    CHECK(status_of(child) == 0);
    // A container may forbid this.
    int taken = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0), 1, 0);
    put(taken < 0 ? 1 : taken, "through a taken one\n");
}
