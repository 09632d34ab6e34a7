// A thread that reads the time under a lock, over and over, lets another thread take that lock.
#include "check.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile bool started, done;
static long work;

static void *poll_the_time(UNUSED void *unused) {
    for (struct timespec now; !done; started = true) {
        pthread_mutex_lock(&lock);
        clock_gettime(CLOCK_MONOTONIC, &now);
        pthread_mutex_unlock(&lock);
        for (volatile long i = 0; i < work; i++) continue;
    }
    return NULL;
}

int main(void) {
    for (work = 0; work <= 300; work += 20) {
        started = done = false;
        pthread_t poller = start_thread(poll_the_time, NULL);
        while (!started) usleep(100);
        for (int i = 0; i < 5; i++) {
            usleep(100);
            pthread_mutex_lock(&lock);
            pthread_mutex_unlock(&lock);
        }
        done = true;
        join_thread(poller);
        printf("got it, with %ld steps outside\n", work);
    }
}
