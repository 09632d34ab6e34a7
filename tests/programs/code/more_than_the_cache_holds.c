// More code runs than the code cache holds, twice, while a timer interrupts it.
#include "emit.h"

enum { FUNCTIONS = 700000 };
static volatile long alarms;

HANDLER(on_alarm) { alarms++; }

int main(void) {
    char *code = map_pages(FUNCTIONS * 8 / PAGE + 1, ALL_ACCESS);
    for (int i = 0; i < FUNCTIONS; i++) emit(code + 8 * i, i);
    handle(SIGALRM, on_alarm, SA_RESTART);
    alarm_every(5000);
    long sum = 0;
    for (int i = 0; i < 2 * FUNCTIONS; i++) sum += run(code + 8 * (i % FUNCTIONS));
    printf("%ld\n", sum);
}
