// Threads take tickets from one counter. With `log FILE` each run appends the order in which they got
// them to that file; with `quiet` it does nothing more. The last two arguments are how many threads there
// are, and how many tickets each takes.
#include "check.h"
#include <stdatomic.h>

static atomic_int next;
static char order[32];
static int each;

static void *take(void *name) {
    for (int i = 0; i < each; i++)
        order[next++] = *(char *)name;
    return NULL;
}

int main(int count, char **words) {
    static char names[] = "abcd";
    pthread_t threads[4];
    int all = atoi(words[count - 2]);
    each = atoi(words[count - 1]);
    for (int i = 0; i < all; i++)
        pthread_create(&threads[i], NULL, take, &names[i]);
    for (int i = 0; i < all; i++)
        pthread_join(threads[i], NULL);
    if (strcmp(words[1], "log") == 0)
        dprintf(open(words[2], O_WRONLY | O_APPEND), "%s\n", order);
}
