// Code is written through one mapping and run through another, by this process and by a child.
#include "emit.h"

int main(void) {
    int file = memfd_create("code", 0);
    CHECK(ftruncate(file, PAGE) == 0);
    char *written = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    char *executed = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    for (int i = 0; i < 200; i++) {
        emit(written + i % 3, i);
        for (int again = 0; again < 20; again++) CHECK(run(executed + i % 3) == i);
    }
    // It stores its argument over its own next constant.
    static const char body[] = "\x89\x77\x04\xb8\x00\x00\x00\x00\xc3";
    memcpy(written, body, sizeof body);
    for (int i = 0; i < 50; i++) CHECK(((int (*)(char *, int))executed)(written, i) == i);

    // The target of a backward jump comes to read the carry flag, which it used to overwrite.
    memcpy(written, "\x31\xc0\xc3", 3);               // xor eax, eax; ret
    memcpy(written + 64, "\x31\xc0\xf9\xeb\xbb", 5);  // xor eax, eax; stc; jmp there
    for (int i = 0; i < 50; i++) CHECK(run(executed + 64) == 0);
    memcpy(written, "\x0f\x92\xc0\xc3", 4);  // setc al; ret
    CHECK(run(executed + 64) == 1);

    emit(written + 3, 1);
    pid_t child = fork();
    if (child == 0) {
        usleep(2000);
        *(volatile int *)(written + 4) = 2;
        _exit(0);
    }
    while (run(executed + 3) == 1) continue;
    CHECK(status_of(child) == 0);

    char fresh[EMITTED];
    emit(fresh, 3);
    CHECK(pwrite(file, fresh, EMITTED, 3) == EMITTED);
    printf("%d\n", run(executed + 3));
}
