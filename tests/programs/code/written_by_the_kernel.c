// Code that has run is replaced by read, by a blocked read in another thread, and by madvise.
#include "emit.h"

#include <linux/futex.h>

static int ends[2];
static char *code;

static void send_function(int value) {
    char function[EMITTED];
    emit(function, value);
    CHECK(write(ends[1], function, EMITTED) == EMITTED);
}

static void *receive(UNUSED void *argument) {
    CHECK(read(ends[0], code, EMITTED) == EMITTED);
    return NULL;
}

int main(void) {
    CHECK(pipe(ends) == 0);
    code = map_pages(2, ALL_ACCESS);
    for (int i = 0; i < 40; i++) {
        send_function(i);
        receive(NULL);
        for (int again = 0; again < 30000; again++) CHECK(run(code) == i);
    }
    pthread_t reader = start_thread(receive, NULL);
    for (int again = 0; again < 300000; again++) CHECK(run(code) == 39);
    send_function(40);
    join_thread(reader);
    CHECK(run(code) == 40);

    CHECK(sigprocmask(SIG_BLOCK, NULL, (sigset_t *)(code + 64)) == 0 && run(code) == 40);
    CHECK_FAILS(syscall(SYS_futex, code + 64, FUTEX_WAIT, 1, NULL), EAGAIN);
    CHECK(run(code) == 40);
    code = mremap(code, 2 * PAGE, 64 * PAGE, MREMAP_MAYMOVE);
    CHECK(code != MAP_FAILED && run(code) == 40);

    emit(code, 1);
    int file = open("code", O_RDWR | O_CREAT, 0700);
    CHECK(write(file, code, PAGE) == PAGE);
    code = mmap(NULL, PAGE, ALL_ACCESS, MAP_PRIVATE, file, 0);
    emit(code, 2);
    CHECK(run(code) == 2 && madvise(code, PAGE, MADV_DONTNEED) == 0);
    printf("%d\n", run(code));
}
