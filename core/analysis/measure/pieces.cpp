#include "core/analysis/measure/pieces.h"

#include <fmt/core.h>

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

/// Of the axes that a row-major piece hardly moves along, the one on which a tensor's elements lie closest.
std::optional<std::size_t> neglectedAxis(const Values& a, const Values& b) {
    const Shape& shape = a.shape();
    const std::vector<std::int64_t> strides = denseStrides(shape);
    std::optional<std::size_t> closest;
    std::int64_t leastBits = kNearBits;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1 || strides[axis] * std::min(shape[axis], kTileHeight) <= kChunkElems) continue;
        for (const Tensor& tensor : {*a.tensor(), *b.tensor()}) {
            Index index(shape.size(), 0);
            const std::int64_t first = tensor.stored().offsetOf(tensor.layout().slotOf(index));
            index[axis] = 1;
            const std::int64_t second = tensor.stored().offsetOf(tensor.layout().slotOf(index));
            if (const std::int64_t bits = std::abs(second - first) * bitsOf(tensor.dtype()); bits < leastBits) {
                leastBits = bits;
                closest = axis;
            }
        }
    }
    return closest;
}

}  // namespace

Pieces::Pieces(const Values& a, const Values& b, std::int64_t unit) : m_shape(a.shape()), m_unit(unit) {
    const auto isTensor = [](const Values& side) { return side.tensor() && side.order().text() == "plain"; };
    if (unit > 1 || a.count() <= kChunkElems || !isTensor(a) || !isTensor(b) || a.shape() != b.shape()) return;
    const std::optional<std::size_t> down = neglectedAxis(a, b);
    if (!down) return;
    Tiles tiles{.down = *down, .across = *down + 1, .height = std::min(m_shape[*down], kTileHeight)};
    const std::int64_t lineElems = kTileElems / tiles.height;
    const std::vector<std::int64_t> strides = denseStrides(m_shape);
    while (strides[tiles.across] > lineElems) ++tiles.across;
    tiles.width = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(lineElems / strides[tiles.across]));
    if (m_shape[tiles.across] < 2 * tiles.width) tiles.width = m_shape[tiles.across];
    m_grid = m_shape;
    std::fill(m_grid.begin() + static_cast<std::ptrdiff_t>(tiles.across), m_grid.end(), 1);
    m_grid[tiles.down] = ceilDiv(m_shape[tiles.down], tiles.height);
    m_grid[tiles.across] = ceilDiv(m_shape[tiles.across], tiles.width);
    m_tiles = tiles;
}

std::int64_t Pieces::count() const {
    return m_tiles ? elementCount(m_grid) : ceilDiv(elementCount(m_shape), kChunkElems);
}

Pieces::Piece Pieces::at(std::int64_t number) const {
    if (!m_tiles) {
        const auto startOf = [&](std::int64_t piece) {
            return std::min(roundUp(piece * kChunkElems, m_unit), elementCount(m_shape));
        };
        const SlotRange slots{startOf(number), startOf(number + 1)};
        return {slots, {{0, slots.begin, slots.size()}}};
    }
    const auto& [down, across, height, width] = *m_tiles;
    const std::vector<std::int64_t> strides = denseStrides(m_shape);
    Index corner = unflatten(m_grid, number);
    corner[down] *= height;
    corner[across] *= width;
    const std::int64_t pitch = width * strides[across];
    const std::int64_t rows = std::min(height, m_shape[down] - corner[down]);
    const std::int64_t length = std::min(width, m_shape[across] - corner[across]) * strides[across];
    const std::int64_t first = flatten(m_shape, corner);
    Piece piece{.slots = {number * height * pitch, (number * height + rows) * pitch}};
    for (std::int64_t row = 0; row < rows; ++row)
        piece.lines.push_back({row * pitch, first + row * strides[down], length});
    return piece;
}

Values Pieces::ordered(const Values& values) const {
    if (!m_tiles) return values;
    std::string from;
    std::string outer;
    std::string inner;
    for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
        const bool isCut = axis == m_tiles->down || axis == m_tiles->across;
        from += isCut ? fmt::format("(t{0} e{0}) ", axis) : fmt::format("e{} ", axis);
        if (axis <= m_tiles->across) outer += fmt::format("{}{} ", isCut ? 't' : 'e', axis);
        if (isCut || axis > m_tiles->across) inner += fmt::format(" e{}", axis);
    }
    const Layout tiled = Layout::make(fmt::format("{}-> {}{}, e{}={}, e{}={}", from, outer, inner, m_tiles->down,
                                                  m_tiles->height, m_tiles->across, m_tiles->width),
                                      m_shape, values.dtype());
    return values.laidOut(tiled, tiled.deviceShape());
}

}  // namespace layoutscope
