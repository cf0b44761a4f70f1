#include "core/layout/axis_names.h"

#include <algorithm>

#include "core/base/text.h"

namespace layoutscope {

std::vector<std::string> defaultAxisNames(std::size_t rank) {
    const std::string_view letters = rank >= 5 ? "ncdhw" : std::string_view("nchw").substr(4 - rank);
    std::vector<std::string> names;
    for (std::size_t extra = 0; extra + letters.size() < rank; ++extra) names.push_back("b" + std::to_string(extra));
    for (const char letter : letters) names.emplace_back(1, letter);
    return names;
}

bool hasChannelsLast(const Shape& shape) {
    constexpr std::int64_t kMostChannels = 4;
    const std::size_t rank = shape.size();
    if (rank != 3 && rank != 4) return false;
    return (shape.back() == 3 || (rank == 3 && shape.back() == kMostChannels)) && shape[rank - 2] > kMostChannels &&
           shape[rank - 3] > kMostChannels;
}

std::vector<std::string> axisNamesOf(const Shape& shape) {
    std::vector<std::string> names = defaultAxisNames(shape.size());
    if (hasChannelsLast(shape)) std::rotate(names.end() - 3, names.end() - 2, names.end());
    return names;
}

std::string_view stemOf(std::string_view name) {
    while (name.size() > 1 && isDigit(name.back())) name.remove_suffix(1);
    if (name.size() > 1 && name.back() == '_') name.remove_suffix(1);
    return name;
}

std::string freeAxisName(const std::string& wanted, const std::vector<std::string>& taken) {
    const auto isFree = [&](const std::string& name) { return std::ranges::find(taken, name) == taken.end(); };
    if (!wanted.empty() && (isLetter(wanted[0]) || wanted[0] == '_') && isFree(wanted)) return wanted;
    std::string name = "b";
    for (int number = 0; !isFree(name); ++number) name = "b" + std::to_string(number);
    return name;
}

}  // namespace layoutscope
