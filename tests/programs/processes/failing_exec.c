// An exec that fails gives the kernel's error and leaves the process as it was.
#include "check.h"

static void expect(const char *path, int error) {
    CHECK_FAILS(execl(path, path, NULL), error);
    printf("%s: %s\n", path, strerror(error));
}

int main(void) {
    int kept = open("/dev/null", O_RDONLY | O_CLOEXEC);
    write_file("plain", "#!/bin/sh\n", 0644);
    write_file("text", "no magic here\n", 0755);
    write_file("empty", "", 0755);
    write_file("stump", "\177ELF\2\1\1", 0755);
    write_file("orphan", "#!/missing/interpreter\n", 0755);
    write_file("circle", "#!./circle\n", 0755);
    expect("missing", ENOENT);
    expect("", ENOENT);
    expect("plain", EACCES);
    expect(".", EACCES);
    expect("plain/below", ENOTDIR);
    expect("text", ENOEXEC);
    expect("empty", ENOEXEC);
    expect("stump", ENOEXEC);
    expect("orphan", ENOENT);
    expect("circle", ELOOP);

    char *huge = memset(calloc(1, 200001), 'x', 200000);
    CHECK_FAILS(execl("/bin/true", "true", huge, NULL), E2BIG);
    CHECK_FAILS(syscall(SYS_execve, "/bin/true", 8L, NULL), EFAULT);
    CHECK(fcntl(kept, F_GETFD) == FD_CLOEXEC && !is_blocked(SIGTERM));
}
