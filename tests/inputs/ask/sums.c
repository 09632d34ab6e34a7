// Sums the numbers below a limit by halves, wrongly for the one range that begins at `broken` and
// has `width` numbers. A fourth argument has two threads do it, behind a function that only starts one.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define WHOLE __attribute__((noipa))

static long limit, broken, width, total;

WHOLE long one(long number) { return number; }

WHOLE long sum(long from, long to) {
    if (to - from == 1)
        return one(from);
    long middle = from + (to - from) / 2;
    return sum(from, middle) + sum(middle, to) + (from == broken && to - from == width);
}

WHOLE void *half(void *index) {
    return (void *)sum((long)index * limit / 2, ((long)index + 1) * limit / 2);
}

WHOLE void start(pthread_t *thread, long index) { pthread_create(thread, NULL, half, (void *)index); }

WHOLE long in_threads(long from, long to) {
    pthread_t threads[2];
    void *results[2];
    for (long index = 0; index < 2; index++)
        start(&threads[index], index);
    for (long index = 0; index < 2; index++)
        pthread_join(threads[index], &results[index]);
    return (long)results[0] + (long)results[1] + 0 * (to - from);
}

int main(int argc, char **argv) {
    limit = atol(argv[1]), broken = atol(argv[2]), width = atol(argv[3]);
    total = argc > 4 ? in_threads(0, limit) : sum(0, limit);
    printf("%ld\n", total);
    return total != limit * (limit - 1) / 2;
}
