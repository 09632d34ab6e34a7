// vmsplice fills a pipe, drains one while other threads run, and prints.
#include "check.h"
#include <sys/uio.h>

static int ends[2];

static void *drain(UNUSED void *unused) {
    char first[4] = "", second[16] = "";
    CHECK(vmsplice(ends[0], (struct iovec[]){{first, 3}, {second, 15}}, 2, 0) == 8);
    printf("%s then %s\n", first, second);
    return NULL;
}

int main(void) {
    CHECK(pipe(ends) == 0);
    struct iovec lent = {"borrowed", 8};
    CHECK(vmsplice(ends[1], &lent, 1, 0) == 8);
    drain(NULL);
    CHECK_FAILS(vmsplice(ends[0], &(struct iovec){(char[1]){}, 1}, 1, SPLICE_F_NONBLOCK), EAGAIN);
    pthread_t reader = start_thread(drain, NULL);
    usleep(5000);
    CHECK(vmsplice(ends[1], &lent, 1, 0) == 8);
    join_thread(reader);
    CHECK(vmsplice(1, (struct iovec[]){lent, {" output\n", 8}}, 2, 0) == 16);
}
