// What clang compiles while it is profiled.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

struct Rule {
    std::regex pattern;
    std::function<std::string(const std::smatch &)> rewrite;
};

std::string summarize(const std::vector<std::unique_ptr<Rule>> &rules, std::istream &input)
{
    std::unordered_map<std::string, int> counts;
    for (std::string line; std::getline(input, line);) {
        std::smatch match;
        for (const auto &rule : rules) {
            if (std::regex_search(line, match, rule->pattern))
                counts[rule->rewrite(match)]++;
        }
    }
    std::multimap<int, std::string, std::greater<>> ranked;
    for (const auto &[key, count] : counts)
        ranked.emplace(count, key);
    std::ostringstream out;
    for (const auto &[count, key] : ranked)
        out << count << ' ' << key << '\n';
    return out.str();
}

std::vector<double> distinct(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return values;
}
