// Two threads add to one vector, and an atomic that they also use orders nothing of that.
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace shop {
struct Account {
    std::atomic<int> visits;
    int balance;
} account;
}

int main() {
    std::vector<int> sales;
    sales.reserve(8);
    std::thread clerk([&] {
        shop::account.visits.store(1, std::memory_order_release);
        shop::account.balance = 10; // field
        sales.push_back(1); // vector
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (shop::account.visits.load(std::memory_order_acquire) >= 0)
        shop::account.balance = 20; // field
    sales.push_back(2); // vector
    clerk.join();
}
