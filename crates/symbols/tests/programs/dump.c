// Reaches `dump` in the way that its argument names, and there writes its registers, its stack and
// its mappings to files in the current folder.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
// After a call, stops it from becoming a jump.
#define STAY() __asm__ volatile("nop")

static char *stack_end;
static void (*volatile target)(void);

static void save(const char *name, const void *bytes, size_t size) {
    FILE *file = fopen(name, "w");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file)) _exit(1);
}

KEEP __attribute__((noreturn)) void dump(void) {
    static uint64_t registers[17];
    static char maps[1 << 16];
    // The registers that a call may clobber are of no use to callers.
    __asm__ volatile("mov %%rbx, 24(%0); mov %%rsp, 32(%0); mov %%rbp, 40(%0);"
                     "mov %%r12, 96(%0); mov %%r13, 104(%0); mov %%r14, 112(%0);"
                     "mov %%r15, 120(%0); lea 0(%%rip), %%rax; mov %%rax, 128(%0)"
                     : : "D"(registers) : "rax", "memory");
    save("registers", registers, sizeof registers);
    save("stack", (char *)registers[4], stack_end - (char *)registers[4]);
    save("maps", maps, fread(maps, 1, sizeof maps, fopen("/proc/self/maps", "r")));
    _exit(0);
}

// Its call is its last instruction, so the return address is outside it.
KEEP void inner(void) {
    dump(); // line of inner
}

static inline __attribute__((always_inline)) void inlined(void) {
    target(); // line of inlined
    STAY();
}

// A realigned frame of variable size is described by DWARF expressions.
KEEP void middle(int size) {
    char aligned[64] __attribute__((aligned(64))), variable[size];
    __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
    inlined(); // line of middle
}

KEEP void outer(int depth) {
    if (depth) outer(depth - 1);
    else middle(24);
    STAY();
}

KEEP void handler(int number) {
    inner();
    STAY();
}

// It faults at its first byte, so the byte before the interrupted address is outside it.
KEEP __attribute__((naked)) void faulty(void) {
    __asm__("ud2");
}

static void *generate(void) {
    // push %rbp; mov %rsp, %rbp; push $1; push $1; movabs $inner, %rax; call *%rax
    unsigned char code[] = "\x55\x48\x89\xe5\x6a\x01\x6a\x01\x48\xb8........\xff\xd0";
    void (*callee)(void) = inner;
    memcpy(code + 10, &callee, 8);
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    return memcpy(mmap(0, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code, sizeof code);
}

int main(int count, char **arguments) {
    const char *way = arguments[1];
    stack_end = (char *)arguments;
    struct sigaction action = {.sa_handler = handler};
    sigaction(SIGILL, &action, 0);
    sigaction(SIGSEGV, &action, 0);
    target = inner;
    if (!strcmp(way, "signal")) target = faulty;
    if (!strcmp(way, "null")) target = 0;
    if (!strcmp(way, "generated")) target = generate();
    outer(strcmp(way, "deep") ? 0 : 100);
    return 1;
}
