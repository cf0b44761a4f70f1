#include "core/layout/tiling.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/tensor/shape.h"

namespace layoutscope {
namespace {

/// XLA lists the axes innermost first.
std::string orderPattern(std::string_view minorToMajor, std::size_t rank) {
    const std::vector<std::string> names = defaultAxisNames(rank);
    std::vector<std::string> ordered;
    for (const std::int64_t axis : parseIntegerList(minorToMajor, "axis order")) {
        ordered.insert(ordered.begin(), axis >= 0 && axis < std::ssize(names) ? names[axis] : "");
    }
    if (!std::ranges::is_permutation(ordered, names)) {
        fail("{{{}}} must list each of the tensor's {} axes once", minorToMajor, rank);
    }
    return fmt::format("{} -> {}", join(names, " "), join(ordered, " "));
}

std::string tilePattern(const Shape& tile) {
    const std::vector<std::string> names = defaultAxisNames(tile.size());
    std::string left;
    std::string outer;
    std::string inner;
    std::string sizes;
    for (std::size_t axis = 0; axis < tile.size(); ++axis) {
        left += fmt::format(" ({0}1 {0}0)", names[axis]);
        outer += fmt::format(" {}1", names[axis]);
        inner += fmt::format(" {}0", names[axis]);
        sizes += fmt::format(", {}0={}", names[axis], tile[axis]);
    }
    return fmt::format("...{} -> ...{}{}{}", left, outer, inner, sizes);
}

}  // namespace

bool isTiling(std::string_view text) {
    return text.starts_with('{') || (!text.empty() && toLower(text[0]) == 't' && trim(text.substr(1)).starts_with('('));
}

std::string tilingPattern(std::string_view text, std::size_t rank) {
    std::vector<std::string> stages;
    std::string tiles(text);
    if (text.starts_with('{')) {
        const std::size_t close = text.find('}');
        if (close == std::string_view::npos) fail("the '{{' is not closed");
        const std::size_t end = std::min(close, text.find(':'));
        stages.push_back(orderPattern(text.substr(1, end - 1), rank));
        tiles = fmt::format("{}{}", end < close ? text.substr(end + 1, close - end - 1) : "", text.substr(close + 1));
    }
    std::string_view rest = trim(tiles);
    if (!rest.empty() && toLower(rest[0]) == 't') rest = trim(rest.substr(1));
    while (!rest.empty()) {
        const std::size_t close = rest.find(')');
        if (rest[0] != '(' || close == std::string_view::npos)
            fail("expected a tile such as (8,128), but found '{}'", rest);
        const Shape tile = parseIntegerList(rest.substr(0, close + 1), "tile");
        if (tile.empty() || tile.size() > kMaxLogicalRank || std::ranges::min(tile) < 1) {
            fail("the tile {} needs 1 to {} positive sizes", rest.substr(0, close + 1), kMaxLogicalRank);
        }
        for (; rank < tile.size(); ++rank) stages.emplace_back("... -> 1 ...");
        stages.push_back(tilePattern(tile));
        rank += tile.size();
        rest = trim(rest.substr(close + 1));
    }
    return join(stages, " | ");
}

}  // namespace layoutscope
