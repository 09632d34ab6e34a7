// futex_waitv and its kin block one thread and let the others run, where the kernel has them.
#include "check.h"
#include <linux/futex.h>

enum { WAITV = 449, WAKE = 454, WAIT = 455, REQUEUE = 456, FLAGS = FUTEX_32 | FUTEX_PRIVATE_FLAG };
static int words[2];
static volatile bool returned;
static struct futex_waitv both[2];

static void *wait_for_either(UNUSED void *unused) {
    CHECK(syscall(WAITV, both, 2, 0, NULL, 0) == 1);
    returned = true;
    CHECK(syscall(WAIT, &words[0], 0L, 1L, FLAGS, NULL, 0) == 0);
    return NULL;
}

int main(void) {
    for (int i = 0; i < 2; i++) both[i] = (struct futex_waitv){0, (uintptr_t)&words[i], FLAGS, 0};
    // The output of a kernel without them must be the same when recorded, too.
    if (syscall(WAKE, &words[0], 1L, 1, FLAGS) != 0) return printf("error %d\n", errno) < 0;
    CHECK_FAILS(syscall(WAITV, both, 2, 0, &(struct timespec){1, 0}, CLOCK_REALTIME), ETIMEDOUT);
    CHECK_FAILS(syscall(WAITV, both, 129, 0, NULL, 0), EINVAL);
    CHECK_FAILS(syscall(WAITV, 8, 2, 0, NULL, 0), EFAULT);
    CHECK_FAILS(syscall(WAIT, &words[0], 1L, 1L, FLAGS, NULL, 0), EAGAIN);

    pthread_t waiter = start_thread(wait_for_either, NULL);
    while (syscall(WAKE, &words[1], 1L, 1, FLAGS) != 1) usleep(100);
    // Until it has left the first call, it is still queued on the other word.
    while (!returned) usleep(100);
    while (syscall(REQUEUE, both, 0, 0, 1) != 1) usleep(100);
    CHECK(syscall(WAKE, &words[1], 1L, 1, FLAGS) == 1);
    join_thread(waiter);
    puts("woken twice");
}
