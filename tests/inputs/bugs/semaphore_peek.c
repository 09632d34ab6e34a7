// Workers look at a semaphore's value to learn whether a wait would block. Two can see the last
// job, and the loser waits for ever.
// finds: deadlock
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { WORKERS = 2, JOBS = 3 };
static sem_t jobs;
static atomic_int finished;

static bool claim_job(void) {
#ifdef FIXED
    return sem_trywait(&jobs) == 0;
#else
    int left;
    sem_getvalue(&jobs, &left);
    return left > 0 && sem_wait(&jobs) == 0;
#endif
}

static void *work(void *unused) {
    while (claim_job()) finished++;
    return unused;
}

int main(void) {
    pthread_t threads[WORKERS];
    sem_init(&jobs, 0, JOBS);
    for (int i = 0; i < WORKERS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
    assert(finished == JOBS);
}
