// Four threads make a million events, and print a line for each tenth.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 4, EVENTS = 1000000 };

static void *work(void *name) {
    for (int event = 0; event < EVENTS / THREADS; event++) {
        if (event % 10 == 0)
            dprintf(1, "%s has done %d\n", (char *)name, event);
        else if (event % 5000 == 1)
            usleep(2000);
        else
            getppid();
    }
    return NULL;
}

int main(void) {
    char *names[THREADS] = {"north", "east", "south", "west"};
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, work, names[index]);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
}
