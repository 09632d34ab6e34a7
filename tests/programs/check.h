// What the C and C++ programs share: the system's headers, CHECK and a few steps that can't fail.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define UNUSED __attribute__((unused))
#define NOINLINE __attribute__((noipa))

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_FAILS(call, error) CHECK((call) == -1 && errno == (error))

__attribute__((noreturn)) static inline void check_failed(const char *file, int line,
                                                          const char *condition) {
    dprintf(2, "%s:%d: check failed: %s (errno %d)\n", file, line, condition, errno);
    _exit(99);
}

// Buffered lines would be doubled by a fork and lost in a crash.
__attribute__((constructor)) static void flush_each_line(void) { setlinebuf(stdout); }

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void *join_thread(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

// Runs `count` threads, each given its index, and waits for all.
static inline void run_threads(int count, void *(*body)(void *)) {
    pthread_t threads[count];
    for (long i = 0; i < count; i++) threads[i] = start_thread(body, (void *)i);
    for (int i = 0; i < count; i++) join_thread(threads[i]);
}

// Waits for a child, and returns its status as a shell would report it.
static inline int status_of(pid_t child) {
    int status;
    CHECK(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// Defines a function that `handle` accepts.
#define HANDLER(name) \
    static void name(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
#define REGISTERS(context) (((ucontext_t *)(context))->uc_mcontext.gregs)

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = flags | SA_SIGINFO;
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline sigset_t set_of(int number) {
    sigset_t set;
    sigemptyset(&set);
    if (number) sigaddset(&set, number);
    return set;
}

static inline void change_mask(int how, int number) {
    sigset_t set = set_of(number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline bool is_blocked(int number) {
    sigset_t set;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
    return sigismember(&set, number);
}

// Zero stops the timer.
static inline void alarm_every(long microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static inline char *map_pages(long count, int protection) {
    void *pages = mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return (char *)pages;
}

static inline void protect(void *page, int protection) {
    CHECK(mprotect(page, PAGE, protection) == 0);
}

static inline stack_t use_alternate_stack(void) {
    stack_t stack = {map_pages(32, PROT_READ | PROT_WRITE), 0, 32 * PAGE};
    CHECK(sigaltstack(&stack, NULL) == 0);
    return stack;
}

static inline void put(int fd, const char *text) {
    CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

// Returns what one read gives, valid until this thread's next call.
static inline const char *get(int fd) {
    static __thread char text[4096];
    ssize_t length = read(fd, text, sizeof text - 1);
    CHECK(length >= 0);
    text[length] = 0;
    return text;
}

static inline bool same(const char *left, const char *right) { return strcmp(left, right) == 0; }

static inline void write_file(const char *path, const char *text, mode_t mode) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
    put(fd, text);
    CHECK(close(fd) == 0);
}

// FNV-1a.
static inline uint64_t hash(const void *bytes, size_t length) {
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++) sum = (sum ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return sum;
}
