// Waits for a flag that is cleared too late, counting its tries, so that no state ever recurs.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_int is_done;
static atomic_long tries;

static void *finish(void *unused) {
    is_done = 1;
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, finish, NULL);
    is_done = 0;
    while (!is_done) {
        tries++;
        sched_yield();
    }
    pthread_join(thread, NULL);
}
