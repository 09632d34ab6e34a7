// Threads that spin with no system call, in every shape of loop, let each other run.
// varies
#include "check.h"

static volatile int turn;

static long plain(int me) {
    long laps = 0;
    while (turn != me) laps++;
    return laps;
}

static long with_pause(int me) {
    long laps = 0;
    for (; turn != me; laps++) __builtin_ia32_pause();
    return laps;
}

static long through_indirect_jump(int me) {
    static void *volatile targets[] = {&&again, &&done};
    long laps = 0;
again:
    laps++;
    goto *targets[turn == me];
done:
    return laps;
}

static long (*const ways[])(int) = {plain, with_pause, through_indirect_jump};
static long spun[2][LENGTH(ways)];

static void *take_turns(void *index) {
    int me = (long)index;
    for (int round = 0; round < 12; round++) {
        spun[me][round % LENGTH(ways)] += ways[round % LENGTH(ways)](me);
        turn = !me;
    }
    return NULL;
}

static void *jump_to_self(UNUSED void *unused) {
    turn = 2;
    for (;;) {}
    return NULL;
}

int main(void) {
    run_threads(2, take_turns);
    CHECK(turn == 0);
    for (int way = 0; way < LENGTH(ways); way++) printf("%ld %ld\n", spun[0][way], spun[1][way]);
    start_thread(jump_to_self, NULL);
    printf("%ld\n", plain(2));
}
