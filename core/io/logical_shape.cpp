// Searches through Layout::make() alone, so it serves every layout: start from a small shape that the layout takes,
// then grow one axis after another for as long as the device shape stays within the wanted one.

#include "core/io/logical_shape.h"

#include <algorithm>
#include <functional>

#include "core/layout/layout.h"

namespace layoutscope {
namespace {

class Search {
public:
    Search(std::string_view layout, const Shape& deviceShape, DType dtype)
        : m_layout(layout), m_wanted(deviceShape), m_dtype(dtype) {}

    [[nodiscard]] std::optional<Shape> largestOfRank(std::size_t rank) const {
        const std::optional<Shape> start = smallest(rank);
        if (!start) return std::nullopt;
        std::optional<Shape> largest = grown(*start, rank);
        if (rank < 4 || (largest && largest->back() > 1)) return largest;
        // An earlier axis may have taken all of a merged extent. The usual kernels are likelier, even if a bit smaller.
        for (const std::int64_t side : {7, 5, 3}) {
            Shape kernel = *start;
            std::fill(kernel.begin() + 2, kernel.end(), side);
            std::optional<Shape> square = grown(kernel, 2);
            if (square && (!largest || 4 * elementCount(*square) >= 3 * elementCount(*largest))) return square;
        }
        return largest;
    }

private:
    [[nodiscard]] std::optional<Shape> deviceShapeOf(const Shape& shape) const {
        try {
            return Layout::make(m_layout, shape, m_dtype).deviceShape();
        } catch (const Error&) {
            return std::nullopt;
        }
    }

    [[nodiscard]] bool staysWithin(const Shape& shape) const {
        const std::optional<Shape> device = deviceShapeOf(shape);
        return device && std::ranges::equal(*device, m_wanted, std::less_equal{});
    }

    /// Groups and heads need a multiple in the first axis, and a reflected border needs some width in all.
    [[nodiscard]] std::optional<Shape> smallest(std::size_t rank) const {
        constexpr std::int64_t kLargestStart = 64;
        for (std::int64_t extent = 1; extent <= kLargestStart; ++extent) {
            Shape shape(rank, 1);
            shape[0] = extent;
            if (staysWithin(shape)) return shape;
            std::fill(shape.begin() + static_cast<std::ptrdiff_t>(rank > 2 ? 2 : 0), shape.end(), extent);
            if (rank > 2) shape[0] = 1;
            if (extent <= 8 && staysWithin(shape)) return shape;
        }
        return std::nullopt;
    }

    /// Empty unless growing the first `axes` axes reaches the wanted device shape.
    [[nodiscard]] std::optional<Shape> grown(Shape shape, std::size_t axes) const {
        for (std::size_t axis = 0; axis < axes; ++axis) {
            const std::int64_t step = axis == 0 ? shape[0] : 1;
            std::int64_t low = shape[axis] / step;
            std::int64_t high = elementCount(m_wanted) / step;
            while (low < high) {
                const std::int64_t middle = high - (high - low) / 2;
                shape[axis] = middle * step;
                if (staysWithin(shape)) {
                    low = middle;
                } else {
                    high = middle - 1;
                }
            }
            shape[axis] = low * step;
        }
        if (deviceShapeOf(shape) != m_wanted) return std::nullopt;
        return shape;
    }

    std::string_view m_layout;
    const Shape& m_wanted;
    DType m_dtype;
};

}  // namespace

std::optional<Shape> largestLogicalShape(std::string_view layout, const Shape& deviceShape, DType dtype) {
    const Search search(layout, deviceShape, dtype);
    // Higher ranks first: a lower one only fits by lifting, which adds nothing.
    for (std::size_t rank = std::min(deviceShape.size() + 3, kMaxLogicalRank); rank > 0; --rank) {
        if (std::optional<Shape> shape = search.largestOfRank(rank)) return shape;
    }
    return std::nullopt;
}

}  // namespace layoutscope
