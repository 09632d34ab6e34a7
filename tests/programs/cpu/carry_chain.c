// A long addition keeps its carry around a loop whose counter writes the other flags.
#include "check.h"

enum { WORDS = 1 << 19 };
static uint64_t number[WORDS];

int main(void) {
    memset(number, 0xff, sizeof number);
    uint64_t *word = number, left = WORDS;
    bool carry;
    __asm__ volatile("stc; 1: adcq $0,(%0); lea 8(%0),%0; dec %1; jnz 1b"
                     : "+r"(word), "+r"(left), "=@ccc"(carry) : : "memory");
    for (int i = 0; i < WORDS; i++) CHECK(number[i] == 0);
    printf("carry out: %d\n", carry);
}
