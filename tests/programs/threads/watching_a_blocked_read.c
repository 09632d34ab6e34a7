// A thread that spins on another's read buffer sees it fill at the same lap in replay.
// varies
#include "check.h"

static int channel[2];
static volatile char buffer;

static void *read_a_byte(UNUSED void *unused) {
    CHECK(read(channel[0], (char *)&buffer, 1) == 1);
    return NULL;
}

int main(void) {
    CHECK(pipe(channel) == 0);
    pthread_t reader = start_thread(read_a_byte, NULL);
    usleep(5000);
    put(channel[1], "x");
    long laps = 0;
    while (!buffer) laps++;
    join_thread(reader);
    printf("%c after %ld laps\n", buffer, laps);
}
