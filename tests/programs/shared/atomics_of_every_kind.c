// Racing processes lose no atomic update, in any kind of shared memory.
#include "share.h"

#include <sys/shm.h>

enum { PROCESSES = 3, ROUNDS = 6000 };

static struct {
    unsigned __int128 pair;
    long wide, guarded;
    int swapped, lock, bit_lock;
    short narrow;
    char byte;
    long under_bit;
} *shared;

static bool test_and_set(int *word, long bit) {
    bool was_set;
    __asm__ volatile("lock btsq %2, %0" : "+m"(*word), "=@ccc"(was_set) : "r"(bit) : "memory");
    return was_set;
}

static void add_to_pair(void) {
    uint64_t low = 0, high = 0;
    for (bool done = false; !done;)
        __asm__ volatile("lock cmpxchg16b %0"
                         : "+m"(shared->pair), "+a"(low), "+d"(high), "=@ccz"(done)
                         : "b"(low + 1), "c"(high + 2));
}

static void race(UNUSED int index) {
    for (int i = 0; i < ROUNDS; i++) {
        __atomic_fetch_add(&shared->wide, 1, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(&shared->narrow, 1, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(&shared->byte, 1, __ATOMIC_SEQ_CST);
        for (int seen = 0; !__atomic_compare_exchange_n(&shared->swapped, &seen, seen + 1, false,
                                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);)
            continue;
        add_to_pair();
        while (__atomic_exchange_n(&shared->lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
        shared->guarded++;
        __atomic_store_n(&shared->lock, 0, __ATOMIC_RELEASE);
        if (i % 20 == 0) {
            while (test_and_set(&shared->bit_lock, 3)) sched_yield();
            shared->under_bit++;
            __atomic_fetch_and(&shared->bit_lock, 0, __ATOMIC_RELEASE);
        }
    }
}

static void *system_v(void) {
    int id = shmget(IPC_PRIVATE, PAGE, 0600);
    void *memory = shmat(id, NULL, 0);
    CHECK(memory != (void *)-1 && shmctl(id, IPC_RMID, NULL) == 0);
    return memory;
}

int main(void) {
    void *kinds[] = {share(PAGE, -1), share(PAGE, sized(memfd_create("shared", 0), PAGE)),
                     share(PAGE, sized(open("file", O_RDWR | O_CREAT, 0600), PAGE)), system_v()};
    for (int i = 0; i < LENGTH(kinds); i++) {
        shared = kinds[i];
        run_processes(PROCESSES, race);
        printf("%ld %ld %d %d %d %ld %ld %ld\n", shared->wide, shared->guarded, shared->swapped,
               shared->narrow, shared->byte, shared->under_bit, (long)shared->pair,
               (long)(shared->pair >> 64));
    }
    CHECK(shmdt(shared) == 0);
    CHECK_FAILS(shmdt(shared), EINVAL);
}
