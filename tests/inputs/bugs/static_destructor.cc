// A detached thread reads a static vector, whose destructor runs when `main` returns.
// finds: use-after-free
#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

static std::vector<int> latencies{12, 7, 31, 9};
static std::atomic<int> reported;

static void report() {
    reported = std::accumulate(latencies.begin(), latencies.end(), 0);
}

int main() {
    std::thread reporter(report);
#ifdef FIXED
    reporter.join();
#else
    reporter.detach();
#endif
}
