// A correct test with threads, which does what its first argument names, and fails if it doesn't
// find the world as the first run did.
#include "check.h"
#include <arpa/inet.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/timerfd.h>

static const char *argument;
static atomic_int counter;
static int ends[2];
static sem_t posted;

static void *count(void *unused) {
    counter++;
    counter++;
    return unused;
}

static pthread_t start(void *(*work)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    return thread;
}

static void race(void) {
    pthread_t threads[] = {start(count), start(count)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void input(void) {
    char text[16] = {0};
    race();
    CHECK(read(0, text, sizeof text) == 6 && strcmp(text, "hello\n") == 0);
    printf("read %s", text);
}

static void offset(void) {
    char letter;
    int file = open(argument, O_RDONLY);
    CHECK(read(file, &letter, 1) == 1 && letter == 'a');
    race();
    CHECK(read(file, &letter, 1) == 1 && letter == 'b');
}

static void files(void) {
    CHECK(mkdir("made", 0700) == 0);
    CHECK(open("made/file", O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0);
    CHECK(rename("made/file", "made/other") == 0);
    CHECK(rename("made", "moved") == 0);
    race();
}

// It leaves what `document` held in a file of its own making, and nowhere else.
static void move(void) {
    race();
    int document = open("document", O_RDWR);
    if (lseek(document, 0, SEEK_END) <= 0)
        return;
    if (strcmp(argument, "link") == 0) {
        CHECK(link("document", "copy") == 0 && unlink("document") == 0);
        return;
    }
    CHECK(write(open("copy", O_CREAT | O_WRONLY, 0600), "text", 4) == 4);
    if (strcmp(argument, "rename") == 0)
        CHECK(rename("copy", "document") == 0);
    else if (strcmp(argument, "ftruncate") == 0)
        CHECK(ftruncate(document, 0) == 0);
    else
        CHECK(symlink("document", "alias") == 0 && open("alias", O_WRONLY | O_TRUNC) >= 0);
}

static void consume(void) {
    race();
    CHECK(unlink(argument) == 0);
}

// It takes more steps each time that it runs.
static void drift(void) {
    struct stat status;
    int file = open(argument, O_WRONLY | O_APPEND);
    CHECK(write(file, "x", 1) == 1 && fstat(file, &status) == 0);
    for (int i = 0; i < status.st_size; i++)
        counter++;
    race();
}

static struct sockaddr_in address(void) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(atoi(argument)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void *client(void *unused) {
    struct sockaddr_in server = address();
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(connection, (void *)&server, sizeof server) == 0);
    CHECK(write(connection, "x", 1) == 1);
    close(connection);
    return unused;
}

static void port(void) {
    struct sockaddr_in own = address();
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    char letter;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    CHECK(bind(listener, (void *)&own, sizeof own) == 0 && listen(listener, 4) == 0);
    pthread_t thread = start(client);
    CHECK(read(accept(listener, NULL, NULL), &letter, 1) == 1);
    pthread_join(thread, NULL);
}

// It listens on a port of its own, and waits for a server that is not part of the test.
static void outside(void) {
    struct sockaddr_in own = address(), server = address();
    int listener = socket(AF_INET, SOCK_STREAM, 0), connection = socket(AF_INET, SOCK_STREAM, 0);
    char letter;
    own.sin_port = 0;
    CHECK(bind(listener, (void *)&own, sizeof own) == 0 && listen(listener, 4) == 0);
    race();
    CHECK(connect(connection, (void *)&server, sizeof server) == 0);
    CHECK(poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, 60000) == 1);
    CHECK(read(connection, &letter, 1) == 1 && letter == 'x');
}

static void *sleeper(void *unused) {
    sleep(3600);
    CHECK(write(ends[1], "x", 1) == 1);
    return unused;
}

static void hours(void) {
    struct epoll_event event = {.events = EPOLLIN};
    struct timeval minute = {.tv_sec = 60};
    time_t began = time(NULL);
    int waiter = epoll_create1(0);
    fd_set set;
    CHECK(pipe(ends) == 0 && epoll_ctl(waiter, EPOLL_CTL_ADD, ends[0], &event) == 0);
    pthread_t thread = start(sleeper);
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    CHECK(select(ends[0] + 1, &set, NULL, NULL, &minute) == 0 && minute.tv_sec == 0);
    CHECK(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 60000) == 0);
    CHECK(epoll_wait(waiter, &event, 1, -1) == 1);
    CHECK(time(NULL) - began >= 3600 && time(NULL) - began < 3603);
    pthread_join(thread, NULL);
}

static void *flood(void *unused) {
    static char block[1 << 20];
    CHECK(write(ends[1], block, sizeof block) == sizeof block);
    close(ends[1]);
    return unused;
}

static void large(void) {
    static char block[1 << 16];
    long total = 0;
    CHECK(pipe(ends) == 0);
    pthread_t thread = start(flood);
    for (long got; (got = read(ends[0], block, sizeof block)) > 0;)
        total += got;
    CHECK(total == 1 << 20);
    pthread_join(thread, NULL);
}

static void child(void) {
    char text[8];
    pthread_t thread = start(count);
    FILE *from = popen("sleep 0.01; echo hi", "r");
    CHECK(poll(&(struct pollfd){.fd = fileno(from), .events = POLLIN}, 1, 60000) == 1);
    CHECK(fgets(text, sizeof text, from) && pclose(from) == 0);
    CHECK(system("echo from a child") == 0);
    pthread_join(thread, NULL);
}

static void post(int number) {
    (void)number;
    sem_post(&posted);
}

static void *await_post(void *unused) {
    while (sem_wait(&posted) != 0) {}
    return unused;
}

static void *await_signal(void *unused) {
    sigset_t set;
    int number;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    CHECK(sigwait(&set, &number) == 0);
    return unused;
}

static void signals(void) {
    sigset_t set;
    void *result;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    sem_init(&posted, 0, 0);
    signal(SIGUSR1, post);
    pthread_t first = start(await_post), second = start(await_signal);
    pthread_kill(first, SIGUSR1);
    pthread_kill(second, SIGUSR2);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    pthread_t third = start(await_post);
    pthread_cancel(third);
    CHECK(pthread_join(third, &result) == 0 && result == PTHREAD_CANCELED);
}

static void machine(void) {
    unsigned drawn, read_too;
    cpu_set_t cpus;
    CHECK(getrandom(&drawn, sizeof drawn, 0) == sizeof drawn);
    CHECK(read(open("/dev/urandom", O_RDONLY), &read_too, sizeof read_too) == sizeof read_too);
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    race();
    printf("%d %ld cpus\n", CPU_COUNT(&cpus), sysconf(_SC_NPROCESSORS_ONLN));
    printf("%x %x %p %p\n", drawn, read_too, (void *)&counter, (void *)&printf);
}

static void outputs(void) {
    race();
    CHECK(write(1, "one\n", 4) == 4 && write(3, "three\n", 6) == 6);
}

static void *spin(void *unused) {
    while (counter == 0) {}
    return unused;
}

// Threads go round, and only time ends that.
static void patient(void) {
    pthread_t thread = start(spin);
    for (int i = 0; i < 8; i++)
        sleep(5);
    counter = 1;
    pthread_join(thread, NULL);
    race();
    for (time_t end = time(NULL) + 3; time(NULL) < end;)
        sched_yield();
}

static void *await_alarm(void *unused) {
    sigset_t set;
    int number;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    CHECK(sigwait(&set, &number) == 0);
    return unused;
}

static void timers(void) {
    struct itimerspec when = {0};
    struct timespec now;
    unsigned long expiries;
    sigset_t all;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_t thread = start(await_alarm);
    race();
    sleep(3600);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL) == 0);
    pthread_join(thread, NULL);
    clock_gettime(CLOCK_MONOTONIC, &when.it_value);
    when.it_value.tv_nsec += 1000000;
    CHECK(timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL) == 0);
    CHECK(read(timer, &expiries, sizeof expiries) == sizeof expiries);
    clock_gettime(CLOCK_MONOTONIC, &now);
    CHECK(now.tv_sec > when.it_value.tv_sec || now.tv_nsec >= when.it_value.tv_nsec);
}

static void *check_pinned(void *unused) {
    cpu_set_t cpus;
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1);
    CHECK(sched_getcpu() == 1);
    return unused;
}

static void identity(void) {
    char own[32] = {0};
    cpu_set_t cpus;
    race();
    CHECK(readlink("/proc/self", own, sizeof own - 1) > 0 && atoi(own) == getpid());
    CHECK(gettid() == getpid() && pthread_kill(pthread_self(), 0) == 0);
    CPU_ZERO(&cpus);
    CPU_SET(1, &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    check_pinned(NULL);
    pthread_join(start(check_pinned), NULL);
}

// Its daemon holds a lock for as long as it lives.
static void daemonise(void) {
    int file = open(argument, O_RDONLY);
    race();
    CHECK(flock(file, LOCK_EX | LOCK_NB) == 0 && pipe(ends) == 0);
    if (fork() == 0) {
        CHECK(setsid() > 0 && write(ends[1], "x", 1) == 1);
        usleep(200000);
        _exit(0);
    }
    CHECK(read(ends[0], &file, 1) == 1);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"input", input}, {"offset", offset}, {"files", files},     {"consume", consume},
                 {"drift", drift}, {"port", port},     {"hours", hours},     {"large", large},
                 {"child", child}, {"race", race},     {"signals", signals}, {"machine", machine},
                 {"outputs", outputs}, {"patient", patient}, {"timers", timers},
                 {"identity", identity}, {"daemon", daemonise},
                 {"move", move}, {"outside", outside}};
    argument = words[count - 1];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(words[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    return 2;
}
