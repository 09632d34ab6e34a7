// Overflowing the first thread's stack or another's is caught on the alternate stack.
// link: pie static
#include "check.h"
#include <setjmp.h>

static sigjmp_buf recovery;
static volatile long depth;

HANDLER(recover) { siglongjmp(recovery, 1); }

static NOINLINE void descend(volatile char *above) {
    volatile char frame[256] = {*above};
    if (++depth > 0) descend(frame);
}

static void *overflow(UNUSED void *index) {
    use_alternate_stack();
    depth = 0;
    if (!sigsetjmp(recovery, 1)) descend(&(char){0});
    CHECK(depth > 4000);
    puts("recovered");
    return NULL;
}

int main(void) {
    handle(SIGSEGV, recover, SA_ONSTACK);
    overflow(NULL);
    overflow(NULL);
    run_threads(1, overflow);
}
