// Fails in an order of events that its argument names, which plain runs seldom have.
#include "check.h"
#include <sys/epoll.h>

static volatile long first, second;
static volatile sig_atomic_t is_signalled;

static void work(long rounds) {
    for (volatile long i = 0; i < rounds; i++) {}
}

static void *update(void *unused) {
    for (int i = 0; i < 2000; i++) {
        first++;
        second++;
    }
    return unused;
}

static void threads(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, update, NULL);
    for (int i = 0; i < 2000; i++)
        CHECK(first <= second);
    pthread_join(thread, NULL);
}

// The child takes its time, and so expects the file.
static void processes(void) {
    int status;
    unlink("handed");
    if (fork() == 0) {
        usleep(3000);
        exit(access("handed", F_OK) != 0);
    }
    CHECK(creat("handed", 0600) >= 0 && wait(&status) > 0 && status == 0);
}

static void notice(int number) {
    is_signalled = number;
}

// The signal is meant to come once it is waiting.
static void signals(void) {
    signal(SIGALRM, notice);
    ualarm(3000, 0);
    work(100);
    pause();
}

static void descriptors(void) {
    struct epoll_event events[2];
    int waiter = epoll_create1(0);
    for (int i = 0; i < 2; i++) {
        int ends[2];
        CHECK(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
        epoll_ctl(waiter, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {.u32 = i}});
    }
    CHECK(epoll_wait(waiter, events, 2, -1) == 2 && events[0].data.u32 == 0);
}

int main(int count, char **words) {
    CHECK(count == 2);
    if (strcmp(words[1], "threads") == 0)
        threads();
    else if (strcmp(words[1], "processes") == 0)
        processes();
    else if (strcmp(words[1], "signals") == 0)
        signals();
    else
        descriptors();
}
