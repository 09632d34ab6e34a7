// Reads the files of /proc.
#pragma once

#include "check.h"

// Returns the rest of a file, in reads of an awkward size. It is valid until the next call.
static inline char *read_rest(int fd) {
    static char text[1 << 20];
    size_t length = 0;
    for (ssize_t got; (got = read(fd, text + length, 1000)) != 0; length += got) CHECK(got > 0);
    text[length] = 0;
    return text;
}

static inline char *read_at(int folder, const char *path) {
    int fd = openat(folder, path, O_RDONLY);
    char *text = read_rest(fd);
    CHECK(close(fd) == 0);
    return text;
}

static inline char *read_path(const char *path) { return read_at(AT_FDCWD, path); }

// The number after the first `key` in `text`.
static inline unsigned long value_of(const char *text, const char *key, int base) {
    const char *found = strstr(text, key);
    CHECK(found != NULL);
    return strtoul(found + strlen(key), NULL, base);
}
