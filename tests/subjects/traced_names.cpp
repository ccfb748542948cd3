// Functions whose names a tracer must shorten: overloads, templates, operators and lambdas.
#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace shapes
{
int area(int side)
{
    return side * side;
}

int area(double side)
{
    return area(static_cast<int>(side));
}

template <class T> struct Box {
    T value;
    virtual ~Box() = default;
    bool operator<(const Box &other) const
    {
        return value < other.value;
    }
    explicit operator int() const
    {
        return 0;
    }
    std::string label() const
    {
        return "box";
    }
};
} // namespace shapes

namespace
{
int hidden(const std::string &text)
{
    auto size = [&text](int extra) { return static_cast<int>(text.size()) + extra; };
    auto zero = [] { return 0; };
    return size(1) * zero();
}
} // namespace

int main()
{
    std::vector<shapes::Box<int>> boxes(3);
    std::sort(boxes.begin(), boxes.end());
    std::map<std::string, int> areas;
    areas[boxes[0].label()] = shapes::area(2.0);
    std::ostringstream text;
    text << areas.begin()->second << "\n";
    return hidden(text.str()) + static_cast<int>(boxes[0]);
}
