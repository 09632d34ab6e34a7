// A child sends three messages, and its parent crashes on the second.
//
// Usage: pair pipe|socketpair|unix|tcp4|tcp6|udp4|udp6|reuse [PAUSE_MS]
// With `reuse`, each has a connection of its own, from one port. PAUSE_MS passes after the first.

#include <arpa/inet.h>
#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

enum { LENGTH = 6 };

static const char *mode;
static struct sockaddr_storage server;
static socklen_t server_length;
static int kind, ends[2] = {-1, -1}, taken[2];

static bool is(const char *name) { return strncmp(mode, name, strlen(name)) == 0; }

static int bound_socket(void) {
    if (is("unix")) {
        struct sockaddr_un *address = (void *)&server;
        *address = (struct sockaddr_un){AF_UNIX, "pair.sock"};
        server_length = sizeof *address;
    } else if (strchr(mode, '6')) {
        struct sockaddr_in6 *address = (void *)&server;
        *address = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
        server_length = sizeof *address;
    } else {
        struct sockaddr_in *address = (void *)&server;
        *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        server_length = sizeof *address;
    }
    kind = is("udp") ? SOCK_DGRAM : SOCK_STREAM;
    int fd = socket(server.ss_family, kind, 0);
    assert(bind(fd, (void *)&server, server_length) == 0);
    assert(getsockname(fd, (void *)&server, &server_length) == 0);
    assert(kind == SOCK_DGRAM || listen(fd, 1) == 0);
    return fd;
}

static int outlet(void) {
    static struct sockaddr_storage own;
    if (is("reuse") && ends[1] >= 0) {
        // A reset leaves the port free at once.
        setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        close(ends[1]);
        ends[1] = -1;
    }
    if (ends[1] < 0) {
        ends[1] = socket(server.ss_family, kind, 0);
        assert(own.ss_family == 0 || bind(ends[1], (void *)&own, server_length) == 0);
        assert(connect(ends[1], (void *)&server, server_length) == 0);
        getsockname(ends[1], (void *)&own, &(socklen_t){sizeof own});
    }
    return ends[1];
}

static void say_hello(void) { assert(write(outlet(), "hello\n", LENGTH) == LENGTH); }

// It says the same as the next, so that only its place in the stream tells them apart.
static void say_poison(void) {
    struct iovec parts[] = {{"gu", 2}, {"ess\n", 4}};
    assert(writev(outlet(), parts, 2) == LENGTH);
}

static void say_more(void) { (void)!write(outlet(), "guess\n", LENGTH); }

static void wait_until_taken(void) { assert(read(taken[0], &(char){0}, 1) == 1); }

int main(int count, char **args) {
    mode = args[1];
    int listener = -1;
    if (is("pipe")) {
        assert(pipe(ends) == 0);
    } else if (is("socketpair")) {
        assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    } else {
        listener = bound_socket();
    }
    assert(pipe(taken) == 0);
    if (fork() == 0) {
        say_hello();
        wait_until_taken();
        usleep(count > 2 ? 1000 * atoi(args[2]) : 0);
        say_poison();
        wait_until_taken();
        say_more();
        return 0;
    }
    for (int number = 0;; number++) {
        char message[LENGTH];
        if (ends[0] < 0 || is("reuse")) {
            ends[0] = kind == SOCK_DGRAM ? listener : accept(listener, NULL, NULL);
        }
        assert(read(ends[0], message, LENGTH) == LENGTH);
        assert(write(taken[1], "", 1) == 1);
        if (number == 1) {
            usleep(20000);
            abort();
        }
    }
}
