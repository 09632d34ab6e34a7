// The program sees its own path, name, command line, environment and auxiliary vector.
// link: pie non-pie static static-pie
#include "check.h"
#include <elf.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

extern const Elf64_Ehdr __ehdr_start;
extern const char _start[];

int main(UNUSED int count, char **args) {
    char path[4096] = "", name[16];
    CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    CHECK(same(path, realpath(args[0], NULL)));
    struct stat by_link, by_name;
    CHECK(fstat(open("/proc/self/exe", O_RDONLY), &by_link) == 0 && stat(path, &by_name) == 0);
    CHECK(by_link.st_ino == by_name.st_ino);
    CHECK(prctl(PR_GET_NAME, name) == 0);
    printf("%s is named %s and %s", path, name, get(open("/proc/self/comm", O_RDONLY)));
    CHECK(same(get(open("/proc/self/cmdline", O_RDONLY)), args[0]));

    CHECK(getauxval(AT_ENTRY) == (uintptr_t)_start);
    CHECK(getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    CHECK(getauxval(AT_PHNUM) == __ehdr_start.e_phnum && getauxval(AT_PAGESZ) == PAGE);
    CHECK(getauxval(AT_UID) == getuid() && getauxval(AT_SECURE) == 0 && getauxval(AT_RANDOM) != 0);
    CHECK(memcmp((void *)getauxval(AT_SYSINFO_EHDR), ELFMAG, SELFMAG) == 0);
    printf("%s on %s\n", (char *)getauxval(AT_EXECFN), (char *)getauxval(AT_PLATFORM));
    for (char **variable = environ; *variable; variable++) puts(*variable);
}
