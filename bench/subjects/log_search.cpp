// Usage: log_search ROUNDS SEED
// Makes lines of a web server's log, parses them with regular expressions and sums them up. The
// standard library's templates, which do the work, are compiled with it.
#include <algorithm>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{

struct Request {
    std::string client, method, path;
    int status;
};

struct Tally {
    virtual ~Tally() = default;
    virtual void add(const Request &request) = 0;
    virtual size_t digest() const = 0;
};

struct ByClient : Tally {
    std::unordered_map<std::string, size_t> counts;
    void add(const Request &request) override
    {
        counts[request.client]++;
    }
    size_t digest() const override
    {
        return counts.size();
    }
};

struct FailedPaths : Tally {
    std::map<std::string, std::vector<int>> statuses;
    void add(const Request &request) override
    {
        if (request.status >= 400)
            statuses[request.path].push_back(request.status);
    }
    size_t digest() const override
    {
        std::vector<size_t> sizes;
        for (const auto &entry : statuses)
            sizes.push_back(entry.second.size());
        std::sort(sizes.begin(), sizes.end());
        return sizes.empty() ? 0 : sizes.back();
    }
};

std::string make_line(std::mt19937 &random)
{
    static const char *const methods[] = {"GET", "GET", "GET", "POST", "PUT"};
    static const char *const folders[] = {"shop", "api/v2", "static/img", "account"};
    std::string line = "10.0." + std::to_string(random() % 4);
    line += "." + std::to_string(random() % 200);
    line += std::string(" ") + methods[random() % 5];
    line += std::string(" /") + folders[random() % 4];
    line += "/" + std::to_string(random() % 50);
    return line + (random() % 9 ? " 200" : " 404");
}

size_t run_round(std::mt19937 &random)
{
    const std::regex pattern(R"((\d+(?:\.\d+){3}) (GET|POST|PUT) ((?:/[a-z0-9]+)+) (\d{3}))");
    std::vector<std::unique_ptr<Tally>> tallies;
    tallies.push_back(std::make_unique<ByClient>());
    tallies.push_back(std::make_unique<FailedPaths>());
    for (int i = 0; i < 100; i++) {
        std::string line = make_line(random);
        std::smatch parts;
        if (!std::regex_match(line, parts, pattern))
            continue;
        Request request{parts[1], parts[2], parts[3], std::stoi(parts[4])};
        for (auto &tally : tallies)
            tally->add(request);
    }
    size_t digest = 0;
    for (const auto &tally : tallies)
        digest = digest * 31 + tally->digest();
    return digest;
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    std::mt19937 random(std::stoul(argv[2]));
    size_t checksum = 0;
    for (long round = std::stol(argv[1]); round > 0; round--)
        checksum = checksum * 131 + run_round(random);
    std::cout << checksum << '\n';
}
