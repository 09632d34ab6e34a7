// A lookup takes the routes' lock to read and then the counters' mutex. A reload takes the mutex
// and then the lock to write.
// finds: deadlock
#include <assert.h>
#include <pthread.h>

static pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t counters_mutex = PTHREAD_MUTEX_INITIALIZER;
static int gateway, hits[2], reloads;

static void *look_up(void *unused) {
    pthread_rwlock_rdlock(&routes_lock);
    pthread_mutex_lock(&counters_mutex);
    hits[gateway]++;
    pthread_mutex_unlock(&counters_mutex);
    pthread_rwlock_unlock(&routes_lock);
    return unused;
}

static void *reload(void *unused) {
#ifdef FIXED
    pthread_rwlock_wrlock(&routes_lock);
    pthread_mutex_lock(&counters_mutex);
#else
    pthread_mutex_lock(&counters_mutex);
    pthread_rwlock_wrlock(&routes_lock);
#endif
    gateway = 1;
    reloads++;
    pthread_mutex_unlock(&counters_mutex);
    pthread_rwlock_unlock(&routes_lock);
    return unused;
}

int main(void) {
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, look_up, NULL);
    pthread_create(&threads[1], NULL, look_up, NULL);
    pthread_create(&threads[2], NULL, reload, NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    assert(hits[0] + hits[1] == 2 && reloads == 1);
}
