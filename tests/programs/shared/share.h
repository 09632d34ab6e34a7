// Shared mappings, and children that race for them.
#pragma once

#include "check.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

// Of `file`, or anonymous if that is -1.
static inline void *share(long length, int file) {
    void *memory = mmap(NULL, length, READ_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline int sized(int file, long length) {
    CHECK(ftruncate(file, length) == 0);
    return file;
}

// Runs `count` processes, each given its index, and waits for all.
static inline void run_processes(int count, void (*body)(int)) {
    pid_t children[count];
    for (int i = 0; i < count; i++) {
        if ((children[i] = fork()) == 0) {
            body(i);
            _exit(0);
        }
    }
    for (int i = 0; i < count; i++) CHECK(status_of(children[i]) == 0);
}
