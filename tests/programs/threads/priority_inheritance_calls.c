// The raw priority-inheritance calls fail, hand over and requeue as the kernel's do.
#include "check.h"
#include <linux/futex.h>

typedef volatile unsigned Word;
static Word lock, other, condition;

static long futex(Word *word, int operation, int value, const void *timeout, Word *second) {
    return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, timeout, second, 0);
}
#define ON(word, operation) futex(word, FUTEX_##operation##_PI, 0, NULL, NULL)

static bool is_mine(Word *word) { return (*word & FUTEX_TID_MASK) == (unsigned)gettid(); }

// Of two threads that each want the other's lock, exactly one is told.
static int deadlocks;
static void cross(Word *held, Word *wanted) {
    if (ON(wanted, LOCK) == 0) {
        CHECK(ON(wanted, UNLOCK) == 0);
    } else {
        CHECK(errno == EDEADLK);
        deadlocks++;
    }
    CHECK(ON(held, UNLOCK) == 0);
}

static void *cross_back(UNUSED void *unused) {
    CHECK(ON(&other, LOCK) == 0);
    cross(&other, &lock);
    return NULL;
}

static void *be_requeued(UNUSED void *unused) {
    CHECK(futex(&condition, FUTEX_WAIT_REQUEUE_PI, 0, NULL, &lock) == 0 && is_mine(&lock));
    CHECK(ON(&lock, UNLOCK) == 0);
    return NULL;
}

static void requeue_three(bool holds_lock) {
    pthread_t waiters[3];
    for (int i = 0; i < 3; i++) waiters[i] = start_thread(be_requeued, NULL);
    if (holds_lock) CHECK(ON(&lock, LOCK) == 0);
    for (long moved, left = 3; left > 0; left -= moved) {
        usleep(1000);
        moved = futex(&condition, FUTEX_CMP_REQUEUE_PI, 1, (void *)1, &lock);
        CHECK(moved >= 0 && moved <= 2);
    }
    if (holds_lock) CHECK(lock & FUTEX_WAITERS && ON(&lock, UNLOCK) == 0);
    for (int i = 0; i < 3; i++) join_thread(waiters[i]);
    CHECK(lock == 0);
}

int main(void) {
    struct timespec past = {1, 0}, invalid = {0, 1000000000};
    CHECK_FAILS(ON(&lock, UNLOCK), EPERM);
    CHECK_FAILS(ON((Word *)8, LOCK), EFAULT);
    CHECK_FAILS(ON((Word *)map_pages(1, PROT_READ), TRYLOCK), EFAULT);
    CHECK_FAILS(ON((Word *)(map_pages(1, PROT_READ | PROT_WRITE) + 1), LOCK), EINVAL);
    CHECK_FAILS(futex(&lock, FUTEX_LOCK_PI, 0, &invalid, NULL), EINVAL);
    lock = FUTEX_TID_MASK;
    CHECK_FAILS(ON(&lock, LOCK), ESRCH);
    lock = FUTEX_OWNER_DIED | FUTEX_WAITERS;
    CHECK(ON(&lock, TRYLOCK) == 0 && lock == (FUTEX_OWNER_DIED | (unsigned)gettid()));
    CHECK_FAILS(ON(&lock, LOCK), EDEADLK);

    pthread_t thread = start_thread(cross_back, NULL);
    while (!(lock & FUTEX_WAITERS)) usleep(100);
    usleep(20000);
    cross(&lock, &other);
    join_thread(thread);
    CHECK(deadlocks == 1);

    CHECK_FAILS(futex(&lock, FUTEX_WAIT_REQUEUE_PI, 0, NULL, &lock), EINVAL);
    CHECK_FAILS(futex(&condition, FUTEX_WAIT_REQUEUE_PI, 1, NULL, &lock), EAGAIN);
    CHECK_FAILS(futex(&condition, FUTEX_WAIT_REQUEUE_PI, 0, &past, &lock), ETIMEDOUT);
    CHECK_FAILS(futex(&condition, FUTEX_CMP_REQUEUE_PI, 2, NULL, &lock), EINVAL);
    requeue_three(true);
    requeue_three(false);
    puts("every lock was handed over");
}
