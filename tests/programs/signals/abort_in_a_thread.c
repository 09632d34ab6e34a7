// abort runs its handler and then kills every thread.
// status: 134
// link: pie static
#include "check.h"

HANDLER(last_words) { put(2, "aborting\n"); }

static void *give_up(UNUSED void *index) { abort(); }

int main(void) {
    handle(SIGABRT, last_words, 0);
    run_threads(1, give_up);
}
