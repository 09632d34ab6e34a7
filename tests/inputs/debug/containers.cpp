#include <map>
#include <stdexcept>
#include <string>
#include <vector>

int main() {
    std::vector<int> numbers{1, 2, 3};
    std::map<std::string, int> ages{{"oak", 300}};
    numbers.push_back(ages["oak"]); // grows
    return numbers.at(7);           // throws
}
