// Prints how far some bytes of its globals are from the start of its image.
#include <stdio.h>

extern char __ehdr_start[];

struct slot {
    int key;
    long values[2][3];
};

static struct {
    char name[10];
    struct slot slots[4];
} table;
long counter = 1;

int main(void) {
    static int calls;
    void *bytes[] = {&counter, (char *)&counter + 3, &table.slots[2].values[1][2], &calls};
    for (int i = 0; i < 4; i++) printf("%td\n", (char *)bytes[i] - __ehdr_start);
}
