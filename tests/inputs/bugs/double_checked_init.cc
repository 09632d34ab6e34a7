// Double-checked initialisation publishes a table before it is filled, so a thread that skips the
// lock can read it empty.
// finds: crash
#include <atomic>
#include <cassert>
#include <mutex>
#include <thread>

struct Squares {
    int of[4] = {};

    void fill() {
        for (int i = 0; i < 4; i++) of[i] = i * i;
    }
};

static const Squares &squares() {
    static std::atomic<Squares *> instance;
    static std::mutex mutex;
    if (!instance) {
        std::lock_guard lock(mutex);
        if (!instance) {
            auto *table = new Squares;
#ifdef FIXED
            table->fill();
            instance = table;
#else
            instance = table;
            table->fill();
#endif
        }
    }
    return *instance;
}

static void look_up(int side) {
    assert(squares().of[side] == side * side);
}

int main() {
    std::thread other(look_up, 2);
    look_up(3);
    other.join();
}
