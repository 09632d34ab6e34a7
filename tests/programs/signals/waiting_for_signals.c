// Calls that swap the mask while they wait, and calls that take a signal without a handler.
#include "check.h"
#include <sys/epoll.h>
#include <sys/signalfd.h>

static volatile int handled;

HANDLER(count) { handled++; }

#define CHECK_WAKES(call) \
    do { \
        int before = handled; \
        raise(SIGUSR1); \
        CHECK(handled == before); \
        CHECK_FAILS(call, EINTR); \
        CHECK(handled == before + 1 && is_blocked(SIGUSR1)); \
    } while (0)

int main(void) {
    sigset_t none = set_of(0), user = set_of(SIGUSR1), timer = set_of(SIGALRM);
    struct epoll_event event;
    handle(SIGUSR1, count, SA_RESTART);
    change_mask(SIG_BLOCK, SIGUSR1);
    CHECK_WAKES(sigsuspend(&none));
    CHECK_WAKES(ppoll(NULL, 0, NULL, &none));
    CHECK_WAKES(pselect(0, NULL, NULL, NULL, NULL, &none));
    CHECK_WAKES(epoll_pwait(epoll_create1(0), &event, 1, -1, &none));

    int number;
    raise(SIGUSR1);
    CHECK(sigwait(&user, &number) == 0 && number == SIGUSR1);
    CHECK_FAILS(sigtimedwait(&user, NULL, &(struct timespec){0, 1000000}), EAGAIN);
    struct signalfd_siginfo taken;
    kill(getpid(), SIGUSR1);
    CHECK(read(signalfd(-1, &user, 0), &taken, sizeof taken) == sizeof taken);
    CHECK(taken.ssi_signo == SIGUSR1 && (pid_t)taken.ssi_pid == getpid());

    change_mask(SIG_BLOCK, SIGALRM);
    alarm_every(5000);
    CHECK(sigwait(&timer, &number) == 0 && number == SIGALRM);
    printf("%d handled\n", handled);
}
