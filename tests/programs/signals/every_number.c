// Every signal can be handled, blocked and ignored, and kills by default if it should.
#include "check.h"

static volatile int last;
HANDLER(note) { last = number; }

// The C library refuses the two that it keeps for itself.
static void set_action(int number, void *handler, void *restorer) {
    CHECK(syscall(SYS_rt_sigaction, number, (void *[]){handler, (void *)0x04000000, restorer, 0}, NULL, 8) == 0);
}

static void set_mask(uint64_t mask) { CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, 8) == 0); }

int main(void) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    struct sigaction installed;
    handle(SIGUSR1, note, 0);
    CHECK(sigaction(SIGUSR1, NULL, &installed) == 0);
    for (int number = 1; number <= 64; number++) {
        if (number == SIGKILL || number == SIGSTOP) continue;
        set_action(number, note, installed.sa_restorer);
        set_mask(-1);
        CHECK(kill(getpid(), number) == 0 && last != number);
        set_mask(0);
        CHECK(last == number);
        set_action(number, SIG_IGN, NULL);
        CHECK(kill(getpid(), number) == 0);
        set_action(number, SIG_DFL, NULL);
        if (number >= SIGTSTP && number <= SIGTTOU) continue;
        pid_t child = fork();
        if (child == 0) _exit(kill(getpid(), number));
        printf("signal %d gives %d\n", number, status_of(child));
    }
}
