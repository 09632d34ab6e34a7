// Exceptions unwind through destructors and across threads, and an uncaught one aborts.
// link: pie non-pie static
// status: 134
#include "check.h"
#include <future>
#include <stdexcept>

static int destroyed;

struct Counted {
    ~Counted() { destroyed++; }
};

static NOINLINE void descend(int depth) {
    Counted counted;
    if (depth == 1) throw std::runtime_error("the bottom");
    if (depth > 1) descend(depth - 1);
}

int main() {
    for (int i = 0; i < 100; i++) {
        try {
            descend(10);
        } catch (const std::exception &error) {
            CHECK(same(error.what(), "the bottom"));
        }
    }
    CHECK(destroyed == 1000);
    try {
        std::async(std::launch::async, descend, 5).get();
    } catch (const std::runtime_error &error) {
        printf("%s, from a thread, after %d destructors\n", error.what(), destroyed);
    }
    descend(1);
}
