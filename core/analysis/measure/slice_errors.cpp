#include "core/analysis/measure/slice_errors.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/measure/masks.h"
#include "core/analysis/measure/tolerance.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kMostSlices = 16384;
constexpr std::int64_t kFewestSliceElems = 8;
/// The lowest number of float16, or less. Real activations of language models reach half of this.
constexpr double kSureMask = -60000;

double rootOfRatio(double error, double reference) {
    return error == 0 ? 0 : reference > 0 ? std::sqrt(error / reference) : 1;
}

void addTo(SliceErrors::Slice& sum, const SliceErrors::Slice& more) {
    sum.error += more.error;
    sum.reference += more.reference;
}

}  // namespace

SliceErrors::SliceErrors(const Shape& shape) : m_shape(shape), m_axes(shape.size()) {
    const std::int64_t count = elementCount(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] < 2 || count / shape[axis] < kFewestSliceElems) continue;
        int& shift = m_axes[axis].shift;
        while ((shape[axis] - 1) >> shift >= kMostSlices) ++shift;
        m_axes[axis].slices.resize(((shape[axis] - 1) >> shift) + 1);
    }
}

template <typename T>
void SliceErrors::add(std::int64_t first, std::int64_t count, const T* references, const T* others, double zero) {
    Index index = unflatten(m_shape, first);
    Slice* const columns = m_axes.empty() || m_axes.back().slices.empty() ? nullptr : m_axes.back().slices.data();
    const int shift = columns != nullptr ? m_axes.back().shift : 0;
    for (std::int64_t done = 0; done < count;) {
        const std::int64_t column = index.empty() ? 0 : index.back();
        const std::int64_t length = index.empty() ? 1 : std::min(m_shape.back() - column, count - done);
        Slice row;
        double sum = 0;
        double product = 0;
        for (std::int64_t i = 0; i < length; ++i) {
            const double x = static_cast<double>(references[done + i]) - zero;
            const double y = static_cast<double>(others[done + i]) - zero;
            const Slice element{(y - x) * (y - x), x * x};
            if (!std::isfinite(element.error) || std::min(x, y) <= kSureMask) [[unlikely]] {
                if (x <= kWeakestMask && y <= kWeakestMask) continue;
                if (!std::isfinite(element.error)) {
                    broken += Tolerance{}.admits(x, y) ? 0 : 1;
                    continue;
                }
            }
            addTo(row, element);
            sum += x;
            product += x * y;
            if (columns != nullptr) addTo(columns[(column + i) >> shift], element);
        }
        addTo(total, row);
        m_referenceSum += sum;
        m_product += product;
        done += length;
        bool carries = true;
        for (std::size_t axis = std::max<std::size_t>(index.size(), 1) - 1; axis-- > 0;) {
            if (Axis& outer = m_axes[axis]; !outer.slices.empty()) addTo(outer.slices[index[axis] >> outer.shift], row);
            if (carries) carries = ++index[axis] == m_shape[axis];
            if (carries) index[axis] = 0;
        }
        if (!index.empty()) index.back() = 0;
    }
}

template void SliceErrors::add(std::int64_t, std::int64_t, const float*, const float*, double);
template void SliceErrors::add(std::int64_t, std::int64_t, const double*, const double*, double);
template void SliceErrors::add(std::int64_t, std::int64_t, const long double*, const long double*, double);

void SliceErrors::add(const SliceErrors& more) {
    addTo(total, more.total);
    broken += more.broken;
    m_referenceSum += more.m_referenceSum;
    m_product += more.m_product;
    for (std::size_t axis = 0; axis < more.m_axes.size(); ++axis) {
        std::vector<Slice>& slices = m_axes[axis].slices;
        for (std::size_t i = 0; i < slices.size(); ++i) addTo(slices[i], more.m_axes[axis].slices[i]);
    }
}

double SliceErrors::relativeError() const {
    return rootOfRatio(total.error, total.reference);
}

std::vector<double> SliceErrors::relativeErrors(std::size_t axis) const {
    const std::vector<Slice>& slices = m_axes[axis].slices;
    std::vector<double> errors(slices.size());
    for (std::size_t i = 0; i < slices.size(); ++i)
        errors[i] =
            rootOfRatio(slices[i].error, slices[i].reference + total.reference / static_cast<double>(slices.size()));
    return errors;
}

double SliceErrors::centredError() const {
    const auto count = static_cast<double>(std::max<std::int64_t>(elementCount(m_shape), 1));
    return rootOfRatio(total.error, total.reference - m_referenceSum * m_referenceSum / count);
}

double SliceErrors::cosine() const {
    const double other = std::max(total.error - total.reference + 2 * m_product, 0.0);
    if (total.reference == 0 || other == 0) return total.error == 0 && broken == 0 ? 1 : 0;
    return std::clamp(m_product / std::sqrt(total.reference * other), -1.0, 1.0);
}

}  // namespace layoutscope
