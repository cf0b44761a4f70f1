#include "core/analysis/probe/shape_advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/search/known_layouts.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/stage.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kUsualBlock = 8;

/// For each axis, the size of the blocks that the layout cuts it into; 1 if it leaves it whole.
Shape blocksOf(const Layout& layout) {
    Shape blocks(layout.shape().size(), 1);
    const auto* step = std::get_if<Rearrangement>(&layout.stages().front().step);
    for (std::size_t axis = 0; step != nullptr && axis < blocks.size(); ++axis) {
        const std::vector<int>& factors = step->inputs[axis];
        for (std::size_t k = 1; k < factors.size(); ++k) blocks[axis] *= step->factors[factors[k]].extent;
    }
    return blocks;
}

Shape assumedBlocks(const Shape& shape) {
    Shape blocks;
    for (const std::int64_t extent : shape) blocks.push_back(extent % kUsualBlock == 0 ? kUsualBlock : 1);
    return blocks;
}

std::vector<std::string> warningsFor(const Shape& shape, const Shape& blocks) {
    const std::vector<std::string> names = defaultAxisNames(shape.size());
    std::vector<std::string> warnings;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string& name = names[axis];
        const std::int64_t extent = shape[axis];
        const std::size_t twin = std::ranges::find(shape, extent) - shape.begin();
        if (extent == 1) {
            warnings.push_back(fmt::format("{} is 1, which hides where that axis goes", name));
        } else if (twin < axis) {
            warnings.push_back(fmt::format("{} and {} are both {}, which hides one extent used for the other",
                                           names[twin], name, extent));
        }
        if (blocks[axis] > 1 && extent % blocks[axis] == 0) {
            warnings.push_back(
                fmt::format("{} is a multiple of {}, so no block is partial, which hides a lost tail and dirty padding",
                            name, blocks[axis]));
        } else if (extent < blocks[axis]) {
            warnings.push_back(
                fmt::format("{} fits in one block of {}, which hides the order of the blocks", name, blocks[axis]));
        }
    }
    return warnings;
}

}  // namespace

ShapeAdvice adviseOnShape(const Shape& shape, DType dtype, std::string_view layout) {
    const bool known = !trim(layout).empty();
    const Shape blocks = known ? blocksOf(Layout::make(layout, shape, dtype)) : assumedBlocks(shape);
    ShapeAdvice advice{.warnings = warningsFor(shape, blocks)};
    Shape better = shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t block = blocks[axis];
        Shape changed = better;
        std::int64_t& extent = changed[axis];
        const auto isTaken = [&] {
            const auto end = extent == shape[axis] ? better.begin() + static_cast<std::ptrdiff_t>(axis) : better.end();
            return std::find(better.begin(), end, extent) != end;
        };
        const std::int64_t aligned = known ? block : kUsualBlock;
        while (extent <= block || (aligned > 1 && extent % aligned == 0) || isTaken()) ++extent;
        if (!known || tryLayout(layout, changed, dtype)) better = changed;
    }
    if (better != shape) advice.better = better;
    return advice;
}

}  // namespace layoutscope
