// A producer and its consumers wait on one condition variable. A consumer's signal that there is
// room may wake the other consumer, and leave the producer asleep.
// finds: deadlock
#include <assert.h>
#include <pthread.h>

enum { CONSUMERS = 2, EMPTY = 0 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int mailbox = EMPTY, total;

static void announce(void) {
#ifdef FIXED
    pthread_cond_broadcast(&changed);
#else
    pthread_cond_signal(&changed);
#endif
}

static void produce(int item) {
    pthread_mutex_lock(&mutex);
    while (mailbox != EMPTY) pthread_cond_wait(&changed, &mutex);
    mailbox = item;
    announce();
    pthread_mutex_unlock(&mutex);
}

static void *consume(void *unused) {
    pthread_mutex_lock(&mutex);
    while (mailbox == EMPTY) pthread_cond_wait(&changed, &mutex);
    total += mailbox;
    mailbox = EMPTY;
    announce();
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void) {
    pthread_t threads[CONSUMERS];
    for (int i = 0; i < CONSUMERS; i++) pthread_create(&threads[i], NULL, consume, NULL);
    for (int item = 1; item <= CONSUMERS; item++) produce(item);
    for (int i = 0; i < CONSUMERS; i++) pthread_join(threads[i], NULL);
    assert(total == 3);
}
