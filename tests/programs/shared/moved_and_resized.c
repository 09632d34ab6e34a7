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
