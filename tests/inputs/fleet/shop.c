// A small HTTP service that shares 100 coins among as many people as redis says there are.
//
// Usage: shop PORT REDIS_ADDRESS REDIS_PORT
// `GET /share/KEY` crashes it if KEY holds 0. `GET /label/KEY` puts the value among the headers.

#include <arpa/inet.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int redis;

static void ask_redis(const char *key, char value[static 64]) {
    char text[256];
    assert(write(redis, text, (size_t)sprintf(text, "GET %s\r\n", key)) > 0);
    ssize_t length = read(redis, text, sizeof text - 1);
    assert(length > 0);
    text[length] = 0;
    if (sscanf(text, "$%*d\r\n%63[^\r]", value) != 1) strcpy(value, "1");
}

static int share(int people) { return 100 / people; }

static void reply(int client, const char *header, int number) {
    char text[256];
    int length = sprintf(text, "HTTP/1.0 200 OK\r\n%s\r\n\r\n%d\n", header, number);
    send(client, text, (size_t)length, MSG_NOSIGNAL);
}

static void serve(int client) {
    char request[1024] = "", verb[8], key[64], value[64];
    if (read(client, request, sizeof request - 1) > 0 &&
        sscanf(request, "GET /%7[a-z]/%63s", verb, key) == 2) {
        ask_redis(key, value);
        if (strcmp(verb, "share") == 0) {
            reply(client, "Server: shop", share(atoi(value)));
        } else {
            reply(client, value, 0);
        }
    }
    close(client);
}

int main(int count, char **args) {
    assert(count == 4);
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons((uint16_t)atoi(args[1]))};
    struct sockaddr_in other = {.sin_family = AF_INET, .sin_port = htons((uint16_t)atoi(args[3]))};
    other.sin_addr.s_addr = inet_addr(args[2]);
    while (redis = socket(AF_INET, SOCK_STREAM, 0), connect(redis, (void *)&other, sizeof other)) {
        close(redis);
        usleep(20000);
    }
    // It listens where it reaches redis from.
    getsockname(redis, (void *)&other, &(socklen_t){sizeof other});
    own.sin_addr = other.sin_addr;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert(bind(listener, (void *)&own, sizeof own) == 0 && listen(listener, 128) == 0);
    for (;;) serve(accept(listener, NULL, NULL));
}
