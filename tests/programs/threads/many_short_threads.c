// Hundreds of threads start and end, joined or detached, reusing each other's stacks.
#include "check.h"
#include <semaphore.h>

static sem_t done;
static long total;

static void *add(void *index) {
    __sync_fetch_and_add(&total, (long)index);
    sem_post(&done);
    return NULL;
}

int main(void) {
    sem_init(&done, 0, 0);
    for (int round = 0; round < 4; round++) run_threads(100, add);
    for (int i = 0; i < 200; i++) CHECK(pthread_detach(start_thread(add, (void *)1)) == 0);
    for (int i = 0; i < 600; i++) CHECK(sem_wait(&done) == 0);
    CHECK(total == 4 * 4950 + 200);
    printf("total %ld\n", total);
}
