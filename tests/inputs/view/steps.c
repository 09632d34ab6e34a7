// Lines to step through. A test names them by their comments.
#include <stdio.h>

static long total;

static int twice(int n) {
    int doubled = 2 * n; // twice
    return doubled;      // twice returns
} // twice ends

static inline __attribute__((always_inline)) void count(int by) {
    total += by; // inlined
    total += 1;  // inlined again
}

static int depth(int n) {
    if (n == 0)   // tests
        return 0; // deepest
    int sum = 0;  // prepares
    for (int i = 0; i < 3; i++) sum += depth(n - 1) + 1; // recurses
    return sum; // unwinds
}

int main(void) {
    int first = twice(21);                              // first
    printf("%d\n", first);                              // prints
    fflush(stdout);                                     // flushes
    for (long i = 0; i < 1000000; i++) total += i & 1;  // spins
    for (int i = 0; i < 1000000; i++) total += twice(i); // spins with calls
    count(first);                                       // counts
    int deep = depth(3);                                // descends
    return deep != 39;                                  // last
}
