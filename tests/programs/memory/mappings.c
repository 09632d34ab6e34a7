// mmap, mremap, madvise and munmap keep, move and clear the right bytes.
// link: pie static
#include "check.h"

int main(void) {
    int both = PROT_READ | PROT_WRITE, anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    char *pages = memset(map_pages(4, both), 'a', 4 * PAGE);
    CHECK(madvise(pages, PAGE, MADV_DONTNEED) == 0 && pages[0] == 0 && pages[PAGE] == 'a');
    CHECK(mmap(pages + 2 * PAGE, PAGE, both, anonymous | MAP_FIXED, -1, 0) == pages + 2 * PAGE);
    CHECK(pages[2 * PAGE] == 0 && pages[3 * PAGE] == 'a');
    CHECK_FAILS((long)mmap(pages, PAGE, both, anonymous | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    CHECK_FAILS((long)mremap(pages, 2 * PAGE, 3 * PAGE, 0), ENOMEM);

    char *moved = mremap(pages, 2 * PAGE, 1000 * PAGE, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && moved[PAGE] == 'a' && moved[999 * PAGE] == 0);
    CHECK_FAILS(mprotect(pages, PAGE, both), ENOMEM);
    CHECK(mremap(moved, 1000 * PAGE, 2 * PAGE, 0) == moved);
    CHECK(mremap(moved, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == pages);
    printf("%lx\n", hash(pages, 4 * PAGE));
    CHECK_FAILS(munmap(pages + 1, PAGE), EINVAL);
    CHECK(munmap(pages, 4 * PAGE) == 0);

    char *reserved = map_pages(1 << 24, PROT_NONE);
    protect(reserved + (PAGE << 23), both);
    puts(strcpy(reserved + (PAGE << 23), "in the middle of 64 GiB"));
    char *low = mmap(NULL, PAGE, both, anonymous | MAP_32BIT, -1, 0);
    CHECK((uintptr_t)low < 1UL << 31);
    puts(strcpy(low, "below 2 GiB"));
}
