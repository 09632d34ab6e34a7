// A variable of each kind, for comparing what we print with what gdb does.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum colour { RED, GREEN = 5, BLUE = -1 };
enum mode { READ = 1, WRITE = 2, RUN = 4 };

struct point {
    int x, y;
};

typedef struct node {
    struct node *next;
    const char *name;
    struct point at[2];
    union {
        long whole;
        double real;
    };
    unsigned flag : 1;
    int level : 5;
} node;

static char letter = 'a', text[24] = "tab\there \"q\" \xc3\xa9\xff";
static unsigned char byte = 200;
static short small = -7;
static uint64_t large = UINT64_MAX;
static __int128 huge = (__int128)1 << 100;
static float third = 1.0f / 3;
static double tenth = 0.1;
static bool yes = true;
static enum colour colour = BLUE;
static enum mode mode = READ | RUN;
static int grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, runs[40] = {[30] = 1}, counted[300];
static node last = {.name = "last", .real = 2.5, .level = -3};
static node first = {&last, NULL, {{1, 2}, {3, 4}}, {7}, 1, 9};
static void *nothing;
static int *inside = &grid[1][1];
static int act(const char *what) { return puts(what); }
static int (*action)(const char *) = act;
static _Thread_local int mine = 11;

__attribute__((noinline)) double look(struct point corner, double scale, const node *list, int n) {
    static int visits = 4;
    int sum = corner.x * n + visits++;
    for (int i = 0; i < n; i++)
        sum += printf("%d %s\n", sum, list->next->name); // looks
    return scale * sum + corner.y;
}

int main(int argc, char **argv) {
    for (int i = 0; i < 300; i++)
        counted[i] = i;
    // The optimiser must take all of them for used.
    void *all[] = {&letter, text, &byte, &small, &large, &huge, &third, &tenth, &yes, &colour,
                   &mode, grid, runs, counted, &first, &nothing, &inside, &action, &mine, argv};
    __asm__ volatile("" : : "r"(all) : "memory");
    return look((struct point){argc, -argc}, argc * 1.5, &first, argc + 2) < 0;
}
