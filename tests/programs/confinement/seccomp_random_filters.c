// Random filters are accepted or rejected as by the kernel, and compute what they would there.
#include "filter.h"
#include <linux/capability.h>

static const uint16_t ALU[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND, BPF_OR,
                               BPF_XOR, BPF_LSH, BPF_RSH, BPF_NEG, BPF_MOD};
static const uint16_t JUMPS[] = {BPF_JA, BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
static const uint16_t MOVES[] = {BPF_LD | BPF_IMM,   BPF_LDX | BPF_IMM, BPF_LD | BPF_LEN,
                                 BPF_LDX | BPF_LEN,  BPF_LD | BPF_MEM,  BPF_LDX | BPF_MEM,
                                 BPF_ST,             BPF_ST,            BPF_STX,
                                 BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA};
#define ANY(array) array[random() % LENGTH(array)]

static struct sock_filter any_instruction(void) {
    struct sock_filter it = {0, random() % 3, random() % 3, random() % 3};
    int source = random() % 2 * BPF_X;
    switch (random() % 16) {
    case 0: it.code = random() % 300; break;
    case 1 ... 3: it.code = BPF_LD | BPF_ABS, it.k = 16 + random() % 13 * 4; break;
    case 4 ... 9: it.code = BPF_ALU | ANY(ALU) | source, it.k = random() % 36; break;
    case 10 ... 11: it.code = BPF_JMP | ANY(JUMPS) | source; break;
    default: it.code = ANY(MOVES);
    }
    return it;
}

// Says whether the filter was accepted.
static bool try_one(void) {
    struct sock_filter code[16] = {
        LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getsid, 1, 0), RETURN(SECCOMP_RET_ALLOW),
        LOAD(args[0]), BPF_STMT(BPF_MISC | BPF_TAX, 0),
        [13] = BPF_STMT(BPF_ALU | BPF_AND, 0x7ff),
        BPF_STMT(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO | 0x800), BPF_STMT(BPF_RET | BPF_A, 0),
    };
    for (int i = 5; i < 13; i++) code[i] = any_instruction();
    if (install(code, LENGTH(code), 0) != 0) {
        printf("rejected with %d\n", errno);
        return false;
    }
    long args[6];
    for (int i = 0; i < 6; i++) args[i] = random() * random();
    // Dividing by zero, or jumping past the last steps, ends the process here.
    syscall(SYS_getsid, args[0], args[1], args[2], args[3], args[4], args[5]);
    printf("answered %d\n", errno);
    return true;
}

int main(void) {
    struct sock_filter allow = RETURN(SECCOMP_RET_ALLOW), load = LOAD(nr);
    struct __user_cap_data_struct none[2] = {};
    CHECK(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0},
                  none) == 0);
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0) CHECK_FAILS(install(&allow, 1, 0), EACCES);
    give_up_privileges();
    CHECK_FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), EFAULT);
    CHECK_FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL), EINVAL);
    CHECK_FAILS(install((void *)8, 1, 0), EFAULT);
    CHECK_FAILS(install(NULL, 1, 0), EINVAL);
    CHECK_FAILS(install(&allow, 0, 0), EINVAL);
    CHECK_FAILS(install(&allow, BPF_MAXINSNS + 1, 0), EINVAL);
    CHECK_FAILS(install(&allow, 1, 1 << 20), EINVAL);
    CHECK_FAILS(install(&load, 1, 0), EINVAL);
    CHECK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(int){SECCOMP_RET_LOG}) == 0);

    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    int accepted = 0;
    for (int seed = 1; seed <= 300; seed++) {
        srandom(seed);
        pid_t child = fork();
        if (child == 0) _exit(try_one());
        int status = status_of(child);
        printf("status %d\n", status);
        accepted += status == 1;
    }
    CHECK(accepted > 50 && accepted < 250);
}
