// Loses an update if a thread is preempted inside `add`, and only then.
#include "check.h"
#include <stdatomic.h>

static atomic_int total, visits;

__attribute__((noipa)) static void set(int value) {
    total = value;
}

__attribute__((noipa)) void add(void) {
    set(total + 1);
}

__attribute__((noipa)) void visit(void) {
    visits++;
    visits++;
}

static void *work(void *unused) {
    visit();
    add();
    return unused;
}

int main(void) {
    pthread_t first, second;
    pthread_create(&first, NULL, work, NULL);
    pthread_create(&second, NULL, work, NULL);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    CHECK(total == 2);
}
