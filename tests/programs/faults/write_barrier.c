// One store in a hot loop faults again and again, as under a garbage collector's barrier.
#include "check.h"

static volatile long lap, faults, laps_at_faults;

HANDLER(open_page) {
    protect((void *)((uintptr_t)info->si_addr & -PAGE), PROT_READ | PROT_WRITE);
    faults++;
    laps_at_faults += lap;
}

int main(void) {
    handle(SIGSEGV, open_page, 0);
    volatile char *heap = map_pages(300, PROT_READ);
    for (lap = 0; lap < 300 * PAGE; lap++) heap[lap] = 1;
    CHECK(faults == 300 && laps_at_faults == 299 * 150 * PAGE);
    printf("%ld faults\n", faults);
}
