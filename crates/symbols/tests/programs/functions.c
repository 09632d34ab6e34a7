// Prints the first bytes of `plain`, so that a test can look for them in the file.
#include <stdio.h>
#include <stdlib.h>

int datum = 1;

__attribute__((noipa)) int plain(int x) { return x * 12345 + datum; }
__attribute__((noipa)) int not_plain(int x) { return x * 54321; }

__attribute__((noinline)) static int cloned(int x, int unused, int factor) {
    return x * factor + rand();
}

__attribute__((noipa)) int split(int x) {
    if (x == 99) abort();
    return x;
}

static void *resolve(void) { return plain; }
int chosen(int) __attribute__((ifunc("resolve")));

int main(int count, char **arguments) {
    fwrite(plain, 1, 12, stdout);
    return cloned(count, 0, 7) + cloned(count + 1, 0, 7) == split(-1);
}
