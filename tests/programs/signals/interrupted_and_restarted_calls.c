// Blocked calls fail with EINTR, or go on under SA_RESTART if they are of the kind that does.
// link: pie static
#include "check.h"
#include <semaphore.h>
#include <sys/epoll.h>

static int channel[2];
static volatile int until_write;

HANDLER(tick) {
    if (until_write && --until_write == 0) put(channel[1], "at last");
}

int main(void) {
    char byte;
    sem_t never;
    CHECK(pipe(channel) == 0 && sem_init(&never, 0, 0) == 0);
    handle(SIGALRM, tick, 0);
    alarm_every(2000);
    CHECK_FAILS(read(channel[0], &byte, 1), EINTR);
    CHECK_FAILS(sem_wait(&never), EINTR);

    handle(SIGALRM, tick, SA_RESTART);
    until_write = 5;
    printf("the restarted read gave: %s\n", get(channel[0]));

    struct timespec left = {0};
    struct epoll_event event;
    CHECK_FAILS(nanosleep(&(struct timespec){1000, 0}, &left), EINTR);
    CHECK(left.tv_sec > 900 && left.tv_sec <= 1000);
    CHECK_FAILS(poll(NULL, 0, -1), EINTR);
    CHECK_FAILS(epoll_wait(epoll_create1(0), &event, 1, -1), EINTR);
    CHECK_FAILS(pause(), EINTR);

    signal(SIGALRM, SIG_IGN);
    CHECK(usleep(10000) == 0);
    puts("an ignored signal interrupts nothing");
}
