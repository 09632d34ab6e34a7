// One thread writes while the other waits in a system call.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ends[2], written;
static volatile int is_waiting;

static void *write_late(void *unused) {
    while (!is_waiting)
        usleep(1000);
    usleep(100000);
    written = 1; // writes
    write(ends[1], "x", 1);
    return unused;
}

int main(void) {
    pthread_t thread;
    char byte;
    long result = SYS_read;
    pipe(ends);
    pthread_create(&thread, NULL, write_late, NULL);
    is_waiting = 1;
    __asm__ volatile(".globl waits; waits: syscall"
                     : "+a"(result)
                     : "D"(ends[0]), "S"(&byte), "d"(1)
                     : "rcx", "r11", "memory");
    return pthread_join(thread, NULL);
}
