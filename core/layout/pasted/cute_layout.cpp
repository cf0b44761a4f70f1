#include "core/layout/pasted/cute_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/pasted/vocabulary.h"

namespace layoutscope {
namespace {

using Leaf = CuteLayout::Leaf;

/// The same mode in as few leaves as there can be; at least one.
CuteLayout::Mode coalesced(const CuteLayout::Mode& mode) {
    CuteLayout::Mode result;
    for (const Leaf& leaf : mode) {
        if (leaf.extent == 1) continue;
        if (!result.empty() && leaf.stride == result.back().extent * result.back().stride) {
            result.back().extent *= leaf.extent;
        } else {
            result.push_back(leaf);
        }
    }
    if (result.empty()) result.emplace_back();
    return result;
}

/// The sum of the leaves' reaches that have this sign.
std::int64_t reachOf(const CuteLayout& layout, int sign) {
    std::int64_t reach = 0;
    for (const CuteLayout::Mode& mode : layout.modes) {
        for (const Leaf& leaf : mode) {
            if (leaf.stride * sign > 0) reach = checkedAdd(reach, checkedMultiply(leaf.stride, leaf.extent - 1));
        }
    }
    return reach;
}

struct NamedLeaf {
    std::string name;
    Leaf leaf;
};

/// Puts the pieces in memory order, and returns whether they then leave no gap and do not overlap.
bool sortIfDense(std::vector<NamedLeaf>& pieces) {
    std::vector<NamedLeaf> sorted = pieces;
    // A piece of size 1 stays behind the one that it followed.
    std::int64_t previous = kMaxSize;
    for (auto& [name, leaf] : sorted) previous = leaf.stride = leaf.extent == 1 ? previous : leaf.stride;
    std::vector<NamedLeaf> ordered;
    for (const NamedLeaf& piece : sorted) {
        ordered.insert(std::ranges::upper_bound(ordered, piece.leaf.stride, std::greater{},
                                                [](const NamedLeaf& other) { return other.leaf.stride; }),
                       piece);
    }
    std::int64_t inner = 1;
    for (const NamedLeaf& piece : ordered | std::views::reverse) {
        if (piece.leaf.extent > 1 && piece.leaf.stride != inner) return false;
        inner *= piece.leaf.extent;
    }
    pieces = std::move(ordered);
    return true;
}

std::string tupleText(const std::vector<CuteLayout::Mode>& modes, std::int64_t Leaf::* part) {
    std::vector<std::string> texts;
    for (const CuteLayout::Mode& mode : modes) {
        std::vector<std::string> numbers;
        for (const Leaf& leaf : coalesced(mode)) numbers.push_back(fmt::format("_{}", leaf.*part));
        texts.push_back(numbers.size() == 1 ? numbers[0] : fmt::format("({})", join(numbers, ",")));
    }
    return texts.size() == 1 && !texts[0].starts_with('(') ? texts[0] : fmt::format("({})", join(texts, ","));
}

}  // namespace

std::string Swizzle::text() const {
    return fmt::format("Sw<{},{},{}>", bits, base, shift);
}

std::string Swizzle::pattern() const {
    const auto power = [](int exponent) { return std::int64_t{1} << exponent; };
    const int between = std::abs(shift) - bits;
    const std::string sizes =
        fmt::format(", c={}{}{}", power(bits), between > 0 ? fmt::format(", j={}", power(between)) : "",
                    base > 0 ? fmt::format(", e={}", power(base)) : "");
    const char* j = between > 0 ? " j" : "";
    const char* e = base > 0 ? " e" : "";
    if (shift < 0) return fmt::format("(r c{0} k{1}) -> (r c^k{0}) (k{1}), k={2}{3}", j, e, power(bits), sizes);
    return fmt::format("(k{} c{}) -> {} {}{}", j, e, between > 0 ? "(k j)" : "k", base > 0 ? "(c^k e)" : "c^k", sizes);
}

Shape CuteLayout::shape() const {
    Shape extents;
    for (const Mode& mode : modes) {
        std::int64_t& extent = extents.emplace_back(1);
        for (const Leaf& leaf : mode) extent = checkedMultiply(extent, leaf.extent);
    }
    return extents;
}

std::int64_t CuteLayout::lowestOffset() const {
    return checkedAdd(start, reachOf(*this, -1));
}

std::int64_t CuteLayout::highestOffset() const {
    return checkedAdd(start, reachOf(*this, 1));
}

std::int64_t CuteLayout::offsetOf(const Index& index) const {
    std::int64_t offset = start;
    for (std::size_t axis = 0; axis < modes.size(); ++axis) {
        std::int64_t rest = index[axis];
        for (const Leaf& leaf : modes[axis]) {
            offset += rest % leaf.extent * leaf.stride;
            rest /= leaf.extent;
        }
    }
    return swizzle(offset);
}

std::string CuteLayout::text() const {
    const std::string layout = tupleText(modes, &Leaf::extent) + ":" + tupleText(modes, &Leaf::stride);
    return swizzle.bits == 0 && start == 0 ? layout : fmt::format("{} o _{} o {}", swizzle.text(), start, layout);
}

std::string CuteLayout::chain() const {
    const std::int64_t highest = highestOffset();
    const std::vector<std::string> axes = defaultAxisNames(modes.size());
    std::vector<NamedLeaf> pieces;
    std::vector<std::string> left;
    std::string sizes;
    for (std::size_t axis = 0; axis < modes.size(); ++axis) {
        const Mode mode = coalesced(modes[axis]);
        std::vector<std::string> group;
        for (std::size_t at = mode.size(); at-- > 0;) {
            group.push_back(mode.size() == 1 ? axes[axis] : pieceName(axes[axis], at));
            pieces.push_back({group.back(), mode[at]});
            if (at + 1 < mode.size()) sizes += fmt::format(", {}={}", group.back(), mode[at].extent);
        }
        left.push_back(group.size() == 1 ? group[0] : fmt::format("({})", join(group, " ")));
    }
    const bool dense = start == 0 && sortIfDense(pieces);
    const bool swizzles = swizzle.bits > 0 && (highest >> (swizzle.base + std::max(swizzle.shift, 0))) > 0;

    std::vector<std::string> names;
    Shape strides;
    for (const auto& [name, leaf] : pieces) {
        names.push_back(name);
        strides.push_back(leaf.stride);
    }
    const std::string right = dense && swizzles ? fmt::format("({})", join(names, " ")) : join(names, " ");
    std::vector<std::string> stages;
    if (dense || !sizes.empty()) stages.push_back(fmt::format("{} -> {}{}", join(left, " "), right, sizes));
    if (!dense) {
        stages.push_back(
            fmt::format("strides:{}{}", fmt::join(strides, ","), start == 0 ? "" : fmt::format(",start={}", start)));
    }
    if (swizzles) stages.push_back(swizzle.pattern());
    return join(stages, " | ");
}

}  // namespace layoutscope
