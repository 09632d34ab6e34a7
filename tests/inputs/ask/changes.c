// Values that change in every way. With a number, it is a long run of so many laps.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))

struct cell {
    struct cell *next;
    long value;
};

int counter = 5;
long laps, milestones;
double level;
char line[8];
struct cell *head;
struct {
    int before, slots[4];
} table;

WHOLE void add(int *to, int amount) {
    *to += amount; // adds
}

WHOLE int collatz(int n) {
    int steps = 0;
    while (n != 1) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        add(&table.before, 1); // steps
        steps++;
    }
    return steps;
}

WHOLE int nest(int depth) {
    int own = depth;
    add(&own, 10);
    if (depth > 0)
        nest(depth - 1);
    add(&own, 100);
    return own;
}

static inline int twice(int half) {
    add(&table.slots[0], half); // inlined
    return 2 * half;
}

WHOLE void push(long value) {
    struct cell *cell = malloc(sizeof *cell);
    *cell = (struct cell){head, value};
    head = cell;
}

static void *work(void *unused) {
    add(&counter, 100);
    return unused;
}

WHOLE unsigned long mix(unsigned long state, long lap) {
    if (lap % 50000 == 0)
        printf("lap %ld\n", milestones++); // a milestone
    return state * 6364136223846793005UL + lap;
}

WHOLE unsigned long run(long count) {
    unsigned long state = 1;
    for (laps = 0; laps < count; laps++)
        state = mix(state, laps);
    return state;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return run(atol(argv[1])) == 0;
    add(&counter, 1);
    add(&counter, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    if (read(0, line, 3) < 0) // reads
        return 1;
    memset(line, 'x', argc + 1); // fills
    add(&table.slots[2], twice(argc) + twice(argc + 2));
    push(1);
    push(2);
    add((int *)&head->value, 5);
    for (int i = 0; i < 4; i++)
        *(volatile double *)&level += 0.75;
    printf("%d %d\n", collatz(argc + 5), collatz(argc + 3));
    return nest(2) == 0;
}
