// A `rep movsb` that faults half-way shows how far it got, and goes on from there.
#include "context.h"

int main(void) {
    static char source[2 * PAGE];
    for (int i = 0; i < LENGTH(source); i++) source[i] = i % 251;
    prepare();
    protect(pages + PAGE, PROT_NONE);
    before[REG_RSI] = (greg_t)source;
    before[REG_RDI] = (greg_t)pages;
    before[REG_RCX] = sizeof source;
    RUN("1: rep movsb");

    // A processor may stop some way short of the page that faults.
    long copied = sizeof source - seen[REG_RCX];
    CHECK(copied >= 0 && copied <= PAGE);
    before[REG_RSI] += copied;
    before[REG_RDI] += copied;
    before[REG_RCX] -= copied;
    expect("rep movsb", SIGSEGV, pages + PAGE);
    CHECK(after[REG_RCX] == 0 && memcmp(pages, source, sizeof source) == 0);
}
