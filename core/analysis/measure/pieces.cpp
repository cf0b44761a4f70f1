#include "core/analysis/measure/pieces.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/analysis/element_stream.h"
#include "core/base/arithmetic.h"

namespace layoutscope {
namespace {

/// Powers of two, so that tiles end where the blocks of device layouts do.
constexpr std::int64_t kTileHeight = 32;
constexpr std::int64_t kTileElems = std::int64_t{1} << 17;
/// Elements that lie farther apart than this gain nothing from being read together.
constexpr std::int64_t kNearBits = std::int64_t{8} * 128;
constexpr std::int64_t kShortestLine = 256;

/// How far apart the first two elements along an axis are stored.
std::int64_t bitsAlong(const Tensor& tensor, std::size_t axis) {
    Index index(tensor.shape().size(), 0);
    const std::int64_t first = tensor.stored().offsetOf(tensor.layout().slotOf(index));
    index[axis] = 1;
    return std::abs(tensor.stored().offsetOf(tensor.layout().slotOf(index)) - first) * bitsOf(tensor.dtype());
}

/// The axes that a row-major piece hardly moves along, and on which a tensor's elements lie close. The closest is
/// first.
std::vector<std::size_t> neglectedAxes(const Tensor& a, const Tensor& b) {
    const Shape& shape = a.shape();
    const std::vector<std::int64_t> strides = denseStrides(shape);
    const auto bitsOn = [&](std::size_t axis) { return std::min(bitsAlong(a, axis), bitsAlong(b, axis)); };
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1 && strides[axis] * std::min(shape[axis], kTileHeight) > kChunkElems &&
            bitsOn(axis) < kNearBits)
            axes.push_back(axis);
    }
    std::ranges::stable_sort(axes, {}, bitsOn);
    return axes;
}

/// The whole axis, if a second tile would be mostly padding.
std::int64_t extentOfTile(std::int64_t extent, std::int64_t wanted) {
    return extent < 2 * wanted ? extent : wanted;
}

}  // namespace

Pieces::Pieces(const Values& a, const Values& b, std::int64_t unit) : m_shape(a.shape()), m_unit(unit) {
    const auto isTensor = [](const Values& side) { return side.tensor() && side.order().text() == "plain"; };
    if (unit > 1 || a.count() <= kChunkElems || !isTensor(a) || !isTensor(b) || a.shape() != b.shape()) return;
    const std::vector<std::size_t> neglected = neglectedAxes(*a.tensor(), *b.tensor());
    if (neglected.empty()) return;
    m_tile.assign(m_shape.size(), 1);
    std::int64_t lineElems = kTileElems;
    for (const std::size_t axis : neglected) {
        const std::int64_t height = extentOfTile(m_shape[axis], kTileHeight);
        if (lineElems / height < kShortestLine) break;
        m_tile[axis] = height;
        lineElems /= height;
        m_across = std::max(m_across, axis + 1);
    }
    const std::vector<std::int64_t> strides = denseStrides(m_shape);
    while (strides[m_across] > lineElems) ++m_across;
    const auto width = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(lineElems / strides[m_across]));
    for (std::size_t axis = m_across; axis < m_shape.size(); ++axis)
        m_tile[axis] = axis == m_across ? extentOfTile(m_shape[axis], width) : m_shape[axis];
    std::ranges::transform(m_shape, m_tile, std::back_inserter(m_grid),
                           [](std::int64_t all, std::int64_t each) { return ceilDiv(all, each); });
}

std::int64_t Pieces::count() const {
    return m_tile.empty() ? ceilDiv(elementCount(m_shape), kChunkElems) : elementCount(m_grid);
}

Pieces::Piece Pieces::at(std::int64_t number) const {
    if (m_tile.empty()) {
        const auto startOf = [&](std::int64_t piece) {
            return std::min(roundUp(piece * kChunkElems, m_unit), elementCount(m_shape));
        };
        const SlotRange slots{startOf(number), startOf(number + 1)};
        return {slots, {{0, slots.begin, slots.size()}}};
    }
    const std::vector<std::int64_t> strides = denseStrides(m_shape);
    const std::vector<std::int64_t> pitches = denseStrides(m_tile);
    Index corner = unflatten(m_grid, number);
    for (std::size_t axis = 0; axis < corner.size(); ++axis) corner[axis] *= m_tile[axis];
    const auto extentAlong = [&](std::size_t axis) { return std::min(m_tile[axis], m_shape[axis] - corner[axis]); };
    std::vector<Line> lines{{0, flatten(m_shape, corner), extentAlong(m_across) * strides[m_across]}};
    for (std::size_t axis = m_across; axis-- > 0;) {
        const std::size_t inner = lines.size();
        lines.resize(inner * extentAlong(axis));
        for (std::size_t at = inner; at < lines.size(); ++at) {
            const auto [offset, position, count] = lines[at - inner];
            lines[at] = {offset + pitches[axis], position + strides[axis], count};
        }
    }
    const std::int64_t first = number * elementCount(m_tile);
    const SlotRange slots{first, first + lines.back().offset + pitches[m_across] * m_tile[m_across]};
    return {slots, std::move(lines)};
}

Values Pieces::ordered(const Values& values) const {
    if (m_tile.empty()) return values;
    std::string from;
    std::string outer;
    std::string inner;
    std::string sizes;
    for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
        const bool isCut = m_tile[axis] > 1 && m_grid[axis] > 1;
        from += isCut ? fmt::format("(t{0} e{0}) ", axis) : fmt::format("e{} ", axis);
        if (m_grid[axis] > 1) outer += fmt::format("{}{} ", isCut ? 't' : 'e', axis);
        if (isCut || m_grid[axis] == 1) inner += fmt::format(" e{}", axis);
        if (isCut) sizes += fmt::format(", e{}={}", axis, m_tile[axis]);
    }
    const Layout tiled = Layout::make(fmt::format("{}-> {}{}{}", from, outer, inner, sizes), m_shape, values.dtype());
    return values.laidOut(tiled, tiled.deviceShape());
}

}  // namespace layoutscope
