// A borrower checks only once that the pool has a connection. Another can take it between the
// notification and the borrower's waking.
// finds: crash
#include <cassert>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

class Pool {
public:
    int borrow() {
        std::unique_lock lock(mutex);
#ifdef FIXED
        while (idle.empty()) returned.wait(lock);
#else
        if (idle.empty()) returned.wait(lock);
#endif
        assert(!idle.empty());
        int connection = idle.back();
        idle.pop_back();
        return connection;
    }

    void give_back(int connection) {
        std::lock_guard lock(mutex);
        idle.push_back(connection);
        returned.notify_one();
    }

private:
    std::mutex mutex;
    std::condition_variable returned;
    std::vector<int> idle{7};
};

int main() {
    Pool pool;
    auto query = [&](int times) {
        for (int i = 0; i < times; i++) pool.give_back(pool.borrow());
    };
    std::thread first(query, 2), second(query, 1);
    first.join();
    second.join();
}
