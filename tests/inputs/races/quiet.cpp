// Uses the C++ library's ways of sharing between threads. None of it races.
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <future>
#include <iostream>
#include <latch>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

static const std::map<std::string, int> &table() {
    static const std::map<std::string, int> made = [] {
        std::this_thread::yield();
        return std::map<std::string, int>{{"a rather long key, kept on the heap", 1}};
    }();
    return made;
}

// Its indices see only loads and release stores, so no locked instruction gives them away.
struct Ring {
    std::string slots[4];
    std::atomic<unsigned> head{0}, tail{0};
    std::atomic<bool> is_done{false};
    std::atomic<std::string *> note{nullptr};
};

static void ring() {
    auto ring = std::make_unique<Ring>();
    std::jthread producer([&] {
        for (unsigned i = 0; i < 100; i++) {
            while (i - ring->head.load(std::memory_order_acquire) == 4) std::this_thread::yield();
            ring->slots[i % 4] = std::string(40, 'x');
            ring->tail.store(i + 1, std::memory_order_release);
        }
        ring->note.store(new std::string("last"), std::memory_order_release);
        std::atomic_thread_fence(std::memory_order_release);
        ring->is_done.store(true, std::memory_order_relaxed);
    });
    for (unsigned i = 0; i < 100; i++) {
        while (ring->tail.load(std::memory_order_acquire) == i) std::this_thread::yield();
        assert(std::string(std::move(ring->slots[i % 4])).size() == 40);
        ring->head.store(i + 1, std::memory_order_release);
    }
    while (!ring->is_done) std::this_thread::yield();
    delete ring->note.load();
}

static void futures() {
    std::promise<std::vector<int>> promise;
    std::shared_future<std::vector<int>> shared = promise.get_future();
    auto sum = [shared] { return shared.get()[0] + shared.get()[1]; };
    auto first = std::async(std::launch::async, sum), second = std::async(std::launch::async, sum);
    std::this_thread::yield();
    promise.set_value({1, 2});
    assert(first.get() + second.get() == 6);
    try {
        std::async(std::launch::async, [] { throw std::runtime_error("across threads"); }).get();
    } catch (const std::runtime_error &error) {
        std::cout << error.what() << std::endl;
    }
}

static void locks() {
    std::mutex mutex;
    std::shared_mutex shared;
    std::condition_variable changed;
    std::once_flag once;
    std::latch latch(4);
    std::binary_semaphore semaphore(1);
    std::atomic_flag flag;
    std::vector<int> guarded, mostly_read;
    int counts[3] = {}, arrived[4] = {};
    auto owned = std::make_shared<std::vector<int>>(100, 1);
    std::vector<std::jthread> threads;
    for (int id = 0; id < 4; id++) {
        threads.emplace_back([&, id, owned, weak = std::weak_ptr(owned)]() mutable {
            thread_local std::string own(100, 'x');
            std::call_once(once, [&] { counts[0] = 1; });
            for (int round = 0; round < 50; round++) {
                own[round] += table().begin()->second + counts[0] + weak.lock()->at(round);
                { std::unique_lock lock(shared); mostly_read.push_back(id); }
                { std::shared_lock lock(shared); own[round] += mostly_read.back(); }
                semaphore.acquire(), counts[1]++, semaphore.release();
                while (flag.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
                counts[2]++;
                flag.clear(std::memory_order_release);
                if (round % 10 == 0) std::this_thread::yield();
            }
            arrived[id] = 1;
            latch.arrive_and_wait();
            assert(arrived[(id + 1) % 4]);
            owned.reset();
            std::cout << id << std::endl;
            std::lock_guard lock(mutex);
            guarded.push_back(id);
            changed.notify_one();
        });
    }
    owned.reset();
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return guarded.size() == 4; });
}

int main() {
    ring();
    futures();
    locks();
}
