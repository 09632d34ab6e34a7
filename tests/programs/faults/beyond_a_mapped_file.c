// Touching a mapping past the end of its file raises SIGBUS.
#include "context.h"

int main(void) {
    write_file("short", "abc", 0600);
    char *file = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, open("short", O_RDONLY), 0);
    CHECK(same(file, "abc") && file[PAGE - 1] == 0);
    skip = true;
    prepare();
    before[REG_RBX] = (greg_t)file + PAGE;
    RUN("1: mov (%%rbx),%%rax");
    expect("past the end", SIGBUS, file + PAGE);
}
