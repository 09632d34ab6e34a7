// epoll, poll and select report pipes, event counters and timers.
#include "check.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

static int epoll;

static void watch(int fd, char *name) {
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.ptr = name}};
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0);
}

static void report(void) {
    struct epoll_event events[4];
    CHECK(epoll_wait(epoll, events, LENGTH(events), -1) == 1);
    printf("%s: %x\n", (char *)events[0].data.ptr, events[0].events);
}

int main(void) {
    int channel[2], counter = eventfd(0, 0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
    epoll = epoll_create1(0);
    CHECK(pipe2(channel, O_NONBLOCK) == 0);
    CHECK_FAILS(read(channel[0], &(char){0}, 1), EAGAIN);
    watch(channel[0], "pipe");
    watch(counter, "counter");
    watch(timer, "timer");
    put(channel[1], "x");
    report();
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 5000000}, NULL) == 0);
    report();

    struct pollfd polled[] = {{counter, POLLIN, -1}, {channel[0], POLLIN, -1}};
    CHECK(poll(polled, 2, -1) == 1 && polled[0].revents == 0 && polled[1].revents == POLLIN);
    fd_set readable = {0};
    struct timeval left = {0, 2000};
    FD_SET(counter, &readable);
    CHECK(select(counter + 1, &readable, NULL, NULL, &left) == 0);
    CHECK(!FD_ISSET(counter, &readable) && left.tv_usec == 0);
    CHECK(eventfd_write(counter, 3) == 0);
    report();
}
