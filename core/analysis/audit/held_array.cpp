#include "core/analysis/audit/held_array.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/audit/checkpoint.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kMostHeldValues = 1 << 24;
constexpr std::int64_t kMostHollowValues = std::int64_t{1} << 36;
constexpr std::size_t kHighestHeldRank = 12;
constexpr std::int64_t kMostMultiplications = std::int64_t{1} << 31;

/// Calls `visit` with each position of a shape, and the place that these strides give it.
template <typename Visit>
void walk(const Shape& shape, const std::vector<std::int64_t>& strides, const Visit& visit) {
    Index index(shape.size());
    const std::int64_t count = elementCount(shape);
    for (std::int64_t position = 0, place = 0; position < count; ++position) {
        visit(position, place);
        for (std::size_t axis = shape.size(); axis-- > 0;) {
            place += strides[axis];
            if (++index[axis] < shape[axis]) break;
            place -= strides[axis] * std::exchange(index[axis], 0);
        }
    }
}

HeldArray strided(const HeldArray& array, const Shape& shape, const std::vector<std::int64_t>& strides) {
    HeldArray result(shape, array.isWhole, array.isHollow);
    if (array.isHollow) return result;
    walk(shape, strides, [&](std::int64_t to, std::int64_t from) { result.values[to] = array.values[from]; });
    return result;
}

/// The strides that repeat `from` over the axes that it lacks, or on which it has one index.
std::vector<std::int64_t> repeatingStrides(Shape from, const Shape& to) {
    if (commonShape(from, to) != to) fail("{} does not spread over {}", shapeText(from), shapeText(to));
    from.insert(from.begin(), to.size() - from.size(), 1);
    std::vector<std::int64_t> strides = denseStrides(from);
    for (std::size_t axis = 0; axis < to.size(); ++axis) strides[axis] *= from[axis] == 1 ? 0 : 1;
    return strides;
}

/// The axes before one, and those after it.
std::pair<Shape, Shape> around(const Shape& shape, std::size_t axis) {
    const auto at = shape.begin() + static_cast<std::ptrdiff_t>(axis);
    return {Shape(shape.begin(), at), Shape(at + 1, shape.end())};
}

}  // namespace

HeldArray::HeldArray(Shape extents, bool ofIntegers, bool withoutValues)
    : shape(std::move(extents)), isWhole(ofIntegers), isHollow(withoutValues) {
    // An empty array must not have long axes either, since loops run over them.
    double size = 1;
    for (const std::int64_t extent : shape)
        size *= extent < 0 || extent > kMostHeldValues ? HUGE_VAL : std::max(static_cast<double>(extent), 1.0);
    if (shape.size() > kHighestHeldRank || size > (isHollow ? kMostHollowValues : kMostHeldValues))
        fail("{} cannot be held", shapeText(shape));
    if (!isHollow) values.resize(elementCount(shape));
}

HeldArray HeldArray::of(const TensorEntry& entry) {
    HeldArray array(Piece{&entry}.shape(), !entry.quantised && (!entry.dtype || !isFloat(*entry.dtype)));
    if (!array.values.empty()) Piece{&entry}.values().read({0, std::ssize(array.values)}, array.values.data());
    return array;
}

TensorEntry HeldArray::entry() const {
    return entryOf({values.begin(), values.end()}, shape);
}

std::size_t HeldArray::axis(std::int64_t number) const {
    if (number < -rank() || number >= rank()) fail("{} has no axis {}", shapeText(shape), number);
    return number < 0 ? number + rank() : number;
}

std::vector<std::int64_t> HeldArray::integers() const {
    constexpr double kLargest = 0x1p62;
    if (isHollow) fail("its values are not known");
    std::vector<std::int64_t> numbers(values.size());
    std::ranges::transform(values, numbers.begin(), [&](double value) {
        return static_cast<std::int64_t>(std::fmax(-kLargest, std::fmin(value, kLargest)));
    });
    return numbers;
}

HeldArray reshaped(HeldArray array, const Shape& shape) {
    if (elementCount(HeldArray::hollow(shape).shape) != elementCount(array.shape))
        fail("{} cannot become {}", shapeText(array.shape), shapeText(shape));
    array.shape = shape;
    return array;
}

HeldArray permuted(const HeldArray& array, const std::vector<std::int64_t>& axes) {
    std::vector<std::int64_t> all(array.shape.size());
    std::iota(all.begin(), all.end(), 0);
    if (!std::ranges::is_permutation(axes, all)) fail("{} is no order of the axes", shapeText(axes));
    const std::vector<std::int64_t> own = denseStrides(array.shape);
    Shape shape;
    std::vector<std::int64_t> strides;
    for (const std::int64_t axis : axes) {
        shape.push_back(array.shape[axis]);
        strides.push_back(own[axis]);
    }
    return strided(array, shape, strides);
}

Shape commonShape(const Shape& a, const Shape& b) {
    Shape shape = a.size() < b.size() ? b : a;
    const Shape& shorter = a.size() < b.size() ? a : b;
    for (std::size_t axis = shape.size() - shorter.size(); const std::int64_t extent : shorter) {
        std::int64_t& common = shape[axis++];
        if (common == 1) common = extent;
        if (extent != 1 && extent != common) fail("{} does not suit {}", shapeText(a), shapeText(b));
    }
    return shape;
}

HeldArray broadcast(const HeldArray& array, const Shape& shape) {
    return strided(array, shape, repeatingStrides(array.shape, shape));
}

HeldArray gathered(const HeldArray& array, std::size_t axis, const std::vector<std::int64_t>& places,
                   const Shape& placesShape) {
    const auto [outer, inner] = around(array.shape, axis);
    Shape shape = outer;
    shape.insert(shape.end(), placesShape.begin(), placesShape.end());
    shape.insert(shape.end(), inner.begin(), inner.end());
    HeldArray result(shape, array.isWhole, array.isHollow);
    if (array.isHollow) return result;
    const std::int64_t extent = array.shape[axis];
    const std::int64_t run = elementCount(inner);
    auto out = result.values.begin();
    for (std::int64_t block = 0; block < elementCount(outer); ++block) {
        for (const std::int64_t place : places) {
            if (place < -extent || place >= extent) fail("an axis of {} has no place {}", extent, place);
            out = std::copy_n(array.values.begin() + (block * extent + (place + extent) % extent) * run, run, out);
        }
    }
    return result;
}

HeldArray concatenated(std::span<const HeldArray* const> parts, std::size_t axis) {
    Shape shape = parts[0]->shape;
    shape[axis] = 0;
    for (const HeldArray* part : parts) {
        if (part->shape.size() != shape.size() || around(part->shape, axis) != around(shape, axis))
            fail("{} cannot be joined to {}", shapeText(part->shape), shapeText(parts[0]->shape));
        shape[axis] += part->shape[axis];
    }
    HeldArray result(shape, parts[0]->isWhole, std::ranges::any_of(parts, &HeldArray::isHollow));
    if (result.isHollow) return result;
    const std::int64_t blocks = elementCount(around(shape, axis).first);
    auto out = result.values.begin();
    for (std::int64_t block = 0; block < blocks; ++block) {
        for (const HeldArray* part : parts) {
            const std::int64_t run = std::ssize(part->values) / blocks;
            out = std::copy_n(part->values.begin() + block * run, run, out);
        }
    }
    return result;
}

HeldArray combined(const HeldArray& a, const HeldArray& b, const std::function<double(double, double)>& function) {
    if (a.isHollow || b.isHollow) return HeldArray::hollow(commonShape(a.shape, b.shape));
    HeldArray result = broadcast(a, commonShape(a.shape, b.shape));
    walk(result.shape, repeatingStrides(b.shape, result.shape),
         [&](std::int64_t to, std::int64_t from) { result.values[to] = function(result.values[to], b.values[from]); });
    return result;
}

HeldArray mappedBy(HeldArray array, const std::function<double(double)>& function) {
    std::ranges::transform(array.values, array.values.begin(), function);
    return array;
}

HeldArray reduced(const HeldArray& array, const std::vector<std::int64_t>& axes,
                  const std::function<double(double, double)>& function, double start) {
    Shape shape = array.shape;
    for (const std::int64_t axis : axes) shape[array.axis(axis)] = 1;
    HeldArray sums(shape, array.isWhole, array.isHollow);
    if (array.isHollow) return sums;
    std::ranges::fill(sums.values, start);
    walk(array.shape, repeatingStrides(shape, array.shape),
         [&](std::int64_t from, std::int64_t to) { sums.values[to] = function(sums.values[to], array.values[from]); });
    return sums;
}

HeldArray matrixProduct(const HeldArray& a, const HeldArray& b) {
    const std::int64_t rows = a.shape[a.axis(-2)];
    const std::int64_t depth = b.shape[b.axis(-2)];
    const std::int64_t columns = b.shape.back();
    const Shape batch =
        commonShape(Shape(a.shape.begin(), a.shape.end() - 2), Shape(b.shape.begin(), b.shape.end() - 2));
    const auto matrices = [&](std::int64_t height, std::int64_t width) {
        Shape shape = batch;
        shape.insert(shape.end(), {height, width});
        return shape;
    };
    HeldArray result(matrices(rows, columns), false, a.isHollow || b.isHollow);
    if (a.shape.back() != depth || std::ssize(result.values) * depth > kMostMultiplications)
        fail("{} cannot be multiplied by {}", shapeText(a.shape), shapeText(b.shape));
    if (result.isHollow) return result;
    const HeldArray left = broadcast(a, matrices(rows, depth));
    const HeldArray right = broadcast(b, matrices(depth, columns));
    for (std::int64_t i = 0; i < std::ssize(left.values); ++i) {
        const std::int64_t row = i / depth;
        const std::int64_t first = (row / rows * depth + i % depth) * columns;
        for (std::int64_t j = 0; j < columns; ++j)
            result.values[row * columns + j] += left.values[i] * right.values[first + j];
    }
    return result;
}

}  // namespace layoutscope::auditing
