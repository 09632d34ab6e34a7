// Threads, signals, system calls and string instructions, which all write to one page.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE ((struct page *)0x10000000)

// The rest of the page is a stack.
struct page {
    volatile unsigned long words[32];
    volatile unsigned char bytes[256];
    volatile int signals;
};

static __thread unsigned long state;
static int ends[2];

static void on_signal(int number) {
    PAGE->signals += number;
}

static unsigned long next(void) {
    return state = state * 6364136223846793005 + 1442695040888963407;
}

__attribute__((noinline)) static unsigned long descend(int depth) {
    unsigned long kept = next() >> 40;
    return depth == 0 ? kept : descend(depth - 1) ^ kept;
}

static void *work(void *seed) {
    state = (unsigned long)seed;
    for (int round = 0; round < 900; round++) {
        unsigned long choice = next() >> 33;
        unsigned char *place = (unsigned char *)PAGE->bytes + choice / 16 % 192;
        unsigned long count = 40;
        switch (choice % 16) {
        case 0:
            __asm__ volatile("rep stosb" : "+D"(place), "+c"(count) : "a"(round) : "memory");
            break;
        case 1:
            __asm__ volatile("movups %1, %%xmm1; movups %%xmm1, %0"
                             : "=m"(*(char(*)[16])place)
                             : "m"(PAGE->words[round % 30])
                             : "xmm1");
            break;
        case 2:
            __atomic_fetch_add(&PAGE->words[round % 32], 3, __ATOMIC_SEQ_CST);
            break;
        case 3:
            if (getrandom(place, 5, 0) < 0 || sched_yield() < 0)
                _exit(1);
            break;
        case 4:
            __asm__ volatile("btcq %1, %0" : "+m"(PAGE->words[8]) : "r"((long)(round % 900) - 400) : "memory");
            break;
        case 5:
            if (round % 8 == 0)
                raise(SIGUSR1);
            break;
        case 6:
            PAGE->words[31] = __builtin_ia32_rdtsc();
            break;
        default:
            PAGE->words[choice / 16 % 32] += descend(choice % 5);
        }
    }
    return NULL;
}

static void *read_last(void *seed) {
    work(seed);
    return (void *)read(ends[0], (void *)PAGE->bytes, 4);
}

static void work_on_page(void) {
    work((void *)3);
}

int main(void) {
    mmap(PAGE, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    static char signal_stack[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 200}}, NULL);

    pthread_t threads[2];
    if (pipe(ends) != 0)
        return 1;
    pthread_create(&threads[0], NULL, read_last, (void *)1);
    pthread_create(&threads[1], NULL, work, (void *)2);
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = (char *)PAGE + 1024, .ss_size = 3072};
    there.uc_link = &here;
    makecontext(&there, work_on_page, 0);
    swapcontext(&here, &there);
    pthread_join(threads[1], NULL);
    return write(ends[1], "last", 4) != 4 || pthread_join(threads[0], NULL) != 0;
}
