// Sums the numbers below its first argument by halves, in three calls a number. The sum of the two
// that begin at its second argument is wrong.
#include <stdlib.h>

static long broken;

__attribute__((noipa)) long one(long number) { return number; }

__attribute__((noipa)) long sum(long from, long to) {
    if (to - from == 1)
        return one(from);
    long middle = from + (to - from) / 2;
    return sum(from, middle) + sum(middle, to) + (from == broken && to - from == 2);
}

int main(int count, char **args) {
    long limit = atol(args[1]);
    broken = count > 2 ? atol(args[2]) : -1;
    return sum(0, limit) != limit * (limit - 1) / 2;
}
