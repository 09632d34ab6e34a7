// What sendfile and splice put on standard output is replayed, in its place.
#include "check.h"
#include <sys/sendfile.h>

int main(void) {
    write_file("file", "first\nsecond\nthird\n", 0600);
    int file = open("file", O_RDONLY), channel[2];
    off_t offset = 6;
    puts("before");
    CHECK(sendfile(1, file, NULL, 6) == 6);
    CHECK(sendfile(1, file, &offset, 7) == 7 && offset == 13);
    puts("between");
    CHECK(splice(file, &offset, 1, NULL, 100, 0) == 6 && offset == 19);
    CHECK(pipe(channel) == 0);
    put(channel[1], "from a pipe\n");
    CHECK(splice(channel[0], NULL, 1, NULL, 100, 0) == 12);
    puts("after");
}
