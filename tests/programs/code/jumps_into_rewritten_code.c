// Hot direct jumps, calls and returns between pages follow a rewrite of their target.
#include "emit.h"

static void transfer(char *code, char opcode, char *target) {
    int32_t distance = target - (code + 5);
    code[0] = opcode;
    memcpy(code + 1, &distance, 4);
    code[5] = 0xc3;
}

int main(void) {
    char *low = map_pages(3, ALL_ACCESS), *target = low + PAGE, *high = low + 2 * PAGE;
    char *callers[] = {low, low + 16, high, high + 16};
    for (int i = 0; i < LENGTH(callers); i++) transfer(callers[i], i % 2 ? 0xe8 : 0xe9, target);
    for (int round = 0; round < 60; round++) {
        bool flips = round >= 30;
        if (flips) protect(target, PROT_READ | PROT_WRITE);
        // Two rounds in three leave the function as it is, and add another beside it.
        emit(target, round / 3);
        emit(target + 64 + 8 * round, -round);
        if (flips) protect(target, PROT_READ | PROT_EXEC);
        for (int i = 0; i < 40000; i++) CHECK(run(callers[i % 4]) == round / 3);
        CHECK(run(target + 64 + 8 * round) == -round);
    }
    puts("every caller followed");
}
