// Each thread keeps its own variables, errno and id across switches, and its destructors run.
// link: pie non-pie static static-pie
#include "check.h"

static __thread volatile long mine = 7;
static pthread_key_t key;
static long destroyed;

static void destroy(void *value) { __sync_fetch_and_add(&destroyed, (long)value); }

static void *work(void *index) {
    CHECK(mine == 7 && gettid() != getpid());
    pthread_setspecific(key, (char *)index + 1);
    mine = errno = (long)index;
    for (int i = 0; i < 20; i++) {
        usleep(100);
        CHECK(mine == (long)index && errno == mine);
    }
    return NULL;
}

int main(void) {
    pthread_key_create(&key, destroy);
    run_threads(4, work);
    CHECK(mine == 7 && destroyed == 10);
    printf("destroyed %ld\n", destroyed);
}
