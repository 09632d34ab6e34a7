// In a root with no /proc, /dev or /tmp, a program still maps files, forks and executes.
// link: static
#include "namespace.h"

static void *nothing(void *unused) { return unused; }

int main(int count, char **args) {
    if (count > 1) {
        CHECK_FAILS(access("/proc/self/exe", F_OK), ENOENT);
        join_thread(start_thread(nothing, NULL));
        return puts(args[1]) < 0;
    }
    become_root(0);
    CHECK(chroot(".") == 0);
    write_file("/text", "mapped", 0600);
    int text = open("/text", O_RDONLY);
    puts(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, text, 0));
    CHECK_FAILS(syscall(SYS_execveat, text, "", args, environ, AT_EMPTY_PATH), EACCES);

    pid_t child = fork();
    if (child == 0) CHECK(execl(args[0], args[0], "by name", NULL) == 0);
    CHECK(status_of(child) == 0);
    CHECK(fexecve(open(args[0], O_RDONLY), (char *[]){args[0], "by descriptor", NULL}, environ) == 0);
}
