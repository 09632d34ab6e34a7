// status, stat and auxv describe the program's signals, filters and layout.
// link: pie static
#include "confinement/filter.h"
#include "text.h"
#include <sys/auxv.h>

#define GET_AUXV 0x41555856

static pthread_barrier_t step;
static pid_t other;

HANDLER(ignore) {}

static unsigned long stat_field(int position) {
    const char *field = strrchr(read_path("/proc/self/stat"), ')');
    for (int i = 2; i < position; i++) field = strchr(field, ' ') + 1;
    return strtoul(field, NULL, 10);
}

static void show(const char *path) {
    const char *text = read_path(path);
    const char *keys[] = {"SigPnd:", "SigBlk:", "SigIgn:", "SigCgt:", "NoNewPrivs:", "Seccomp:", "Seccomp_filters:"};
    for (int i = 0; i < LENGTH(keys); i++) printf("%s %lx\n", keys[i], value_of(text, keys[i], 16));
}

static void *wait_with_a_mask(UNUSED void *unused) {
    change_mask(SIG_BLOCK, SIGBUS);
    CHECK(raise(SIGBUS) == 0);
    other = gettid();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return NULL;
}

int main(UNUSED int count, char **args) {
    show("/proc/self/status");
    handle(SIGUSR1, ignore, 0);
    signal(SIGFPE, SIG_IGN);
    change_mask(SIG_BLOCK, SIGSEGV);
    pthread_barrier_init(&step, NULL, 2);
    pthread_t thread = start_thread(wait_with_a_mask, NULL);
    pthread_barrier_wait(&step);
    give_up_privileges();
    CHECK(answer_call(SYS_sync, SECCOMP_RET_ERRNO, SECCOMP_FILTER_FLAG_TSYNC) == 0);
    CHECK(answer_call(SYS_sync, SECCOMP_RET_ERRNO, 0) == 0);
    char path[64];
    sprintf(path, "/proc/self/task/%d/status", other);
    show(path);
    show("/proc/thread-self/status");
    pthread_barrier_wait(&step);
    join_thread(thread);

    for (int i = 32; i <= 34; i++) printf("field %d is %lx\n", i, stat_field(i));
    CHECK(stat_field(28) == (uintptr_t)(args - 1) && stat_field(48) == (uintptr_t)args[0]);
    CHECK(stat_field(26) <= (uintptr_t)show && (uintptr_t)show < stat_field(27));
    printf("code of %lu bytes, data of %lu\n", stat_field(27) - stat_field(26), stat_field(46) - stat_field(45));

    // A descriptor that stays open shows the present each time.
    char before[32] = "", after[32] = "";
    int statm = open("/proc/self/statm", O_RDONLY);
    CHECK(pread(statm, before, 31, 0) > 0 && map_pages(100, PROT_READ) && pread(statm, after, 31, 0) > 0);
    CHECK(atol(after) == atol(before) + 100);

    char **end = environ, copy[1024];
    while (*end++) {}
    ssize_t size = read(open("/proc/self/auxv", O_RDONLY), copy, sizeof copy);
    CHECK(size > 64 && memcmp(copy, end, size) == 0);
    memset(copy, 0, sizeof copy);
    if (prctl(GET_AUXV, copy, sizeof copy, 0, 0) >= 0) puts(memcmp(copy, end, size) ? "differs" : "same");

    int word, *address = NULL;
    void *head;
    size_t length;
    CHECK(syscall(SYS_get_robust_list, 0, &head, &length) == 0 && length == 24);
    CHECK(labs((char *)head - (char *)pthread_self()) < PAGE);
    syscall(SYS_set_tid_address, &word);
    printf("%d\n", prctl(PR_GET_TID_ADDRESS, &address) == 0 && address == &word);
}
