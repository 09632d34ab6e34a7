// Shared memory stays shared when it is moved, grown, shrunk, doubled, split or emptied.
#include "share.h"

static char *memory;

static void mark(UNUSED int index) { memory[0]++; }

static void expect_shared(char *at) {
    char before = (memory = at)[0];
    run_processes(1, mark);
    CHECK(at[0] == before + 1);
}

int main(void) {
    int file = sized(memfd_create("shared", 0), 64 * PAGE);
    char *first = strcpy(share(4 * PAGE, file), "a first page");
    CHECK(pwrite(file, "late", 5, 40 * PAGE) == 5);
    first = mremap(first, 4 * PAGE, 64 * PAGE, MREMAP_MAYMOVE);
    CHECK(first != MAP_FAILED && same(first + 40 * PAGE, "late"));
    expect_shared(first);
    expect_shared(first + 50 * PAGE);

    char *second = mremap(first, 0, 2 * PAGE, MREMAP_MAYMOVE);
    strcpy(second + PAGE, "twice");
    CHECK(same(first + PAGE, "twice") && mremap(first, 64 * PAGE, 8 * PAGE, 0) == first);
    CHECK(munmap(first + 2 * PAGE, PAGE) == 0 && mremap(first, PAGE, 2 * PAGE, 0) == MAP_FAILED);
    expect_shared(first);
    expect_shared(first + 3 * PAGE);

    CHECK(mremap(first + 1, PAGE, PAGE, 0) == MAP_FAILED && errno == EINVAL);
    char *last = mmap(first + 7 * PAGE, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    *last = 1;
    CHECK_FAILS(madvise(first, 8 * PAGE, MADV_DONTNEED), ENOMEM);
    CHECK(*last == 0);

    // A small part of a large file takes the place of a shared page.
    int library = open("/usr/lib/x86_64-linux-gnu/libc.so.6", O_RDONLY);
    char *window = mmap(first + 5 * PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, library, 0);
    printf("%.3s\n", window + 1);
    protect(window, PROT_NONE);
    CHECK(madvise(window, PAGE, MADV_DONTNEED) == 0);
    protect(window, PROT_READ);
    printf("%.3s\n", window + 1);

    char *target = map_pages(2, READ_WRITE);
    CHECK(mremap(second, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
    expect_shared(target);
    puts(first);
    CHECK(madvise(first, PAGE, MADV_DONTNEED) == 0 && first[0] != 0);
    CHECK(madvise(first, PAGE, MADV_REMOVE) == 0 && first[0] == 0 && target[0] == 0);
    CHECK(madvise(target, 2 * PAGE, MADV_DONTFORK) == 0);
    pid_t child = fork();
    if (child == 0) _exit(target[PAGE]);
    printf("%d %s\n", status_of(child), target + PAGE);
}
