// Closing a connection frees its buffer and only then forgets it, so two threads that close at once
// both free it.
// finds: double-free
#include <atomic>
#include <thread>

class Connection {
public:
    void close() {
#ifdef FIXED
        delete[] buffer.exchange(nullptr);
#else
        if (char *owned = buffer) {
            delete[] owned;
            buffer = nullptr;
        }
#endif
    }

private:
    std::atomic<char *> buffer{new char[256]};
};

int main() {
    Connection connection;
    std::thread on_hang_up(&Connection::close, &connection);
    connection.close();
    on_hang_up.join();
}
