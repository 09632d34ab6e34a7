// What each process saw of the others' unguarded stores and copies is replayed, and no word tears.
// varies
#include "share.h"

static struct {
    volatile long counter, word;
    volatile int arrived;
    char text[5 * PAGE];
} *shared;

static volatile int alarms;

HANDLER(on_alarm) { alarms++; }

static void race(int index) {
    static char copy[sizeof shared->text];
    handle(SIGALRM, on_alarm, SA_RESTART);
    alarm_every(700);
    __atomic_fetch_add(&shared->arrived, 1, __ATOMIC_SEQ_CST);
    while (shared->arrived < 2) continue;
    uint64_t seen = 0;
    for (long i = 0; i < 100000; i++) {
        seen = seen * 31 + shared->counter++;
        shared->word = index ? -1 : 0;
        long word = shared->word;
        CHECK(word == 0 || word == -1);
        if (i % 500 == 0) {
            long length = i * 7 % (sizeof copy - 64);
            memset(shared->text + index, 'a' + index + i % 20, length);
            memmove(shared->text + 40, shared->text + 3, length);
            memcpy(copy, shared->text, length);
            seen += hash(copy, length) + strlen(shared->text);
        }
    }
    printf("%d saw %lx, with %d alarms\n", index, seen, alarms);
}

int main(void) {
    shared = share(sizeof *shared, -1);
    run_processes(2, race);
    printf("%ld\n", shared->counter);
}
