// Writes to /proc/self/mem change data and code, whatever their protection.
#include "check.h"
#include <sys/uio.h>

int main(void) {
    int memory = open("/proc/self/mem", O_RDWR);
    static volatile char text[8];
    struct iovec halves[] = {{"abc", 3}, {"def", 3}};
    CHECK(lseek(memory, (off_t)text, SEEK_SET) == (off_t)text && writev(memory, halves, 2) == 6);
    put(dup(memory), "g");
    puts((char *)text);
    CHECK_FAILS(pwrite(memory, "x", 1, 0), EIO);
    CHECK_FAILS(syscall(SYS_pwrite64, memory, 8, 1, text), EFAULT);

    char *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), copy[8] = "";
    shared[0] = 'a';
    CHECK(pwrite(memory, "b", 1, (off_t)shared + 1) == 1 && same(shared, "ab"));
    CHECK(pread(memory, copy, 4, (off_t)shared) == 4 && same(copy, "ab"));

    // A kernel may be built not to override protections.
    char *code = map_pages(3, PROT_NONE);
    if (pwrite(memory, "\xb8\1\0\0\0\xc3", 6, (off_t)code) < 0) return puts("not forced") < 0;
    protect(code, PROT_READ | PROT_EXEC);
    for (char value = 2; value < 6; value++) {
        printf("%d\n", ((int (*)(void))code)());
        CHECK(pwrite(memory, &value, 1, (off_t)code + 1) == 1);
    }
    CHECK(munmap(code + 2 * PAGE, PAGE) == 0);
    CHECK(pwrite(memory, "wxyz", 4, (off_t)code + 2 * PAGE - 2) == 2);
    protect(code + PAGE, PROT_READ);
    printf("%.2s\n", code + 2 * PAGE - 2);
}
