// The process lives on after its first thread, which can be joined.
#include "check.h"

static void *outlive(void *first) {
    CHECK(join_thread((pthread_t)first) == (void *)5);
    puts("joined the first thread");
    return NULL;
}

int main(void) {
    start_thread(outlive, (void *)pthread_self());
    pthread_exit((void *)5);
}
