// A signal whose frame can't be written becomes SIGSEGV, which the alternate stack can handle.
#include "check.h"
#include <setjmp.h>

static sigjmp_buf escape;

HANDLER(unreachable) { _exit(1); }

HANDLER(recover) {
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_ONSTACK && info->si_code == SI_KERNEL);
    siglongjmp(escape, 1);
}

int main(void) {
    use_alternate_stack();
    handle(SIGSEGV, recover, SA_ONSTACK);
    handle(SIGUSR1, unreachable, 0);
    handle(SIGALRM, unreachable, 0);
    char *straddling = map_pages(3, PROT_READ | PROT_WRITE);
    protect(straddling, PROT_NONE);
    static char *stacks[4];
    stacks[1] = map_pages(4, PROT_READ) + 4 * PAGE, stacks[2] = straddling + PAGE + 300, stacks[3] = (char *)(1UL << 63);
    for (volatile int i = 0; i < LENGTH(stacks); i++) {
        if (!sigsetjmp(escape, 1)) {
            __asm__ volatile("mov %0, %%rsp; syscall; ud2" ::"r"(stacks[i]), "a"(SYS_kill), "D"(getpid()), "S"(SIGUSR1) : "rcx", "r11");
        }
        if (!sigsetjmp(escape, 1)) {
            __asm__ volatile("mov %0, %%rsp; syscall; 0: jmp 0b" ::"r"(stacks[i]), "a"(SYS_setitimer), "D"(ITIMER_REAL),
                             "S"(&(struct itimerval){.it_value = {0, 2000}}), "d"(0) : "rcx", "r11", "memory");
        }
        printf("recovered twice from stack %d\n", i);
    }
}
