// A wrong call whose fault shows only in its effects, after calls that repeat each other.
#include <stdio.h>

#define WHOLE __attribute__((noipa))

struct box {
    int width, height;
};

static int resized;
int widths[100];

WHOLE int same(int n) { return n; }

WHOLE void resize(struct box *box, int *marks, int count) {
    box->width += same(2) + same(2) + same(2);
    marks[count - 1] = 9;
    widths[42] = box->width;
    printf("resized %d\n", ++resized);
}

int main(void) {
    struct box box = {1, 2};
    resize(&box, (int[]){1, 2, 3}, 3);
    return 0;
}
