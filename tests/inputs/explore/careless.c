// Is right unless the kernel or the C library does what its argument names, as they may.
#include "check.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int ends[2], is_ready;

static void *produce(void *unused) {
    CHECK(write(ends[1], "12345678", 8) == 8);
    pthread_mutex_lock(&lock);
    is_ready = 1;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(int count, char **words) {
    pthread_t thread;
    char text[8];
    CHECK(count == 2 && pipe(ends) == 0);
    pthread_create(&thread, NULL, produce, NULL);
    if (strcmp(words[1], "eintr") == 0) {
        CHECK(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1) == 1);
    } else if (strcmp(words[1], "short") == 0) {
        CHECK(read(ends[0], text, sizeof text) == sizeof text);
    } else {
        pthread_mutex_lock(&lock);
        if (!is_ready)
            pthread_cond_wait(&changed, &lock);
        CHECK(is_ready);
        pthread_mutex_unlock(&lock);
    }
    pthread_join(thread, NULL);
}
