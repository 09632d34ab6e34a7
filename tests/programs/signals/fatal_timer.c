// An unhandled signal kills a program in mid-loop.
// status: 142
#include "check.h"

int main(void) {
    puts("spinning");
    alarm_every(10000);
    for (;;) {}
}
