// A read with room for gigabytes blocks without keeping the writer from running.
#include "check.h"

#define ROOM (3L << 30)
static int ends[2];

static void *write_slowly(UNUSED void *unused) {
    for (int i = 0; i < 20; i++) usleep(1000), put(ends[1], "0123456789");
    CHECK(close(ends[1]) == 0);
    return NULL;
}

int main(void) {
    char *buffer = mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(buffer != MAP_FAILED && pipe(ends) == 0);
    pthread_t writer = start_thread(write_slowly, NULL);
    long length = 0;
    for (long got; (got = read(ends[0], buffer + length, ROOM - length)) != 0; length += got) CHECK(got > 0);
    join_thread(writer);
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 256 << 10);
    printf("%ld bytes: %lx\n", length, hash(buffer, length + 1));
}
