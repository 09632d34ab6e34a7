// With MSG_TRUNC a datagram's full length is returned, and only the buffer is filled.
#include "check.h"

static int ends[2];

static void *receive(UNUSED void *unused) {
    char *pages = map_pages(2, PROT_READ | PROT_WRITE), *last = pages + PAGE - 4;
    protect(pages + PAGE, PROT_NONE);
    memset(pages, '.', PAGE);
    CHECK(recv(ends[0], pages, 4, MSG_TRUNC | MSG_PEEK) == 60000);
    CHECK(recv(ends[0], last, 4, MSG_TRUNC | MSG_PEEK) == 60000);
    CHECK(recv(ends[0], NULL, 0, MSG_TRUNC | MSG_PEEK) == 60000);
    struct msghdr message = {.msg_iov = (struct iovec[]){{pages + 6, 2}, {pages + 10, 3}}, .msg_iovlen = 2};
    CHECK(recvmsg(ends[0], &message, MSG_TRUNC) == 60000 && message.msg_flags == MSG_TRUNC);
    printf("%.16s %.4s\n", pages, last);
    return NULL;
}

int main(void) {
    static char datagram[60000] = "abcdefgh";
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(send(ends[1], datagram, sizeof datagram, 0) == sizeof datagram);
    receive(NULL);
    pthread_t receiver = start_thread(receive, NULL);
    usleep(5000);
    CHECK(send(ends[1], datagram, sizeof datagram, 0) == sizeof datagram);
    join_thread(receiver);
}
