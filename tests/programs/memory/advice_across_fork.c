// A child lacks DONTFORK memory, and finds WIPEONFORK memory zero.
#include "check.h"

int main(void) {
    char *pages = memset(map_pages(2, PROT_READ | PROT_WRITE), 1, 2 * PAGE);
    CHECK(madvise(pages, PAGE, MADV_WIPEONFORK) == 0);
    CHECK(madvise(pages + PAGE, PAGE, MADV_DONTFORK) == 0);
    pid_t child = fork();
    if (child == 0) {
        printf("the child sees %d\n", pages[0]);
        _exit(pages[PAGE]);
    }
    CHECK(status_of(child) == 128 + SIGSEGV);
    printf("the parent sees %d and %d\n", pages[0], pages[PAGE]);
}
