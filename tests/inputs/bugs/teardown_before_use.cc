// A service closes its log once the workers have ended, and forgets that the thread it started
// first writes there too.
// finds: crash
#include <cassert>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

class Log {
public:
    void write(const char *line) {
        std::lock_guard lock(mutex);
        assert(open);
        lines.emplace_back(line);
    }

    void close() {
        std::lock_guard lock(mutex);
        open = false;
        lines.clear();
    }

private:
    std::mutex mutex;
    std::vector<std::string> lines;
    bool open = true;
};

int main() {
    Log log;
    std::thread announcer([&] { log.write("started"); });
    for (const char *stage : {"fetched", "built", "tested"}) {
        std::thread worker([&] { log.write(stage); });
        worker.join();
    }
#ifdef FIXED
    announcer.join();
    log.close();
#else
    log.close();
    announcer.join();
#endif
}
