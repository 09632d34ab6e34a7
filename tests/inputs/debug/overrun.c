// Crashes long after the write that caused it.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct account {
    long history[4];
    long *balance;
};

static long money = 100;
static struct account account = {.balance = &money};
static int counter;
static char line[16];
static char big[3 * 4096];
static volatile sig_atomic_t signalled;

static void on_signal(int number) {
    signalled = number; // in handler
}

static void remember(int slot, long amount) {
    account.history[slot] = amount; // the bad write
}

int bump(int by) {
    counter += by; // in bump
    return counter;
}

static int depth(int n) {
    if (n == 0)
        return bump(1); // deepest
    n = depth(n - 1);
    return n + 1; // unwinding
}

int main(void) {
    signal(SIGUSR1, on_signal);
    long got = read(0, line, sizeof line - 1); // reads
    printf("read %ld bytes\n", got);           // after read
    fflush(stdout);
    for (int slot = 0; slot <= 4; slot++)
        remember(slot, 8 * slot); // remembers
    raise(SIGUSR1);
    memset(big + 5000, 'x', 3000); // fills
    int total = depth(3);          // recurses
    for (long i = 0; i < 1000000; i++) total += i & 1; // spins
    for (int i = 0; i < 100000; i++) bump(2);          // spins with calls
    total += big[6000];                                // peeks
    return *account.balance + total;                   // crashes
}
