// The main thread sleeps to let a server start, and takes it for granted that it has.
// finds: crash
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int port;

static void *start_server(void *unused) {
    port = 8080;
    return unused;
}

int main(void) {
    pthread_t server;
    pthread_create(&server, NULL, start_server, NULL);
#ifdef FIXED
    while (port == 0) usleep(10000);
#else
    usleep(10000);
#endif
    assert(port == 8080);
    pthread_join(server, NULL);
}
