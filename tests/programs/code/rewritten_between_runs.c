// Code that is written, run and rewritten takes effect, with or without mprotect in between.
#include "emit.h"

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
    code = map_pages(1, ALL_ACCESS);
    for (int i = 100; i < 120; i++) {
        emit(code, i);
        CHECK(run(code) == i);
    }
    puts("rewritten in place");
}
