// Threads are cancelled in a read, in a wait and in a bare loop, and their cleanups run.
// link: pie static
#include "check.h"

static int never[2];
static volatile int started;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t nothing = PTHREAD_COND_INITIALIZER;

static void clean_up(void *place) { printf("cancelled in a %s\n", (char *)place); }

static void *block(void *place) {
    pthread_cleanup_push(clean_up, place);
    started = 1;
    if (same(place, "read")) get(never[0]);
    if (same(place, "wait")) {
        pthread_mutex_lock(&mutex);
        for (;;) pthread_cond_wait(&nothing, &mutex);
    }
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    while (started) {}
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void) {
    char *places[] = {"read", "wait", "loop"};
    CHECK(pipe(never) == 0);
    for (int i = 0; i < LENGTH(places); i++) {
        started = 0;
        pthread_t thread = start_thread(block, places[i]);
        while (!started) usleep(100);
        usleep(5000);
        CHECK(pthread_cancel(thread) == 0);
        CHECK(join_thread(thread) == PTHREAD_CANCELED);
    }
}
