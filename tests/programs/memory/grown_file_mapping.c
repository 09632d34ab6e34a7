// A private mapping of a file grows, past the file's end too, and moves with what it has gained.
#include "check.h"

static void show(const char *pages, long count) { printf("%lx\n", hash(pages, count * PAGE)); }

int main(UNUSED int count, char **args) {
    int self = open(args[0], O_RDONLY);
    long beyond = lseek(self, 0, SEEK_END) / PAGE + 3;
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, self, 0);
    pages[PAGE] = 1;
    CHECK((pages = mremap(pages, 2 * PAGE, 3 * PAGE, MREMAP_MAYMOVE)) != MAP_FAILED);
    memset(pages + 2 * PAGE, 0, PAGE);
    show(pages, 3);
    char *room = map_pages(beyond, PROT_NONE);
    CHECK(mremap(pages, 3 * PAGE, beyond * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, room) == room);
    show(room, 4);
    CHECK(madvise(room, 3 * PAGE, MADV_DONTNEED) == 0);
    show(room, 4);
}
