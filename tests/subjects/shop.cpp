// Spends its time in a system header and in an inlined function. -DCUSTOMER names the caller.
#include <cstdlib>
#include <ctime>
#include <numeric>
#include <vector>

static volatile long sink;

static inline __attribute__((always_inline)) void weigh()
{
    for (long i = 0; i < 20000; i++)
        sink = i * i % 7;
}

extern "C" __attribute__((noipa)) void work(const std::vector<double> &prices)
{
    sink = static_cast<long>(std::accumulate(prices.begin(), prices.end(), 0.0));
    weigh();
    sink = clock();
}

extern "C" __attribute__((noipa)) void CUSTOMER(long milliseconds)
{
    std::vector<double> prices(100000, 1.5);
    while (sink < milliseconds * (CLOCKS_PER_SEC / 1000))
        work(prices);
}

int main(int, char **argv)
{
    CUSTOMER(atol(argv[1]));
    return sink < 0;
}
