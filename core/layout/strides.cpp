// The way back from an offset is a division for each axis whose stride clears all the smaller ones. The remaining axes
// interleave or overlap, as in strides 2 and 3, and are looked up in a table.

#include "core/layout/strides.h"

#include <algorithm>
#include <ranges>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/text_scanner.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kMaxInterleavedSlots = std::int64_t{1} << 22;

/// Fills in the table, and returns how many of its offsets hold an element. @pre The axes are by rising stride.
std::int64_t tabulateInterleaved(Strides& step, const Shape& input, std::int64_t span) {
    if (span > kMaxInterleavedSlots) {
        fail("strides that interleave or overlap may span {} slots, but these span {}",
             withThousands(kMaxInterleavedSlots), withThousands(span));
    }
    const std::int64_t gap = elementCount(step.interleavedExtents);
    std::vector<std::int64_t> table(span, gap);
    table[0] = 0;
    std::int64_t weight = 1;
    for (const int axis : step.interleavedAxes | std::views::reverse) {
        const std::int64_t stride = std::abs(step.strideElems[axis]);
        for (std::int64_t offset = stride; offset < span; ++offset) {
            const std::int64_t next = table[offset - stride] + weight;
            if (table[offset] == gap && next < weight * input[axis]) table[offset] = next;
        }
        weight *= input[axis];
    }
    const std::int64_t filled = span - std::ranges::count(table, gap);
    step.interleavedAt = std::make_shared<const std::vector<std::int64_t>>(std::move(table));
    return filled;
}

/// Returns the highest offset less the lowest. @pre The input has elements.
std::int64_t prepareInverse(Strides& step, const Shape& input) {
    const auto strideOf = [&](int axis) { return std::abs(step.strideElems[axis]); };
    std::vector<int> axes;
    for (int axis = 0; axis < std::ssize(input); ++axis) {
        if (input[axis] > 1 && strideOf(axis) != 0) axes.push_back(axis);
    }
    std::ranges::sort(axes, {}, [&](int axis) { return std::pair(strideOf(axis), -axis); });
    std::int64_t reach = 0;
    std::int64_t interleavedReach = 0;
    std::ptrdiff_t interleaved = 0;
    for (std::ptrdiff_t at = 0; at < std::ssize(axes); ++at) {
        const bool clears = strideOf(axes[at]) > reach;
        reach = checkedAdd(reach, checkedMultiply(strideOf(axes[at]), input[axes[at]] - 1));
        if (clears) continue;
        interleaved = at + 1;
        interleavedReach = reach;
    }
    step.nestedAxes.assign(axes.rbegin(), axes.rend() - interleaved);
    step.interleavedAxes.assign(axes.rend() - interleaved, axes.rend());
    for (const int axis : step.interleavedAxes) step.interleavedExtents.push_back(input[axis]);
    step.offsetCount = tabulateInterleaved(step, input, interleavedReach + 1);
    for (const int axis : step.nestedAxes) step.offsetCount *= input[axis];
    return reach;
}

}  // namespace

bool isStrides(std::string_view text) {
    TextScanner scanner(text, "list");
    // A user's layout of this name has options that start with a letter.
    return equalsIgnoringCase(scanner.word(), "strides") && scanner.take(":") &&
           (scanner.atEnd() || !isLetter(scanner.rest()[0]));
}

Stage makeStrides(std::string_view text, const Axes& input) {
    TextScanner scanner(text, "list");
    scanner.skipPast(':');
    Strides step;
    std::optional<std::int64_t> start;
    do {
        if (scanner.take("start")) {
            scanner.require("=");
            start = scanner.number();
        } else {
            step.strideElems.push_back(scanner.signedNumber());
        }
    } while (!start && scanner.take(","));
    if (!scanner.atEnd()) scanner.expected(start ? "nothing after the start" : "','");
    const Shape& shape = input.shape;
    if (step.strideElems.size() != shape.size())
        fail("it has {} strides, but {} has {} axes", step.strideElems.size(), shapeText(shape), shape.size());

    std::int64_t span = 0;
    if (elementCount(shape) > 0) {
        const std::int64_t reach = prepareInverse(step, shape);
        std::int64_t below = 0;
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            below -= std::min<std::int64_t>(step.strideElems[axis], 0) * (shape[axis] - 1);
        step.start = start.value_or(below);
        step.lowest = step.start - below;
        if (step.lowest < 0) fail("the negative strides need a start of at least {}", below);
        span = checkedAdd(step.lowest, reach + 1);
    }
    Stage stage{.input = input, .step = std::move(step), .text = std::string(trim(text))};
    stage.output.shape = {span};
    stage.output.names = {"offset"};
    return stage;
}

std::int64_t stridedOffset(const Strides& step, const Index& index) {
    std::int64_t offset = step.start;
    for (std::size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * step.strideElems[axis];
    return offset;
}

std::optional<Index> stridedElement(const Strides& step, const Shape& input, std::int64_t offset) {
    std::int64_t rest = offset - step.lowest;
    if (rest < 0) return std::nullopt;
    Index index(input.size());
    const auto place = [&](int axis, std::int64_t digit) {
        index[axis] = step.strideElems[axis] < 0 ? input[axis] - 1 - digit : digit;
    };
    for (const int axis : step.nestedAxes) {
        const std::int64_t stride = std::abs(step.strideElems[axis]);
        if (rest / stride >= input[axis]) return std::nullopt;
        place(axis, rest / stride);
        rest %= stride;
    }
    const std::vector<std::int64_t>& table = *step.interleavedAt;
    if (rest >= std::ssize(table) || table[rest] == elementCount(step.interleavedExtents)) return std::nullopt;
    const Index digits = unflatten(step.interleavedExtents, table[rest]);
    for (std::size_t at = 0; at < digits.size(); ++at) place(step.interleavedAxes[at], digits[at]);
    return index;
}

bool sharesSlots(const Layout& layout) {
    return std::ranges::any_of(layout.stages(), &Stage::sharesSlots);
}

void checkWritable(const Layout& layout) {
    if (!sharesSlots(layout)) return;
    constexpr std::int64_t kMostSearched = 4096;
    std::string example;
    // From the end, because the way back prefers low indices.
    const std::int64_t count = layout.elementCount();
    for (std::int64_t at = count - 1; at >= std::max<std::int64_t>(count - kMostSearched, 0) && example.empty(); --at) {
        const Index index = unflatten(layout.shape(), at);
        const Index kept = layout.indexAt(layout.slotOf(index)).value_or(index);
        if (kept != index)
            example = fmt::format(" ({} and {} have slot {})", shapeText(kept), shapeText(index), layout.slotOf(index));
    }
    fail("this layout gives several elements the same slot{}, so it can be read but not written", example);
}

}  // namespace layoutscope
