// Files are made, read, described, listed and renamed, and replay needs none of them.
// link: pie static
#include "check.h"
#include <dirent.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

int main(void) {
    CHECK(mkdir("folder", 0700) == 0 && chdir("folder") == 0);
    puts(getcwd(NULL, 0));
    write_file("first", "hello, world", 0600);
    CHECK(rename("first", "second") == 0 && symlink("second", "link") == 0);
    CHECK_FAILS(open("first", O_RDONLY), ENOENT);

    int fd = open("link", O_RDWR), waiting;
    char left[6] = "", right[32] = "untouched beyond";
    CHECK(pwrite(fd, "W", 1, 7) == 1 && flock(fd, LOCK_EX) == 0 && fsync(fd) == 0);
    CHECK(ioctl(fd, FIONREAD, &waiting) == 0 && waiting == 12);
    CHECK(readv(fd, (struct iovec[]){{left, 5}, {right, 31}}, 2) == 12);
    printf("%s|%s\n", left, right);
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK);

    struct statx about;
    CHECK(ftruncate(fd, 100) == 0 && statx(AT_FDCWD, "link", 0, STATX_SIZE, &about) == 0);
    CHECK(about.stx_size == 100 && lseek(fd, 0, SEEK_END) == 100);
    struct dirent **entries;
    CHECK(scandir(".", &entries, NULL, alphasort) == 4);
    for (int i = 0; i < 4; i++) puts(entries[i]->d_name);
}
