// Locked pages can't be discarded, and keep their data. Those before them in the range are gone.
// link: static
#include "check.h"

int main(void) {
    char *pages = memset(map_pages(2, PROT_READ | PROT_WRITE), 1, 2 * PAGE);
    CHECK(mlock(pages + PAGE, PAGE) == 0);
    CHECK_FAILS(madvise(pages, 2 * PAGE, MADV_DONTNEED), EINVAL);
    printf("%d %d\n", pages[0], pages[PAGE]);

    CHECK_FAILS(mlockall(0), EINVAL);
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    char *later = map_pages(1, PROT_READ | PROT_WRITE);
    pages[0] = later[0] = 2;
    CHECK_FAILS(madvise(pages, PAGE, MADV_DONTNEED), EINVAL);
    CHECK_FAILS(madvise(later, PAGE, MADV_DONTNEED), EINVAL);
    CHECK_FAILS(madvise(later, PAGE, MADV_FREE), EINVAL);
    printf("%d %d\n", pages[0], later[0]);
    CHECK(munlockall() == 0 && madvise(later, PAGE, MADV_DONTNEED) == 0);
    printf("%d\n", later[0]);
}
