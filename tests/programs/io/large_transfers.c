// One read may bring in many megabytes, and one write may put out more than a pipe holds.
// varies
#include "check.h"

enum { SIZE = 24 << 20 };

int main(void) {
    char *bytes = malloc(SIZE);
    CHECK(read(open("/dev/urandom", O_RDONLY), bytes, SIZE) == SIZE);
    printf("%lx\n", hash(bytes, SIZE));
    CHECK(write(1, bytes, 300000) == 300000);
}
