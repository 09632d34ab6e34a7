// A thousand threads exist at the same time, beside every library.
#include "check.h"

enum { THREADS = 1000 };
static pthread_barrier_t all_here;

static void *meet(void *number) {
    pthread_barrier_wait(&all_here);
    return number;
}

int main(void) {
    static pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16 * PAGE);
    pthread_barrier_init(&all_here, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], &small, meet, (void *)i) == 0);
    long sum = 0;
    for (int i = 0; i < THREADS; i++) {
        void *number;
        CHECK(pthread_join(threads[i], &number) == 0);
        sum += (long)number;
    }
    printf("%ld\n", sum);
}
