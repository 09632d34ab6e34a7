// heap MIB ORDERS: fills a heap with noise, then watches the clock in a busy loop. It answers each
// letter that is appended to the file ORDERS with a line:
//   c  rewrites a random 1% of the pages, and prints when that began and ended
//   g  prints the longest gap between two readings of the clock since the heap was full
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
// Each reading of the clock is logged, so some tens of microseconds of work lie between two.
#define SPINS 20000
#define READINGS_PER_POLL 100

static uint64_t seed = 1;
static double last_reading, longest_gap;

// splitmix64
static uint64_t noise(void) {
    uint64_t value = seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void read_clock(void) {
    double reading = now(CLOCK_MONOTONIC);
    if (reading - last_reading > longest_gap) longest_gap = reading - last_reading;
    last_reading = reading;
}

static void fill(char *page) {
    volatile uint64_t *words = (uint64_t *)page;
    for (size_t i = 0; i < PAGE / sizeof *words; i++) words[i] = noise();
}

// Selection sampling picks distinct pages without a table, which would be a change of its own.
static void change(char *heap, size_t pages) {
    for (size_t page = 0, wanted = pages / 100; wanted > 0; page++) {
        if (noise() % (pages - page) >= wanted) continue;
        fill(heap + page * PAGE);
        read_clock();
        wanted--;
    }
}

int main(int count, char **args) {
    if (count != 3) return 2;
    size_t pages = (atol(args[1]) << 20) / PAGE;
    char *heap = aligned_alloc(PAGE, pages * PAGE);
    int orders = open(args[2], O_RDONLY);
    if (!heap || orders < 0) {
        perror("heap");
        return 1;
    }
    for (size_t page = 0; page < pages; page++) fill(heap + page * PAGE);

    setlinebuf(stdout);
    last_reading = now(CLOCK_MONOTONIC);
    for (;;) {
        for (int reading = 0; reading < READINGS_PER_POLL; reading++) {
            for (volatile int spin = 0; spin < SPINS; spin++) {}
            read_clock();
        }
        char order;
        if (read(orders, &order, 1) != 1) continue;
        if (order == 'c') {
            double begin = now(CLOCK_REALTIME);
            change(heap, pages);
            printf("%f %f\n", begin, now(CLOCK_REALTIME));
        } else {
            printf("%f\n", longest_gap);
        }
    }
}
