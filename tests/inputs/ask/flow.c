// Calls that don't simply return, and output that leaves long after it was printed.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))

struct pair {
    int whole;
    double real;
};

struct wide {
    long all[4];
};

static jmp_buf escape;
static char other_stack[1 << 16];

WHOLE int leaf(int n) { return 3 * n; }
WHOLE int jumper(int n) { return leaf(n + 1); }

WHOLE int odd(int n);
WHOLE int even(int n) { return n == 0 ? 1 : odd(n - 1); }
WHOLE int odd(int n) { return n == 0 ? 0 : even(n - 1); }

WHOLE int dive(int depth) {
    if (depth == 0)
        longjmp(escape, 1);
    return leaf(dive(depth - 1)) + 1;
}

WHOLE void on_signal(int number) { leaf(number); }

WHOLE int interrupted(void) { return raise(SIGUSR1) + leaf(1); }

WHOLE int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

WHOLE struct pair make_pair(float real) { return (struct pair){5, real}; }
WHOLE struct wide make_wide(long n) { return (struct wide){{n, 2, 3, 4}}; }
WHOLE char *copy(const char *text) { return strdup(text); }

WHOLE void greet(const char *name) { printf("hello %s\n", name); }
WHOLE void flush(void) { fflush(stdout); }
WHOLE void complain(void) { fprintf(stderr, "oh %s\n", "dear"); }
WHOLE long direct(void) { return write(1, "raw\n", 4); }

WHOLE void chatter(int line) { printf("line %d of a text that fills several buffers\n", line); }

int main(int argc, char **argv) {
    (void)argv;
    jumper(1);
    even(2);
    for (volatile int round = 0; round < 2; round++)
        if (!setjmp(escape))
            dive(1);
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    make_pair(1.5f);
    make_wide(1);
    copy("text");
    greet("you");
    greet("all");
    flush();
    complain();
    direct();
    for (int line = 0; argc > 1 && line < 500; line++)
        chatter(line);
    return 0;
}
