// What clang compiles while it is timed: other headers and other code than in training.
#include <deque>
#include <future>
#include <list>
#include <optional>
#include <queue>
#include <random>
#include <set>
#include <variant>

using Event = std::variant<int, double, std::list<long>>;

std::optional<double> simulate(unsigned seed, const std::set<std::pair<int, long>> &jobs)
{
    std::mt19937_64 generator(seed);
    std::gamma_distribution<double> service(2, 3);
    std::priority_queue<std::pair<double, int>> pending;
    std::deque<Event> log;
    for (auto [id, size] : jobs) {
        pending.emplace(service(generator) * size, id);
        log.insert(log.begin() + log.size() / 2, std::list<long>(3, size));
    }
    if (pending.empty())
        return std::nullopt;
    auto total = std::async(std::launch::deferred, [&] {
        double sum = 0;
        for (; !pending.empty(); pending.pop())
            sum += pending.top().first;
        return sum + log.size();
    });
    return total.get();
}
