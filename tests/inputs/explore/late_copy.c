// One thread copies a message while another may have freed it. No instruction of the program's own
// touches the freed block.
#include "check.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *message, copy[64];
static volatile size_t length = sizeof copy;

static void *discard(void *unused) {
    pthread_mutex_lock(&lock);
    free(message);
    message = NULL;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void) {
    pthread_t thread;
    message = calloc(1, sizeof copy);
    pthread_create(&thread, NULL, discard, NULL);
    pthread_mutex_lock(&lock);
    char *seen = message;
    pthread_mutex_unlock(&lock);
    if (seen)
        memcpy(copy, seen, length);
    pthread_join(thread, NULL);
    return copy[0];
}
