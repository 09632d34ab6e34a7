// Code runs on a stack that takes calls and signal frames, in a thread and in a forked child.
#include "emit.h"

static volatile int signals;

HANDLER(on_signal) { signals++; }

static void *work(UNUSED void *argument) {
    for (int i = 0; i < 3000; i++) {
        char code[EMITTED];
        emit(code, i);
        CHECK(run(code) == i);
        if (i % 100 == 0) CHECK(raise(SIGUSR1) == 0 && run(code) == i);
    }
    pid_t child = fork();
    char code[EMITTED];
    emit(code, child ? 1 : 2);
    if (child == 0) _exit(run(code));
    printf("%d %d %d\n", run(code), status_of(child), signals);
    return NULL;
}

int main(void) {
    handle(SIGUSR1, on_signal, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, map_pages(64, ALL_ACCESS), 64 * PAGE);
    CHECK(pthread_create(&thread, &attributes, work, NULL) == 0);
    join_thread(thread);
}
