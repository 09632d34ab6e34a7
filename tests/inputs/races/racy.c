// Has the one race that its argument names. The two lines that race end with that name. With
// a second argument, it has the race in a fork.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CASE(name) if (!strcmp(which, name))

static const char *which;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
struct {
    int id;
    struct { long hits, misses; } shards[4];
} stats;
long counter;
char text[256];
volatile size_t length = 200;
volatile long sink;

static void *worker(void *shared) {
    char copy[256];
    CASE("global") stats.shards[2].misses = 42; // global
    CASE("heap") ((int *)shared)[3] = 1; // heap
    CASE("stack") *(volatile int *)shared = 1; // stack
    CASE("memcpy") {
        memcpy(copy, text, length); // memcpy
        sink = copy[length / 2];
    }
    CASE("strcpy") strcpy(text, which); // strcpy
    CASE("free") sink = ((int *)shared)[5]; // free
    CASE("freed") {
        usleep(50000);
        sink = ((int *)shared)[5]; // freed
    }
    CASE("locks") {
        pthread_mutex_lock(&locks[0]);
        counter++; // locks
        pthread_mutex_unlock(&locks[0]);
    }
    CASE("printed") {
        counter = 1; // printed
        puts("worker");
        fflush(stdout);
    }
    CASE("busy") for (long i = 0; i < 300000; i++) *(volatile long *)&counter += 1; // busy
    CASE("large") memset(shared, 1, 8 << 20);
    CASE("resumed") {
        long call = SYS_sched_yield;
        __asm__ volatile("syscall; incq counter(%%rip)" : "+a"(call) : : "rcx", "r11", "memory"); // resumed
    }
    CASE("late") {
        usleep(20000);
        counter = 1; // late
    }
    return NULL;
}

int main(int argc, char **argv) {
    which = argv[1];
    if (argc > 2 && fork()) return wait(NULL) < 0;
    volatile int local = 0;
    void *shared = calloc(strcmp(which, "large") ? 64 : 8 << 20, 1);
    pthread_t thread;
    CASE("stack") shared = (void *)&local;
    pthread_create(&thread, NULL, worker, shared);
    CASE("busy") for (long i = 0; i < 300000; i++) *(volatile long *)&counter += 2; // busy
    CASE("freed") free(shared); // freed
    usleep(50000);
    CASE("global") sink = stats.shards[2].misses; // global
    CASE("heap") ((int *)shared)[3] = 2; // heap
    CASE("stack") sink = local; // stack
    CASE("memcpy") memset(text + 150, 'x', length / 2); // memcpy
    CASE("strcpy") sink = strlen(text); // strcpy
    CASE("resumed") sink = counter; // resumed
    CASE("free") free(shared); // free
    CASE("locks") {
        pthread_mutex_lock(&locks[1]);
        counter++; // locks
        pthread_mutex_unlock(&locks[1]);
    }
    CASE("printed") {
        puts("main");
        fflush(stdout);
        sink = counter; // printed
    }
    CASE("late") {
        usleep(300000);
        counter = 2; // late
    }
    return pthread_join(thread, NULL);
}
