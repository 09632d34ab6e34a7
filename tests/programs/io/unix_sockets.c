// Unix sockets carry data, credentials and descriptors.
#include "check.h"
#include <sys/un.h>

int main(void) {
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, &address, sizeof address) == 0 && listen(listener, 1) == 0);
    CHECK(connect(client, &address, sizeof address) == 0);
    int server = accept(listener, NULL, NULL);
    struct ucred peer;
    CHECK(getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0);
    CHECK(peer.pid == getpid());

    write_file("file", "read through a passed descriptor", 0600);
    char text[8] = "parcel";
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){text, sizeof text}, .msg_iovlen = 1,
                             .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    int fd = open("file", O_RDONLY);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    CHECK(sendmsg(client, &message, 0) == sizeof text && close(fd) == 0);
    memset(text, 0, sizeof text);
    memset(control, 0, sizeof control);
    CHECK(recvmsg(server, &message, 0) == sizeof text);
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    printf("%s: %s\n", text, get(fd));
}
