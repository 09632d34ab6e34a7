// A thread that has outlived the first can fork, and execute by descriptor or by its own link.
#include "proc/text.h"

static char **arguments;

static void *outlive(void *first) {
    join_thread((pthread_t)first);
    while (!strstr(read_path("/proc/self/status"), "zombie")) usleep(100);
    CHECK(*read_path("/proc/self/maps") == 0 && strstr(read_path("/proc/thread-self/maps"), "[stack]"));
    CHECK_FAILS(access("/proc/self/exe", F_OK), ENOENT);
    int program = open("/proc/thread-self/exe", O_PATH);
    CHECK(system("echo from a child") == 0);
    CHECK(fexecve(program, (char *[]){arguments[0], "again", NULL}, environ) == 0);
    return NULL;
}

int main(int count, char **args) {
    if (count > 1) return printf("%s, as the leader: %d\n", args[1], gettid() == getpid()) < 0;
    arguments = args;
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}
