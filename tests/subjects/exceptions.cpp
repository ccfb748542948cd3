// Usage: exceptions [sealed|listed]. With an argument it must end in std::terminate.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <sys/sdt.h>
#ifdef LARGE
#include <map>
#include <regex>
#endif

#define KEEP __attribute__((noinline))

struct Noisy {
    int number;
    KEEP ~Noisy()
    {
        std::printf("~%d ", number);
    }
};

KEEP void fail(int how)
{
    DTRACE_PROBE1(exceptions, failing, how);
    switch (how) {
    case 1:
        throw 1;
    case 2:
        throw std::out_of_range("range");
    case 3:
        throw std::string("text");
    case 4:
        throw 4.0;
    }
}

KEEP int sealed(int how) noexcept
{
    fail(how);
    return 3;
}

KEEP int listed(int how) throw(int, std::logic_error)
{
    Noisy noisy{how};
    fail(how);
    return 4;
}

// Arguments on the stack make the unwinder drop them before the landing pad runs.
KEEP int many(int a, int b, int c, int d, int e, int f, int g, int how)
{
    fail(how);
    return a + b + c + d + e + f + g;
}

KEEP int catches(int how)
{
    Noisy outer{10};
    try {
        Noisy inner{11};
        return many(how, 2, 3, 4, 5, 6, 7, how) + listed(0);
    } catch (int number) {
        return 100 + number;
    } catch (const std::logic_error &) {
        return 200;
    } catch (const std::string &) {
        throw;
    }
}

int main(int argc, char **argv)
{
    int (*volatile forbids)(int) = argc > 1 && argv[1][0] == 's' ? sealed : listed;
    for (int how = 0; how < 5; how++) {
        try {
            std::printf("%d\n", argc > 1 ? forbids(how) : catches(how));
        } catch (...) {
            std::printf("caught %d\n", how);
        }
        std::fflush(stdout);
    }
#ifdef LARGE
    std::map<std::string, bool> matches;
    for (const char *pattern : {"a+b*", "[[:digit:]]{2}|x", "(", "\\w\\b"}) {
        try {
            matches[pattern] = std::regex_search("aab 12", std::regex(pattern));
        } catch (const std::regex_error &) {
            std::puts("no pattern");
        }
    }
    std::printf("%zu\n", matches.size());
#endif
}
