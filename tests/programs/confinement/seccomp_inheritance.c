// Filters pass to new threads, children and programs, and to other threads only on request.
#include "filter.h"

static pthread_barrier_t step;
static pid_t stray;

static void *expect_bound(UNUSED void *unused) {
    CHECK_FAILS(getsid(0), EDOM);
    return NULL;
}

static void *become_bound(UNUSED void *unused) {
    pthread_barrier_wait(&step);
    CHECK(getsid(0) >= 0);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    expect_bound(NULL);
    CHECK(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1);
    CHECK(answer_call(SYS_sync, SECCOMP_RET_ERRNO, 0) == 0);
    stray = gettid();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return NULL;
}

static long synchronize(int flags) {
    return answer_call(SYS_sync, SECCOMP_RET_ERRNO, SECCOMP_FILTER_FLAG_TSYNC | flags);
}

int main(int count, char **args) {
    if (count > 1) {
        expect_bound(NULL);
        CHECK(prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER);
        return puts(args[1]) < 0;
    }
    pthread_barrier_init(&step, NULL, 2);
    pthread_t older = start_thread(become_bound, NULL);
    give_up_privileges();
    CHECK(answer_call(SYS_getsid, SECCOMP_RET_ERRNO | EDOM, 0) == 0);
    join_thread(start_thread(expect_bound, NULL));
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    CHECK(synchronize(0) == 0);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    CHECK(synchronize(0) == stray);
    CHECK_FAILS(synchronize(SECCOMP_FILTER_FLAG_TSYNC_ESRCH), ESRCH);
    pthread_barrier_wait(&step);
    join_thread(older);

    pid_t child = fork();
    if (child == 0) CHECK(execl(args[0], args[0], "bound after fork and exec", NULL) == 0);
    CHECK(status_of(child) == 0);
    child = vfork();
    if (child == 0) _exit(execl(args[0], args[0], "bound after vfork and exec", NULL));
    CHECK(status_of(child) == 0);
}
