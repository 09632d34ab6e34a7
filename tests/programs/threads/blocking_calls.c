// A thread blocked in a read or a long write lets the thread that will unblock it run.
#include "check.h"

enum { SIZE = 4 << 20 };
static int there[2], back[2];
static char sent[SIZE], received[SIZE];

static void *answer(UNUSED void *unused) {
    for (int i = 0; i < 200; i++) put(back[1], get(there[0]));
    CHECK(write(back[1], sent, SIZE) == SIZE);
    return NULL;
}

int main(void) {
    for (int i = 0; i < SIZE; i++) sent[i] = i % 251;
    CHECK(pipe(there) == 0 && pipe(back) == 0);
    pthread_t thread = start_thread(answer, NULL);
    for (int i = 0; i < 200; i++) {
        char byte;
        put(there[1], "x");
        CHECK(read(back[0], &byte, 1) == 1 && byte == 'x');
    }
    for (ssize_t total = 0, length; total < SIZE; total += length)
        CHECK((length = read(back[0], received + total, SIZE - total)) > 0);
    join_thread(thread);
    CHECK(memcmp(sent, received, SIZE) == 0);
    printf("received %lx\n", hash(received, SIZE));
}
