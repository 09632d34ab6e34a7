// Code changes its own next instruction, and counts in its own page.
#include "emit.h"

int main(void) {
    static const char body[] = "\xff\x05\x01\x00\x00\x00"  // inc dword [rip + 1], the constant below
                               "\xb8\x00\x00\x00\x00"      // mov eax, 0
                               "\xc3";
    static const char loop[] = "\xb9\xa0\x86\x01\x00"      // mov ecx, 100000
                               "\x31\xc0"                  // xor eax, eax
                               "\x89\x0d\x01\x00\x00\x00"  // mov [rip + 1], ecx
                               "\x05\x00\x00\x00\x00"      // add eax, 0
                               "\xe2\xf3"                  // loop to the store
                               "\xc3";
    char *code = map_pages(2, ALL_ACCESS);
    // Each place makes another of its instructions lie in two pages.
    for (long start = PAGE - 14; start <= PAGE; start++) {
        memcpy(code + start, body, sizeof body);
        for (int i = 1; i < 300; i++) CHECK(run(code + start) == i);
    }
    memcpy(code, loop, sizeof loop);
    CHECK((unsigned)run(code) == (unsigned)(100000UL * 100001 / 2));
    puts("each store took effect at once");
}
