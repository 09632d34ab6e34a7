// Hands plain data from thread to thread in every way that C and Linux offer. None of it races.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 200 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, inheriting, robust;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int own_lock, turn, ends[2];
static long counts[8], phases[THREADS], payload;
static char neighbours[THREADS], *last;
static __thread long local;
static _Atomic int ready;
static struct { long value; _Atomic int is_set; } *box;
static pthread_t main_thread;

static void initialise(void) { counts[0] = 1; }

// Yielding inside makes the others wait for each lock.
static void bump(long *count, int round) {
    ++*count;
    if (round % 50 == 0) sched_yield();
}

static void *locking(void *argument) {
    long id = (long)argument;
    pthread_once(&once, initialise);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&mutex);
        bump(&counts[1], round);
        free(last);
        last = strdup("freed by another thread");
        pthread_mutex_unlock(&mutex);
        pthread_mutex_lock(&inheriting), bump(&counts[2], round), pthread_mutex_unlock(&inheriting);
        pthread_spin_lock(&spin), counts[3]++, pthread_spin_unlock(&spin);
        sem_wait(&semaphore), bump(&counts[4], round), sem_post(&semaphore);
        pthread_rwlock_wrlock(&rwlock), bump(&counts[5], round), pthread_rwlock_unlock(&rwlock);
        pthread_rwlock_rdlock(&rwlock), local += counts[5] + counts[0], pthread_rwlock_unlock(&rwlock);
        flockfile(stderr), bump(&counts[6], round), funlockfile(stderr);
        while (__atomic_load_n(&own_lock, __ATOMIC_RELAXED) || __atomic_exchange_n(&own_lock, 1, __ATOMIC_ACQUIRE))
            sched_yield();
        bump(&counts[7], round);
        __atomic_store_n(&own_lock, 0, __ATOMIC_RELEASE);
        neighbours[id]++;
    }
    pthread_mutex_lock(&mutex);
    while (turn != id) pthread_cond_wait(&changed, &mutex);
    turn++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    phases[id] = local;
    pthread_barrier_wait(&barrier);
    return (void *)phases[(id + 1) % THREADS];
}

// Nothing but glibc's own locks lies between these threads, which reuse stacks and blocks.
static void *apart(void *unused) {
    char text[64];
    struct tm parts;
    for (int round = 0; round < 20; round++) {
        time_t now = time(NULL);
        strftime(text, sizeof text, "%F", localtime_r(&now, &parts));
        char *block = realloc(strdup(text), 2000 + 100 * round);
        local += block[1000] = 1;
        printf("%.4s %f\n", block, round / 3.0);
        free(block);
    }
    return unused;
}

static void *by_descriptor(void *unused) {
    long one = 1;
    payload++;
    assert(write(ends[1], &one, 8) == 8);
    return unused;
}

static void *by_signal(void *unused) { return payload++, pthread_kill(main_thread, SIGUSR1), unused; }
static void *by_global(void *unused) { return payload++, atomic_store_explicit(&ready, 1, memory_order_release), unused; }
static void *by_field(void *unused) { return box->value++, atomic_store_explicit(&box->is_set, 1, memory_order_release), unused; }
static void handle(int signal) { payload += signal; }

static void *by_dying(void *unused) {
    pthread_mutex_lock(&robust);
    ready = 2;
    payload++;
    return unused;
}

static void detach(void *(*function)(void *)) {
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, function, NULL) && !pthread_detach(thread));
}

static void receive(void) {
    long word;
    detach(by_descriptor);
    assert(read(ends[0], &word, 8) == 8);
    payload++;
}

static void through_the_kernel(void) {
    assert(!pipe(ends)), receive();
    assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends)), receive();
    ends[0] = eventfd(0, 0), ends[1] = dup(ends[0]), receive();

    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
    detach(by_descriptor);
    assert(epoll_wait(epoll, &event, 1, -1) == 1);
    payload++;

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert(!bind(listener, (void *)&address, size) && !listen(listener, 1));
    getsockname(listener, (void *)&address, &size);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    assert(!connect(ends[1], (void *)&address, size));
    ends[0] = accept(listener, NULL, NULL), receive();

    sigset_t blocked, before;
    sigemptyset(&blocked), sigaddset(&blocked, SIGUSR1), pthread_sigmask(SIG_BLOCK, &blocked, &before);
    signal(SIGUSR1, handle);
    detach(by_signal);
    sigsuspend(&before);

    pid_t child = vfork();
    if (!child) payload++, _exit(0);
    payload++;
    waitpid(child, NULL, 0);
}

int main(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting, &attributes);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_spin_init(&spin, 0), sem_init(&semaphore, 0, 1), pthread_barrier_init(&barrier, NULL, THREADS);
    main_thread = pthread_self();

    pthread_t threads[THREADS];
    pthread_spin_lock(&spin);
    for (long id = 0; id < THREADS; id++) pthread_create(&threads[id], NULL, locking, (void *)id);
    counts[3]++;
    pthread_spin_unlock(&spin);
    for (int id = 0; id < THREADS; id++) pthread_join(threads[id], NULL);
    assert(counts[7] == THREADS * ROUNDS && neighbours[1] == (char)ROUNDS);

    for (int i = 0; i < 12; i++) detach(apart), usleep(i % 3 * 2000);
    through_the_kernel();

    detach(by_global);
    while (!ready) sched_yield();
    payload++;
    box = calloc(1, sizeof *box);
    detach(by_field);
    while (!atomic_load_explicit(&box->is_set, memory_order_acquire)) sched_yield();
    box->value++;
    detach(by_dying);
    while (ready != 2) sched_yield();
    pthread_mutex_lock(&robust);
    return payload == 0;
}
