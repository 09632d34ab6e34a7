// The link to the executable outlasts its name, and only the program's descriptors are listed.
#include "text.h"
#include <dirent.h>

static void list(const char *path) {
    DIR *folder = opendir(path);
    for (struct dirent *entry; (entry = readdir(folder));) printf("%s ", entry->d_name);
    puts(path);
    closedir(folder);
}

int main(int count, char **args) {
    char target[4096] = "", path[64];
    CHECK(readlinkat(open("/proc/thread-self", O_PATH), "exe", target, sizeof target - 1) > 0);
    printf("%s is named %s", strrchr(target, '/'), read_path("/proc/self/comm"));
    if (count > 1) return 0;

    list("/dev/fd");
    list("/proc/thread-self/fdinfo");
    for (int fd = 1000; fd < 1030; fd++) {
        sprintf(path, "/proc/self/fd/%d", fd);
        CHECK_FAILS(readlink(path, target, sizeof target), ENOENT);
    }
    CHECK(symlink("/proc/self/exe", "link") == 0 && readlink("link", target, sizeof target) == 14);

    struct stat by_name, by_link;
    CHECK(stat(args[0], &by_name) == 0 && unlink(args[0]) == 0);
    CHECK(stat("/proc/self/exe", &by_link) == 0 && by_link.st_ino == by_name.st_ino);
    CHECK(execl("/proc/self/exe", args[0], "again", NULL) == 0);
}
