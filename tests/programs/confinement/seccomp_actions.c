// Each answer of a seccomp filter has its effect, and the gravest of several filters wins.
// link: pie static
#include "filter.h"

HANDLER(emulate) {
    CHECK(info->si_code == 1 && info->si_errno == 77 && info->si_syscall == SYS_getpgid);
    CHECK(info->si_arch == AUDIT_ARCH_X86_64);
    CHECK(info->si_call_addr == (void *)REGISTERS(context)[REG_RIP]);
    CHECK(REGISTERS(context)[REG_RAX] == SYS_getpgid);
    REGISTERS(context)[REG_RAX] = REGISTERS(context)[REG_RDI] + 1;
}

static int status_after(uint32_t answer, bool blocks) {
    pid_t child = fork();
    if (child == 0) {
        if (blocks) change_mask(SIG_BLOCK, SIGSYS);
        CHECK(answer_call(SYS_getpgid, answer, 0) == 0);
        _exit(syscall(SYS_getpgid, 4));
    }
    return status_of(child);
}

static void *be_killed(UNUSED void *unused) {
    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_KILL_THREAD, 0) == 0);
    syscall(SYS_getpgid, 0);
    _exit(1);
}

int main(void) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    give_up_privileges();
    handle(SIGSYS, emulate, 0);
    CHECK(status_after(SECCOMP_RET_TRAP | 77, false) == 5);
    CHECK(status_after(SECCOMP_RET_TRAP | 77, true) == 128 + SIGSYS);
    CHECK(status_after(SECCOMP_RET_KILL_THREAD, false) == 128 + SIGSYS);
    CHECK(status_after(SECCOMP_RET_KILL_PROCESS, false) == 128 + SIGSYS);
    CHECK(status_after(0x12340000, false) == 128 + SIGSYS);
    join_thread(start_thread(be_killed, NULL));

    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_LOG, 0) == 0 && getpgid(0) > 0);
    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_TRACE, 0) == 0);
    CHECK_FAILS(getpgid(0), ENOSYS);
    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_ERRNO | EPERM, 0) == 0);
    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_USER_NOTIF, 0) == 0);
    CHECK_FAILS(getpgid(0), EPERM);
    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_ERRNO | 0xffff, 0) == 0);
    CHECK_FAILS(getpgid(0), 4095);
    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_ERRNO, 0) == 0 && getpgid(0) == 0);
    CHECK(answer_call(SYS_getpgid, SECCOMP_RET_TRAP | 77, 0) == 0 && getpgid(8) == 9);
    CHECK(prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER);
    CHECK_FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), EINVAL);
    puts("every answer had its effect");
}
