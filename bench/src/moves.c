// Computes for as many laps as it is told, and aborts. bench/debug moves through its recording.
#include <stdlib.h>

#define SLOTS (1 << 17)
#define PROBES 5000000

// On the heap, so that only the running code knows the address of each store.
struct state {
    long watched;
    long hot;
    unsigned long table[SLOTS];
};

struct state *state;

__attribute__((noipa)) void mark(int stage) {
    (void)stage;
}

__attribute__((noipa)) static void probe(long number) {
    state->hot += number;
}

__attribute__((noipa)) static unsigned long mix(struct state *into, unsigned long value) {
    value = value * 6364136223846793005 + 1442695040888963407;
    into->table[(value >> 40) % SLOTS] += value;
    into->hot++;
    return value ^ value >> 29;
}

__attribute__((noipa)) static void compute(long laps) {
    for (unsigned long lap = 0, value = 1; lap < (unsigned long)laps; lap++)
        value = mix(state, value);
}

__attribute__((noipa, optimize("O0"))) static void loop_in_one_line(void) {
    long sum = 0;
    for (long i = 0; i < 1000000; i++) sum += i;
    state->hot = sum;
    mark(4);
}

int main(int count, char **args) {
    long laps = count > 1 ? atol(args[1]) : 0;
    state = calloc(1, sizeof *state);
    mark(0);
    for (long number = 0; number < PROBES; number++)
        probe(number);
    mark(1);
    state->watched = 1;
    compute(laps / 2);
    mark(2);
    compute(laps / 2);
    mark(3);
    loop_in_one_line();
    abort();
}
