// A word that is hot for a long time and then left alone, while its neighbour stays hot.
#include <stdlib.h>

static volatile struct {
    long before, word, after;
} page;

int main(int count, char **args) {
    long laps = count > 1 ? atol(args[1]) : 0;
    for (long lap = 1; lap <= laps; lap++)
        page.word = lap; // writes the word
    for (long lap = 1; lap <= laps; lap++)
        page.before = page.after = lap; // writes its neighbours
    srand(1);
    for (long lap = 0; lap < 1000000; lap++) page.after += lap; // follows a call
    abort();                                                    // aborts
}
