// Coroutines on stacks of their own take turns through swapcontext.
// link: pie static
#include "check.h"
#include <ucontext.h>

static ucontext_t scheduler, coroutines[3];
static long trail;
static int finished;

static void count(int me) {
    for (int i = 0; i < 500; i++) {
        trail = (trail * 7 + me * i) % 1000003;
        CHECK(swapcontext(&coroutines[me], &scheduler) == 0);
    }
    finished++;
}

static NOINLINE void create(int index) {
    ucontext_t *coroutine = &coroutines[index];
    getcontext(coroutine);
    coroutine->uc_stack = (stack_t){map_pages(16, PROT_READ | PROT_WRITE), 0, 16 * PAGE};
    coroutine->uc_link = &scheduler;
    makecontext(coroutine, (void (*)(void))count, 1, index);
}

static NOINLINE void resume(int index) { CHECK(swapcontext(&scheduler, &coroutines[index]) == 0); }

int main(void) {
    for (int i = 0; i < LENGTH(coroutines); i++) create(i);
    for (int turn = 0; finished < LENGTH(coroutines); turn++) resume(turn % LENGTH(coroutines));
    printf("trail %ld\n", trail);
}
