// Builds and installs seccomp filters.
#pragma once

#include "check.h"
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(answer) BPF_STMT(BPF_RET, answer)
#define ON_CALL(number, answer) BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1), RETURN(answer)

static inline long install(struct sock_filter *code, int length, int flags) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){length, code});
}

static inline void give_up_privileges(void) {
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
}

// Adds a filter that gives `answer` to one call, and allows the others.
static inline long answer_call(int number, uint32_t answer, int flags) {
    struct sock_filter code[] = {LOAD(nr), ON_CALL(number, answer), RETURN(SECCOMP_RET_ALLOW)};
    return install(code, LENGTH(code), flags);
}
