// Threads with storage of their own, a library that is loaded late, and vector registers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <immintrin.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static __thread int own = 7;
static int shared;
static int (*plugin)(int);
static pthread_barrier_t barrier;

static void *work(void *argument) {
    int number = (int)(long)argument;
    pthread_setname_np(pthread_self(), number == 1 ? "first" : "second");
    own = 100 * number;
    plugin(number);
    pthread_barrier_wait(&barrier);
    if (number == 2)
        shared = 42; // second writes
    pthread_barrier_wait(&barrier); // both are here
    return NULL;
}

int main(int count, char **args) {
    void *library = count > 1 ? dlopen(args[1], RTLD_NOW) : NULL;
    if (!library)
        return 2;
    plugin = (int (*)(int))dlsym(library, "plugin");
    pthread_t threads[2];
    pthread_barrier_init(&barrier, NULL, 2);
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, (void *)(i + 1));
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    static const int lanes[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    __asm__ volatile("vmovdqu %0, %%ymm9; fld1" : : "m"(lanes) : "xmm9");
    if (shared == 42) // has vectors
        abort();
    return 0;
}
