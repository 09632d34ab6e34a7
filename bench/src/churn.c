// churn SECONDS: keeps changing every page of its heap for that long, and then crashes.
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

// 32 MiB.
#define SLOTS (1 << 22)
#define STORES_PER_READING 1000000

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

__attribute__((noipa)) static uint64_t stir(uint64_t *table, uint64_t value) {
    value = value * 6364136223846793005 + 1442695040888963407;
    table[(value >> 40) % SLOTS] += value;
    return value;
}

__attribute__((noipa)) static void crash(uint64_t *nowhere, uint64_t value) {
    *nowhere = value;
}

int main(int count, char **args) {
    uint64_t *table = calloc(SLOTS, sizeof *table), value = 1;
    if (count != 2 || !table) return 2;
    for (double end = now() + atof(args[1]); now() < end;)
        for (int store = 0; store < STORES_PER_READING; store++) value = stir(table, value);
    crash(NULL, value);
}
