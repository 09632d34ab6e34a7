// A mapped file is written, grown and truncated, and each kind of mapping shows what the kernel has.
#include "share.h"

#include <setjmp.h>

static sigjmp_buf recovery;
static char *volatile faulted;

HANDLER(on_fault) {
    faulted = info->si_addr;
    siglongjmp(recovery, number);
}

// The byte there, or the negated signal.
static NOINLINE int peek(volatile char *address) {
    int number = sigsetjmp(recovery, 1);
    if (number) CHECK(faulted == address);
    return number ? -number : *address;
}

static NOINLINE int poke(volatile char *address) {
    int number = sigsetjmp(recovery, 1);
    if (!number) *address = 'p';
    return -number;
}

int main(void) {
    handle(SIGBUS, on_fault, 0);
    handle(SIGSEGV, on_fault, 0);
    write_file("file", "a", 0600);
    int file = open("file", O_RDWR), read_only = open("file", O_RDONLY);
    char *views[] = {share(2 * PAGE, file), mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, read_only, 0),
                     mmap(NULL, 2 * PAGE, READ_WRITE, MAP_PRIVATE, file, 0),
                     mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, read_only, 0)};
    for (int round = 0; round < 30; round++) {
        char letter = 'b' + round % 20;
        for (int i = 0; i < LENGTH(views); i++) CHECK(peek(views[i] + PAGE) == -SIGBUS);
        CHECK(poke(views[0] + PAGE) == -SIGBUS && poke(views[1]) == -SIGSEGV);
        CHECK(pwrite(file, &letter, 1, 0) == 1 && pwrite(file, &letter, 1, PAGE) == 1);
        for (int i = 0; i < LENGTH(views); i++)
            CHECK(peek(views[i]) == letter && peek(views[i] + PAGE) == letter);
        CHECK(poke(views[0] + PAGE) == 0 && peek(views[3] + PAGE) == 'p');
        CHECK(ftruncate(file, 0) == 0 && peek(views[0]) == -SIGBUS && ftruncate(file, 1) == 0);
        CHECK(peek(views[1]) == 0);
    }
    CHECK(poke(views[2]) == 0 && peek(views[2]) == 'p' && peek(views[0]) == 0);
    CHECK(madvise(views[2], PAGE, MADV_DONTNEED) == 0 && peek(views[2]) == 0);
    CHECK_FAILS(mprotect(views[1], PAGE, READ_WRITE), EACCES);
    protect(views[0], PROT_NONE);
    CHECK(peek(views[0]) == -SIGSEGV);
    puts("every view followed the file");
}
