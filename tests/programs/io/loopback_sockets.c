// TCP between processes and UDP within one, on ports that the kernel chooses.
// varies
#include "check.h"
#include <arpa/inet.h>

static struct sockaddr_in address;

static int bound_socket(int type) {
    address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type, 0);
    CHECK(bind(fd, &address, sizeof address) == 0);
    CHECK(getsockname(fd, &address, &(socklen_t){sizeof address}) == 0);
    return fd;
}

int main(void) {
    int listener = bound_socket(SOCK_STREAM);
    CHECK(listen(listener, 1) == 0);
    pid_t child = fork();
    if (child == 0) {
        int client = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(connect(client, &address, sizeof address) == 0);
        put(client, "ping");
        _exit(!same(get(client), "pong"));
    }
    struct sockaddr_in peer;
    int server = accept4(listener, &peer, &(socklen_t){sizeof peer}, SOCK_CLOEXEC);
    printf("%s from port %d\n", get(server), ntohs(peer.sin_port));
    put(server, "pong");
    CHECK(status_of(child) == 0 && same(get(server), ""));

    int udp = bound_socket(SOCK_DGRAM);
    char text[16] = "............";
    CHECK(sendto(udp, "datagram", 8, 0, &address, sizeof address) == 8);
    CHECK(recvfrom(udp, text, 4, MSG_PEEK | MSG_TRUNC, &peer, &(socklen_t){sizeof peer}) == 8);
    CHECK(same(text, "data........") && peer.sin_port == address.sin_port);
    struct mmsghdr batch = {.msg_hdr = {.msg_iov = &(struct iovec){text, 12}, .msg_iovlen = 1}};
    CHECK(recvmmsg(udp, &batch, 1, 0, NULL) == 1 && batch.msg_len == 8);
    printf("%s on port %d\n", text, ntohs(peer.sin_port));
}
