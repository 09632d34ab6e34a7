// Three philosophers each take the left fork and then the right, so all may hold one and wait for
// the next.
// finds: deadlock
#include <assert.h>
#include <pthread.h>

enum { SEATS = 3 };
static pthread_mutex_t forks[SEATS];
static int uses[SEATS];

static void *dine(void *seat) {
    int first = (long)seat, second = (first + 1) % SEATS;
#ifdef FIXED
    if (second < first) {
        first = second;
        second = (long)seat;
    }
#endif
    pthread_mutex_lock(&forks[first]);
    pthread_mutex_lock(&forks[second]);
    uses[first]++;
    uses[second]++;
    pthread_mutex_unlock(&forks[second]);
    pthread_mutex_unlock(&forks[first]);
    return NULL;
}

int main(void) {
    pthread_t threads[SEATS];
    for (int i = 0; i < SEATS; i++) pthread_mutex_init(&forks[i], NULL);
    for (long i = 0; i < SEATS; i++) pthread_create(&threads[i], NULL, dine, (void *)i);
    for (int i = 0; i < SEATS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < SEATS; i++) assert(uses[i] == 2);
}
