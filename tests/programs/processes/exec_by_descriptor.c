// fexecve runs an open file, even one that never had a name.
#include "check.h"
#include <sys/sendfile.h>

static void run(int fd, char *word) {
    pid_t child = fork();
    if (child == 0) CHECK(fexecve(fd, (char *[]){"echo", word, NULL}, environ) == 0);
    CHECK(status_of(child) == 0);
}

int main(void) {
    int file = open("/bin/echo", O_RDONLY | O_CLOEXEC), memory = memfd_create("copy", MFD_CLOEXEC);
    run(file, "opened");
    run(open("/bin/echo", O_PATH), "path");
    while (sendfile(memory, file, NULL, 1 << 20) > 0) {}
    run(memory, "memory");
}
