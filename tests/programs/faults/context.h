// Runs instructions with every register known, and keeps the context that their fault shows.
#pragma once

#include "check.h"

enum { ARITHMETIC_FLAGS = 0x8d5 };

// The registers going in, in the handler, and coming out.
greg_t before[NGREG], seen[NGREG], after[NGREG];
// The addresses of the labels `1:` and `2:`.
greg_t fault_label, end_label;
greg_t saved_rsp, saved_rbp;
static siginfo_t fault;
static int faults;
// Two pages for the instructions to fault on.
static char *pages;
// If set, the handler goes to the end. Otherwise it opens the pages and retries.
static bool skip;

// A branch target that goes on to the end.
extern const char landing[];
__asm__(".pushsection .text; landing: jmp *end_label(%rip); .popsection");

#define EACH_REGISTER(instruction) \
    ".set slot,0\n" \
    ".irp reg,r8,r9,r10,r11,r12,r13,r14,r15,rdi,rsi,rbp,rbx,rdx,rax,rcx,rsp\n" instruction \
    "\n.set slot,slot+8\n.endr\n"

// `instructions` holds the label `1:`, where rip should point in the handler. The flags are at
// byte 136 of a context.
#define RUN(instructions) \
    __asm__ volatile("mov %%rsp,saved_rsp(%%rip); mov %%rbp,saved_rbp(%%rip)\n" \
                     "lea 1f(%%rip),%%rax; mov %%rax,fault_label(%%rip)\n" \
                     "lea 2f(%%rip),%%rax; mov %%rax,end_label(%%rip)\n" \
                     "push before+136(%%rip); popf\n" \
                     EACH_REGISTER("mov before+slot(%%rip),%%\\reg") \
                     instructions "\n2:\n" \
                     EACH_REGISTER("mov %%\\reg,after+slot(%%rip)") \
                     "mov saved_rsp(%%rip),%%rsp; mov saved_rbp(%%rip),%%rbp\n" \
                     "pushf; pop after+136(%%rip); cld" \
                     : : : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", \
                           "r12", "r13", "r14", "r15", "cc", "memory")

HANDLER(on_fault) {
    memcpy(seen, REGISTERS(context), sizeof seen);
    fault = *info;
    CHECK(++faults == 1);
    if (skip) REGISTERS(context)[REG_RIP] = end_label;
    else CHECK(mprotect(pages, 2 * PAGE, PROT_READ | PROT_WRITE) == 0);
}

// Gives each register a value of its own and sets every arithmetic flag, as no sum could.
static inline void prepare(void) {
    static char stack[256];
    if (!pages) pages = map_pages(2, PROT_READ | PROT_WRITE);
    use_alternate_stack();
    int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    for (int i = 0; i < LENGTH(numbers); i++) handle(numbers[i], on_fault, SA_ONSTACK);
    for (int i = 0; i < REG_RSP; i++) before[i] = 0x0101010101010101 * (i + 1);
    before[REG_RSP] = (greg_t)stack + 128;
    before[REG_EFL] = ARITHMETIC_FLAGS;
    faults = 0;
}

// Checks that the handler saw `before` and this rip.
static inline void expect_at(const char *name, greg_t rip, int number, const void *address) {
    printf("%s: signal %d, code %d, trap %lld\n", name, fault.si_signo, fault.si_code,
           seen[REG_TRAPNO]);
    CHECK(faults == 1 && fault.si_signo == number && fault.si_addr == address);
    CHECK(seen[REG_RIP] == rip);
    for (int i = 0; i <= REG_RSP; i++) CHECK(seen[i] == before[i]);
    CHECK(((seen[REG_EFL] ^ before[REG_EFL]) & ARITHMETIC_FLAGS) == 0);
}

static inline void expect(const char *name, int number, const void *address) {
    expect_at(name, fault_label, number, address);
}
