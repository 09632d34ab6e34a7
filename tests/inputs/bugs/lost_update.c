// Two threads add to a plain total with no lock. One that stops between its load and its store
// overwrites what the other added.
// finds: crash
#include <assert.h>
#include <limits.h>
#include <pthread.h>

static unsigned bytes_sent;

__attribute__((noinline)) static unsigned saturating_add(unsigned a, unsigned b) {
    return a > UINT_MAX - b ? UINT_MAX : a + b;
}

static void *send_packet(void *size) {
#ifdef FIXED
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
#endif
    bytes_sent = saturating_add(bytes_sent, (long)size);
#ifdef FIXED
    pthread_mutex_unlock(&mutex);
#endif
    return NULL;
}

int main(void) {
    pthread_t first, second;
    pthread_create(&first, NULL, send_packet, (void *)1500);
    pthread_create(&second, NULL, send_packet, (void *)40);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    assert(bytes_sent == 1540);
}
