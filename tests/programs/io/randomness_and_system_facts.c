// Random bytes, ids and the state of the system are the same in replay.
// varies
#include "check.h"
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

int main(void) {
    uint64_t first, second;
    CHECK(getrandom(&first, 8, 0) == 8 && getentropy(&second, 8) == 0 && first != second);
    printf("%lx %lx %s", first, second, get(open("/proc/sys/kernel/random/uuid", O_RDONLY)));
    struct sysinfo system;
    struct utsname names;
    struct rusage usage;
    cpu_set_t processors;
    CHECK(sysinfo(&system) == 0 && uname(&names) == 0 && getrusage(RUSAGE_SELF, &usage) == 0);
    CHECK(sched_getaffinity(0, sizeof processors, &processors) == 0);
    CHECK(CPU_ISSET(sched_getcpu(), &processors));
    printf("%lu free on %s, %ld faults\n", system.freeram, names.release, usage.ru_minflt);
    printf("process %d of %d, on processor %d\n", getpid(), getppid(), sched_getcpu());
}
