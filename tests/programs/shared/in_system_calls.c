// Calls read and write shared memory, also across the seam of a ring that is mapped twice.
#include "share.h"

#include <sys/uio.h>

static int ends[2];
static char *seam;

static void *receive(UNUSED void *argument) {
    CHECK(read(ends[0], seam - 3, 20) == 9);
    return NULL;
}

int main(void) {
    int file = sized(memfd_create("ring", 0), PAGE);
    char *ring = map_pages(3, PROT_NONE);
    CHECK(munmap(ring, 2 * PAGE) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(mmap(ring + i * PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED);
    seam = ring + PAGE;
    put(1, strcpy(ring + 100, "within\n"));
    put(1, strcpy(seam - 4, "across the seam\n"));
    CHECK(same(ring, "ss the seam\n"));

    struct iovec *parts = (struct iovec *)(ring + 256);
    parts[0] = (struct iovec){"private, ", 9};
    parts[1] = (struct iovec){seam - 4, 16};
    CHECK(writev(1, parts, 2) == 25);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    struct msghdr *message = (struct msghdr *)(ring + 512);
    *message = (struct msghdr){.msg_iov = parts, .msg_iovlen = 2};
    CHECK(sendmsg(ends[1], message, 0) == 25);
    parts[0] = (struct iovec){ring + 1000, 5};
    parts[1] = (struct iovec){seam - 8, 40};
    CHECK(recvmsg(ends[0], message, 0) == 25);
    printf("%.5s|%.20s", ring + 1000, seam - 8);

    struct mmsghdr several = {.msg_hdr = *message};
    CHECK(sendmmsg(ends[1], &several, 1, 0) == 1 && strlen(get(ends[0])) > 0);
    CHECK(write(open("file", O_WRONLY | O_CREAT, 0600), seam, 2 * PAGE) == PAGE);

    pthread_t reader = start_thread(receive, NULL);
    usleep(5000);
    CHECK(write(ends[1], "blocking", 9) == 9);
    join_thread(reader);
    puts(seam - 3);

    struct stat *status = (struct stat *)(ring + 2048);
    CHECK(stat(strcpy(ring + 1024, "."), status) == 0 && S_ISDIR(status->st_mode));
    struct timespec *time = (struct timespec *)(ring + 3000);
    CHECK(clock_gettime(CLOCK_REALTIME, time) == 0 && time->tv_sec > 0);
    *time = (struct timespec){0, 1000};
    CHECK(nanosleep(time, NULL) == 0);
    CHECK(msync(ring, 2 * PAGE, MS_SYNC) == 0);
    protect(ring, PROT_READ);
    CHECK_FAILS(stat(".", status), EFAULT);

    protect(ring, READ_WRITE);
    char **words = (char **)ring;
    words[0] = strcpy(ring + 100, "printenv");
    words[1] = strcpy(ring + 200, "WHERE");
    words[3] = strcpy(ring + 300, "WHERE=in shared memory");
    words[2] = words[4] = NULL;
    CHECK(execve("/usr/bin/printenv", words, words + 3) == 0);
}
