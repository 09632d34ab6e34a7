// The lists of mappings show the program's own, by any path, and all of them.
// link: pie non-pie static
#include "text.h"
#include <sys/auxv.h>

struct mapping {
    unsigned long start, end;
    char access[5], name[256];
};

static bool parse(const char *line, struct mapping *it) {
    it->name[0] = 0;
    return sscanf(line, "%lx-%lx %4s %*x %*x:%*x %*u%*[ ]%255[^\n]", &it->start, &it->end,
                  it->access, it->name) >= 3;
}

static const char *next(const char *line) { return strchr(line, '\n') + 1; }

static struct mapping find(const char *text, const void *address) {
    struct mapping it;
    for (;; text = next(text)) {
        CHECK(*text);
        if (parse(text, &it) && it.start <= (uintptr_t)address && (uintptr_t)address < it.end) return it;
    }
}

// Returns the kilobytes that are listed. Only the kernel's own pages differ when recorded.
static unsigned long total(const char *text, bool prints) {
    unsigned long sum = 0;
    char last[5] = "";
    for (struct mapping it; *text; text = next(text)) {
        if (!parse(text, &it) || same(it.name, "[vsyscall]")) continue;
        sum += (it.end - it.start) / 1024;
        // Whether the kernel joins like neighbours depends on how they were mapped.
        if (prints && strstr(it.name, "/maps") && !same(it.access, last)) printf("%s %s\n", it.access, it.name);
        strcpy(last, it.access);
        CHECK(!strstr(it.name, "backspin-engine") && !strstr(it.name, "memfd"));
    }
    return sum;
}

static void *check_paths(void *pages) {
    char by_pid[64], by_tid[64];
    sprintf(by_pid, "/proc/%d/smaps", getpid());
    sprintf(by_tid, "task/%d/maps", gettid());
    int self = open("/proc/self", O_PATH);
    CHECK(chdir("/proc/thread-self") == 0);
    const char *paths[] = {by_pid, "/proc/thread-self/maps", "maps", "/dev/fd/../maps"};
    unsigned long size = total(read_at(self, by_tid), false);
    CHECK(size < 64 << 10 && size == value_of(read_path("status"), "VmSize:", 10));
    CHECK(size == strtoul(read_path("statm"), NULL, 10) * 4);
    for (int i = 0; i < LENGTH(paths); i++) CHECK(total(read_path(paths[i]), false) == size);

    char start[32];
    sprintf(start, "\n%lx-", (uintptr_t)pages + PAGE);
    const char *details = strstr(read_path("smaps"), start);
    CHECK(value_of(details, "Size:", 10) == 8 && value_of(details, "Rss:", 10) == 4);
    CHECK(strncmp(strstr(details, "VmFlags:"), "VmFlags: rd wr ex ", 18) == 0);
    return NULL;
}

int main(void) {
    char *pages = map_pages(4, PROT_NONE), *heap = sbrk(PAGE), local;
    int fd = open("/proc/self/maps", O_RDONLY);
    const char *text = read_rest(fd);
    total(text, true);
    CHECK(same(find(text, &local).name, "[stack]") && same(find(text, heap).name, "[heap]"));
    struct mapping vdso = find(text, (void *)getauxval(AT_SYSINFO_EHDR));
    CHECK(same(vdso.name, "[vdso]") && same(vdso.access, "r-xp"));
    CHECK(!strstr(strstr(text, "[vdso]") + 1, "[vdso]"));
    CHECK(same(find(text, pages + PAGE).access, "---p"));

    // Code that has run from a writable page doesn't change how that is listed.
    CHECK(mprotect(pages + PAGE, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    pages[PAGE] = (char)0xc3;
    ((void (*)(void))(pages + PAGE))();
    int copy = dup(fd);
    CHECK(close(fd) == 0 && lseek(copy, 0, SEEK_CUR) > 0 && lseek(copy, 0, SEEK_SET) == 0);
    struct mapping code = find(read_rest(copy), pages + PAGE);
    CHECK(same(code.access, "rwxp") && code.end - code.start == 2 * PAGE);

    char *executable_only = map_pages(1, PROT_EXEC);
    CHECK(same(find(read_path("/proc/self/maps"), executable_only).access, "--xp"));

    int file = open("shared", O_RDWR | O_CREAT, 0600);
    char *shared = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    protect(shared, PROT_READ);
    struct mapping rest = find(read_path("/proc/self/maps"), shared + PAGE);
    CHECK(same(rest.access, "rw-s") && rest.end - rest.start == 2 * PAGE && strstr(rest.name, "/shared"));

    pthread_attr_t attributes;
    char *stack;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, (void **)&stack, &size) == 0);
    CHECK(stack < &local && &local < stack + size);
    join_thread(start_thread(check_paths, pages));
}
