// O_DIRECT reads keep their alignment among threads, and replay what they store past a file's end.
// varies
#include "check.h"

static void read_the_end(int fd, char *buffer) {
    memset(buffer, '?', 3 * PAGE);
    CHECK(pread(fd, buffer, 3 * PAGE, 0) == PAGE + 100 && buffer[PAGE + 99] == 'x');
    printf("%lx\n", hash(buffer, 3 * PAGE));
}

static void *read_in_a_thread(void *buffer) {
    int fd = open("file", O_RDONLY | O_DIRECT);
    read_the_end(fd, buffer);
    return (void *)pread(fd, (char *)buffer + 1, PAGE, 0);
}

int main(void) {
    char *buffer = map_pages(3, PROT_READ | PROT_WRITE);
    int fd = open("file", O_RDWR | O_CREAT, 0600);
    CHECK(write(fd, memset(buffer, 'x', PAGE + 100), PAGE + 100) == PAGE + 100 && fsync(fd) == 0);
    CHECK(fcntl(fd, F_SETFL, O_DIRECT) == 0);
    read_the_end(fd, buffer);
    read_the_end(dup(open("file", O_RDONLY | O_DIRECT)), buffer);
    // Whether a misaligned buffer is an error depends on the file system, but not on threads.
    ssize_t misaligned = pread(fd, buffer + 1, PAGE, 0);
    CHECK((ssize_t)join_thread(start_thread(read_in_a_thread, buffer)) == misaligned);
}
