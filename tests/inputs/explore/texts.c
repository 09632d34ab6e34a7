// Threads share a text, and touch it only through glibc. The argument names the bug.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *text;

static void *increment(void *unused) {
    sprintf(text, "%d", atoi(text) + 1);
    return unused;
}

static void *measure(void *unused) {
    return strlen(text) > 64 ? text : unused;
}

int main(int count, char **words) {
    pthread_t thread;
    text = strcpy(malloc(64), "0");
    if (strcmp(words[count - 1], "update") == 0) {
        pthread_create(&thread, NULL, increment, NULL);
        increment(NULL);
        pthread_join(thread, NULL);
        assert(atoi(text) == 2);
    } else {
        pthread_create(&thread, NULL, measure, NULL);
        free(text);
        pthread_join(thread, NULL);
    }
}
