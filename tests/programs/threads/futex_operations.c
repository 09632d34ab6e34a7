// Raw futex calls time out, compare, wake by bit, requeue and operate as the kernel's do.
#include "check.h"
#include <linux/futex.h>

static int first, second;

static long futex(int *word, int operation, int value, const void *timeout, int *other, int last) {
    return syscall(SYS_futex, word, operation, value, timeout, other, last);
}

static void *wait_on_bit_two(UNUSED void *unused) {
    CHECK(futex(&first, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, 2) == 0);
    return NULL;
}

int main(void) {
    struct timespec soon = {0, 2000000}, past = {1, 0};
    CHECK_FAILS(futex(&first, FUTEX_WAIT, 1, NULL, NULL, 0), EAGAIN);
    CHECK_FAILS(futex(&first, FUTEX_WAIT, 0, &soon, NULL, 0), ETIMEDOUT);
    CHECK_FAILS(futex(&first, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &past, NULL, -1),
                ETIMEDOUT);
    CHECK_FAILS(futex((int *)8, FUTEX_WAIT, 0, NULL, NULL, 0), EFAULT);
    CHECK(futex(&first, FUTEX_WAKE, 1, NULL, NULL, 0) == 0);

    pthread_t waiter = start_thread(wait_on_bit_two, NULL);
    while (futex(&first, FUTEX_CMP_REQUEUE_PRIVATE, 0, (void *)1, &second, 0) != 1) usleep(100);
    CHECK(futex(&first, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0) == 0);
    CHECK(futex(&second, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, NULL, 1) == 0);
    CHECK(futex(&first, FUTEX_WAKE_OP_PRIVATE, 1, (void *)1, &second,
                FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0)) == 1);
    join_thread(waiter);
    CHECK(second == 5);
    printf("second is %d\n", second);
}
