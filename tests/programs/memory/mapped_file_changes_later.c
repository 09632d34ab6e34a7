// Each mapping replays the file as it was then, though it is rewritten in place and deleted.
#include "check.h"

static char *map(int flags) {
    char *file = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags, open("file", O_RDWR), 0);
    CHECK(file != MAP_FAILED);
    return file;
}

int main(void) {
    const char *versions[] = {"one", "two", "six"};
    for (int i = 0; i < LENGTH(versions); i++) {
        write_file("file", versions[i], 0600);
        char *file = map(MAP_PRIVATE);
        CHECK(same(file, versions[i]));
        file[0] = '-';
        puts(file);
        CHECK(madvise(file, PAGE, MADV_DONTNEED) == 0 && same(file, versions[i]));
        CHECK(munmap(file, PAGE) == 0);
    }
    char *shared = strcpy(map(MAP_SHARED), "ten");
    CHECK(msync(shared, PAGE, MS_SYNC) == 0);
    CHECK(same(get(open("file", O_RDONLY)), "ten") && unlink("file") == 0);
    puts(shared);
}
