// Libraries are loaded and unloaded in turn, so that new code takes the place of old.
// link: pie non-pie
// libraries: doubling squaring
#include "check.h"
#include <dlfcn.h>

static int apply(const char *path, int value) {
    void *library = dlopen(path, RTLD_LAZY);
    CHECK(library != NULL);
    int result = ((int (*)(int))dlsym(library, "apply"))(value);
    CHECK(dlclose(library) == 0);
    return result;
}

int main(void) {
    for (int i = 3; i < 8; i++) {
        int doubled = apply("./doubling", i), squared = apply("./squaring", i);
        CHECK(doubled == 2 * i && squared == i * i);
        printf("%d %d\n", doubled, squared);
    }
}
