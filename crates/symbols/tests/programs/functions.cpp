#define KEEP __attribute__((noipa))

namespace app {
struct Server {
    KEEP int handle(int x) { return x + 1; }
    KEEP int handle(double) const { return 2; }
    KEEP int operator()() { return 3; }
    KEEP __attribute__((abi_tag("v2"))) int tagged() { return 4; }
};

struct WebServer {
    KEEP int handle() { return 5; }
};

template <class T> KEEP T twice(T x) { return x + x; }
}

int main() {
    app::Server server;
    return server.handle(1) + server.handle(1.0) + server() + server.tagged() +
           app::WebServer().handle() + app::twice(1) + app::twice(1L);
}
