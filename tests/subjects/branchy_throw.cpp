// Usage: branchy_throw MILLISECONDS. Runs the loop of branchy.h from destructors and handlers.
#include "branchy.h"

#include <cstdlib>
#include <stdexcept>

struct Guard {
    ~Guard()
    {
        run_rounds(PERIOD * 20);
    }
};

KEEP static void thrower()
{
    Guard guard;
    throw std::runtime_error("expected");
}

extern "C" KEEP void caught()
{
    run_rounds(PERIOD * 20);
}

int main(int, char **argv)
{
    repeat_for(std::atol(argv[1]), [] {
        for (int i = 0; i < 100; i++) {
            try {
                thrower();
                never();
            } catch (const std::exception &) {
                caught();
            }
        }
    });
}
