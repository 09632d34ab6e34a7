// fill LENGTH: a thread writes LENGTH bytes to a block of 16, and leaks it if LENGTH is 0.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *fill(void *length) {
    char *block = malloc(16);
    for (int i = 0; i < atoi(length); i++) block[i] = 'x';
    if (atoi(length) > 0) free(block);
    return NULL;
}

int main(int count, char **args) {
    pthread_t thread;
    if (count != 2 || pthread_create(&thread, NULL, fill, args[1]) != 0) return 2;
    pthread_join(thread, NULL);
    printf("filled %s\n", args[1]);
}
