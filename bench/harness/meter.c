// meter REPORT COMMAND...: runs COMMAND, and writes its wall seconds and peak RSS in KiB to REPORT.
// It exits with COMMAND's status, or 128+N for signal N, and passes SIGTERM on.
//
// Python can't take this measure itself: a child's peak RSS starts from that of its parent, which
// would hide everything smaller than the interpreter.

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t child;

static void pass_on(int signal_number) { kill(child, signal_number); }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int fail(const char *what) {
    perror(what);
    return 127;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: meter REPORT COMMAND...\n", stderr);
        return 2;
    }
    double begin = now();
    child = fork();
    if (child < 0) return fail("fork");
    if (child == 0) {
        execv(argv[2], argv + 2);
        return fail(argv[2]);
    }
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART}, NULL);

    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) < 0) return fail("wait4");
    double seconds = now() - begin;

    FILE *report = fopen(argv[1], "w");
    if (!report) return fail(argv[1]);
    fprintf(report, "%f %ld\n", seconds, usage.ru_maxrss);
    if (fclose(report) != 0) return fail(argv[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
