// Output is whatever reaches the original streams, by any descriptor or name, and nothing else.
#include "check.h"
#include <sys/uio.h>

int main(void) {
    struct iovec parts[] = {{"gath", 4}, {NULL, 0}, {"ered\n", 5}};
    CHECK(writev(1, parts, LENGTH(parts)) == 9);
    CHECK(write(1, "\0\377\n", 3) == 3);
    int out = dup(1), error = fcntl(2, F_DUPFD_CLOEXEC, 50);
    put(out, "through dup\n");
    put(error, "through F_DUPFD\n");
    put(open("/dev/stdout", O_WRONLY), "through /dev/stdout\n");
    put(open("/dev/stderr", O_WRONLY), "through /dev/stderr\n");
    put(open("/proc/self/fd/1", O_WRONLY), "through /proc\n");

    CHECK(close(1) == 0 && open("file", O_WRONLY | O_CREAT, 0600) == 1);
    put(1, "only in the file\n");
    CHECK(dup2(error, 1) == 1 && dup2(out, 2) == 2);
    put(1, "standard error as 1\n");
    put(2, "standard output as 2\n");
}
