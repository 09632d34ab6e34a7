// A worker is started before its settings are in place, and follows a null pointer if it runs
// at once.
// finds: crash
#include <assert.h>
#include <pthread.h>

struct settings {
    int retries;
};

struct worker {
    pthread_t thread;
    const struct settings *settings;
    int attempts;
};

static void *work(void *argument) {
    struct worker *worker = argument;
    worker->attempts = 1 + worker->settings->retries;
    return NULL;
}

static void start(struct worker *worker, const struct settings *settings) {
#ifdef FIXED
    worker->settings = settings;
    pthread_create(&worker->thread, NULL, work, worker);
#else
    pthread_create(&worker->thread, NULL, work, worker);
    worker->settings = settings;
#endif
}

int main(void) {
    static const struct settings settings = {.retries = 2};
    static struct worker worker;
    start(&worker, &settings);
    pthread_join(worker.thread, NULL);
    assert(worker.attempts == 3);
}
