// Code that is written, run and rewritten takes effect, with or without mprotect in between.
#include "check.h"

// Writes `mov eax, value; ret`.
static void emit(char *code, int value) {
    code[0] = 0xb8;
    memcpy(code + 1, &value, 4);
    code[5] = 0xc3;
}

static NOINLINE int run(char *code) { return ((int (*)(void))code)(); }

int main(void) {
    char *code = map_pages(1, PROT_NONE);
    for (int i = 0; i < 20; i++) {
        protect(code, PROT_READ | PROT_WRITE);
        emit(code, i);
        protect(code, PROT_READ | PROT_EXEC);
        CHECK(run(code) == i);
    }
    puts("rewritten between protections");
    CHECK(munmap(code, PAGE) == 0);
    code = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
    for (int i = 100; i < 120; i++) {
        emit(code, i);
        CHECK(run(code) == i);
    }
    puts("rewritten in place");
}
