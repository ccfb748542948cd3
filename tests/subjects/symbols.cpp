// A program with templates, inlined calls, aliases and calls into libraries, to be named.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace shapes
{

inline __attribute__((always_inline)) long square(long side)
{
    return side * side;
}

inline __attribute__((always_inline)) long cube(long side)
{
    return square(side) * side + std::rand();
}

template <typename Number> struct Stack {
    __attribute__((noinline)) Number volume(Number *sides, int count) const
    {
        std::sort(sides, sides + count);
        Number sum = 0;
        for (int i = 0; i < count; i++)
            sum += cube(sides[i]);
        return sum;
    }
};

} // namespace shapes

extern "C" {
__attribute__((noinline)) long __measure(const char *text)
{
    return 3 * static_cast<long>(std::strlen(text));
}
long measure(const char *) __attribute__((alias("__measure")));
long measure_text(const char *) __attribute__((alias("__measure")));
long measure_text_weakly(const char *) __attribute__((weak, alias("__measure")));
}

int main(int count, char **words)
{
    long sides[] = {count, measure(words[0]), 5};
    std::printf("%ld\n", shapes::Stack<long>().volume(sides, std::min(count, 3)));
}
