// C++'s own kinds of values, and calls that an exception ends.
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace shop {
enum class Size { Small, Large };

struct Base {
    int id = 7;
};

struct Item : Base {
    std::string name;
    Size size = Size::Large;
    static int made;

    __attribute__((noinline)) int weigh(const std::vector<int> &parts, int &total) const {
        for (int part : parts)
            total += part;
        std::printf("%s\n", name.c_str()); // weighs
        return total + id;
    }
};

int Item::made = 3;
std::vector<std::string> labels;
int count;
} // namespace shop

namespace yard {
int count;
}

__attribute__((noipa)) int check(int n) {
    if (n % 2)
        throw std::runtime_error("odd");
    return n;
}

__attribute__((noipa)) int relay(int n) {
    std::string held(40, 'x');
    return check(n) + static_cast<int>(held.size());
}

__attribute__((noipa)) std::string greet(const std::string &name) { return "hello " + name; }

int main(int argc, char **) {
    auto item = std::make_unique<shop::Item>();
    item->name = greet("a name that is too long to be kept inline");
    shop::labels = {"one", "two"};
    int total = argc;
    shop::count = item->weigh({1, 2, 3}, total);
    for (int n = 0; n < 4; n++) {
        try {
            yard::count += relay(n);
        } catch (const std::exception &) {
            shop::Item::made++;
        }
    }
}
