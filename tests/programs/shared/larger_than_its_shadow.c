// A mapping is read that is larger than what the recorder keeps of it.
#include "share.h"

int main(void) {
    const long size = 700L << 20, stride = 64 << 10;
    int file = sized(open("sparse", O_RDWR | O_CREAT, 0600), size);
    volatile char *memory = share(size, file);
    CHECK(madvise((char *)memory, size, MADV_RANDOM) == 0 && pwrite(file, "\3", 1, 0) == 1);
    memory[stride] = 4;
    long sum = 0;
    for (long at = 0; at < size; at += stride) sum += memory[at] + memory[0] + memory[stride];
    printf("%ld\n", sum);
}
