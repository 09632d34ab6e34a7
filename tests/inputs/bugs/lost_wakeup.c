// A worker sets a flag and signals without the mutex. If it does so between the waiter's check and
// its wait, nobody hears.
// finds: deadlock
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool ready;

static void *prepare(void *unused) {
#ifdef FIXED
    pthread_mutex_lock(&mutex);
    ready = true;
    pthread_mutex_unlock(&mutex);
#else
    ready = true;
#endif
    pthread_cond_signal(&changed);
    return unused;
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, prepare, NULL);
    pthread_mutex_lock(&mutex);
    while (!ready) pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
    pthread_join(worker, NULL);
}
