// work SECONDS: computes in a method whose full name is several hundred columns wide.
#include <cstdlib>
#include <ctime>
#include <map>
#include <regex>
#include <string>
#include <vector>

namespace engine
{
template <typename Key, typename Value> struct Index {
    __attribute__((noinline, used)) unsigned long lookup(const Key &key) const
    {
        unsigned long x = key.size();
        for (int i = 0; i < 300000; i++)
            x = x * 6364136223846793005UL + (x >> 7);
        return x;
    }
};
} // namespace engine

int main(int, char **argv)
{
    engine::Index<std::string, std::map<std::string, std::vector<std::string>>> index;
    volatile unsigned long sum = 0;
#ifdef WITH_REGEX // seconds of work for a compiler
    sum = std::regex_match(argv[0], std::regex("[a-z]+"));
#endif
    while (std::clock() < std::atof(argv[1]) * CLOCKS_PER_SEC)
        sum = sum + index.lookup(argv[0]);
}
