// The program owns GS as well as FS.
#include "check.h"
#include <asm/prctl.h>

static void *use_gs(void *index) {
    long slots[2] = {0, (long)index + 40}, base, value;
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, slots) == 0);
    usleep(2000);
    __asm__ volatile("mov %%gs:8,%0" : "=r"(value) : "m"(slots));
    CHECK(value == slots[1]);
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == (long)slots);
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_FS, &base) == 0 && base == (long)pthread_self());
    return NULL;
}

int main(void) {
    run_threads(3, use_gs);
    puts("each thread kept its bases");
}
