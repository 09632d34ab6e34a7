// Consumers share a one-item queue, and replay hands each item to the same one.
// varies
// link: pie static
#include "check.h"

enum { ITEMS = 300 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int produced, consumed;
static char takers[ITEMS + 1];

static void *work(void *index) {
    pthread_mutex_lock(&mutex);
    while (consumed < ITEMS) {
        bool empty = produced == consumed, producer = index == 0;
        if (empty != producer) {
            CHECK(pthread_cond_wait(&changed, &mutex) == 0);
            continue;
        }
        if (producer) produced++;
        else takers[consumed++] = '0' + (long)index;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&mutex);
    return NULL;
}

int main(void) {
    run_threads(4, work);
    CHECK(strlen(takers) == ITEMS);
    puts(takers);
}
