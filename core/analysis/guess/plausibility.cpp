#include "core/analysis/guess/plausibility.h"

#include <fmt/core.h>

#include <map>

#include "core/analysis/measure/sampling.h"
#include "core/base/text.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kSampleSize = 2048;       ///< Bounds the work for each dtype and layout.
constexpr std::int64_t kMostHeaderBytes = 4096;  ///< Any smaller layout would fit if a header could be any size.
constexpr std::int64_t kLeastFileToHeader = 4;   ///< For the same reason, the file must be this many times longer.
constexpr double kUsualExponent = 10;            ///< Floats are usually within this many powers of two of 1.
constexpr double kMostMagnitudeBits = 12;        ///< Caps the penalty for floats that are not.
constexpr double kUsualIntegerWidth = 0.75;      ///< Wide integers usually leave the rest of their bits unused.
constexpr double kUsualIntegerBits = 20;         ///< They seldom use more than this, while a pixel of RGBA does.
constexpr double kWideIntegerBits = 0.7;         ///< The penalty for each further bit that they use.
constexpr double kSpecialWidths = 4;             ///< The cost of a NaN or an infinity, in widths of the dtype.
constexpr double kMostWidths = 2;                ///< Caps the cost of any other value.
constexpr double kCodedSteps = 5;                ///< A value is coded within a range of this many mean steps.
constexpr double kMostSmoothness = 64;           ///< Caps the gain, as padding taken for data is perfectly smooth.
constexpr double kLeastSmoothness = 1.2;         ///< Neighbours must be this many times closer to be called smooth.
constexpr double kColourWeight = 0.5;  ///< Of detail that colours share: one of them must still be coded in full.

/// The two axes of a plane, and then the axis of colours before or after them, if there is one.
std::vector<std::size_t> smoothAxes(const Shape& shape) {
    std::vector<std::size_t> axes;
    for (std::size_t axis = shape.size(); axis-- > 0 && axes.size() < 3;) {
        if (shape[axis] > 1) axes.push_back(axis);
    }
    if (axes.size() < 3) return axes;
    if (shape[axes[0]] <= kMostColours && shape[axes[1]] > kMostColours) std::swap(axes[0], axes[2]);
    if (shape[axes[2]] > kMostColours) axes.pop_back();
    return axes;
}

/// The entropy of a flag that is set for this share of the values.
double flagBits(double share) {
    return share <= 0 || share >= 1 ? 0 : -share * std::log2(share) - (1 - share) * std::log2(1 - share);
}

/// The share of the padding that is not its most common value.
double dirtyShare(const LayoutSample& sample, const StoredArray& array) {
    std::map<std::uint64_t, double> counts;
    double most = 0;
    for (const std::int64_t slot : sample.padding) most = std::max(most, ++counts[array.bitsAt(slot)]);
    return sample.padding.empty() ? 0 : 1 - most / static_cast<double>(sample.padding.size());
}

/// The penalty for values of a size that real tensors seldom hold.
double magnitudeBits(DType dtype, double usualSize) {
    if (usualSize == 0) return 0;
    const double power = std::log2(usualSize);
    if (!isFloat(dtype))
        return std::max(0.0, power - std::min(kUsualIntegerBits, kUsualIntegerWidth * bitsOf(dtype))) *
               (bitsOf(dtype) > 8 ? kWideIntegerBits : 0);
    return std::min(kMostMagnitudeBits, std::max({0.0, power - kUsualExponent, -power - kUsualExponent}) / 2);
}

struct ValueSummary {
    std::vector<double> sizes;  ///< Of those that are finite and not zero, sorted.
    double zeroShare = 0;
    double specialShare = 0;
    double least = 0;
    double most = 0;
    int unusedBits = 0;  ///< At the low end of every value, as when pixels are held in floats.
};

ValueSummary summarise(const LayoutSample& sample, const SlotValues& slots, const StoredArray& array) {
    ValueSummary values{.least = std::numeric_limits<double>::infinity(),
                        .most = -std::numeric_limits<double>::infinity()};
    const double each = 1 / static_cast<double>(sample.elements.size());
    std::uint64_t used = 0;
    for (const std::int64_t slot : sample.elements) {
        const double value = slots[slot];
        used |= array.bitsAt(slot);
        values.specialShare += std::isfinite(value) ? 0 : each;
        if (!std::isfinite(value)) continue;
        values.least = std::min(values.least, value);
        values.most = std::max(values.most, value);
        values.zeroShare += value == 0 ? each : 0;
        if (value != 0) values.sizes.push_back(std::abs(value));
    }
    std::ranges::sort(values.sizes);
    values.unusedBits = std::min<int>(std::countr_zero(used), formatOf(array.dtype).fractionBits);
    return values;
}

/// The step of the grid that the values lie on, as pixels divided by 255 do; 0 if too few repeat to show one.
double gridStep(const std::vector<double>& sorted) {
    double step = std::numeric_limits<double>::infinity();
    std::size_t gaps = 0;
    for (std::size_t i = 1; i < sorted.size(); ++i) {
        if (sorted[i] == sorted[i - 1]) continue;
        step = std::min(step, sorted[i] - sorted[i - 1]);
        ++gaps;
    }
    return gaps > 0 && 2 * gaps < sorted.size() ? step : 0;
}

double meanDistance(const std::vector<std::int64_t>& from, const std::vector<std::int64_t>& to, std::size_t shift,
                    const SlotValues& slots) {
    double sum = 0;
    for (std::size_t i = 0; i < from.size(); ++i) {
        const double distance = std::abs(slots[from[i]] - slots[to[(i + shift) % to.size()]]);
        sum += std::isfinite(distance) ? distance / static_cast<double>(from.size()) : 0;
    }
    return sum;
}

/// The mean change from one colour to another of the steps along an axis: small if edges are in the same places.
double meanColourDistance(const LayoutSample& sample, std::size_t axis, const SlotValues& slots) {
    double sum = 0;
    for (std::size_t i = 0; i < sample.elements.size(); ++i) {
        const double distance = std::abs(slots[sample.elements[i]] - slots[sample.neighbours[axis][i]] -
                                         slots[sample.otherColour[i]] + slots[sample.otherColourNeighbours[axis][i]]);
        sum += std::isfinite(distance) ? distance / static_cast<double>(sample.elements.size()) : 0;
    }
    return sum;
}

/// How far a value usually is from its neighbours. Colours can only help, so that grey is not preferred to them.
double usualStep(const LayoutSample& sample, const SlotValues& slots, double apart) {
    if (apart == 0 || sample.neighbours.empty()) return apart;
    const double least = apart / kMostSmoothness;
    double step = 1;
    double unshared = sample.otherColour.empty() ? 1 : 0;
    for (std::size_t axis = 0; axis < sample.neighbours.size(); ++axis) {
        const double distance = least + meanDistance(sample.elements, sample.neighbours[axis], 0, slots);
        step *= std::pow(distance, 1 / static_cast<double>(sample.neighbours.size()));
        if (unshared < 1) unshared = std::max(unshared, (least + meanColourDistance(sample, axis, slots)) / distance);
    }
    return step * std::pow(std::min(unshared, 1.0), kColourWeight);
}

}  // namespace

std::int64_t mostHeaderBytes(std::int64_t bytes) {
    return std::min(kMostHeaderBytes, bytes / kLeastFileToHeader);
}

LayoutSample::LayoutSample(const Layout& sampled) : layout(sampled) {
    const Shape& shape = layout.shape();
    const std::vector<std::size_t> axes = smoothAxes(shape);
    const auto beside = [](Index index, std::size_t axis) {
        index[axis] += index[axis] == 0 ? 1 : -1;
        return index;
    };
    const auto add = [&](const Index& index, auto& slots, auto& slotsBeside) {
        slots.push_back(layout.slotOf(index));
        slotsBeside.resize(std::min<std::size_t>(axes.size(), 2));
        for (std::size_t k = 0; k < slotsBeside.size(); ++k)
            slotsBeside[k].push_back(layout.slotOf(beside(index, axes[k])));
    };
    // Layouts with no padding are judged at the same slots, so that the luck of the draw favours none.
    const bool dense = layout.slotCount() == layout.elementCount();
    for (const std::int64_t drawn : drawClusteredPositions(layout.elementCount(), kSampleSize)) {
        const Index index = (dense ? layout.indexAt(drawn) : std::nullopt).value_or(unflatten(shape, drawn));
        positions.push_back(flatten(shape, index));
        add(index, elements, neighbours);
        if (axes.size() == 3) add(beside(index, axes[2]), otherColour, otherColourNeighbours);
    }
    if (layout.paddingCount() == 0) return;
    for (const std::int64_t slot : drawClusteredPositions(layout.slotCount(), kSampleSize)) {
        if (!layout.indexAt(slot)) padding.push_back(slot);
    }
}

Plausibility plausibilityOf(const LayoutSample& sample, const SlotValues& values) {
    const StoredArray array = values.array({values.count()});
    const ValueSummary seen = summarise(sample, values, array);
    const double width = bitsOf(array.dtype);

    const double apart = meanDistance(sample.elements, sample.elements, 1, values);
    const double step = usualStep(sample, values, apart);
    const Spacing spacing(array.dtype);
    const double grid = isFloat(array.dtype) ? gridStep(seen.sizes) : 0;
    double coded = 0;
    for (const double size : seen.sizes) {
        coded +=
            std::min(kMostWidths * width,
                     std::log2(1 + kCodedSteps * step / std::max(grid, std::ldexp(spacing.at(size), seen.unusedBits))));
    }
    const double usualSize = seen.sizes.empty() ? 0 : seen.sizes[seen.sizes.size() / 2];
    const double dirty = dirtyShare(sample, array);
    const double paddingEach =
        static_cast<double>(sample.layout.paddingCount()) / static_cast<double>(sample.layout.elementCount());

    std::vector<std::string> reasons;
    if (seen.least <= seen.most) reasons.push_back(fmt::format("values from {:.3g} to {:.3g}", seen.least, seen.most));
    if (seen.specialShare > 0) reasons.push_back(fmt::format("{:.1f}% not finite", 100 * seen.specialShare));
    reasons.push_back(apart > kLeastSmoothness * step
                          ? fmt::format("neighbours {:.1f} times closer than others", apart / step)
                          : "no smoothness");
    if (!sample.padding.empty())
        reasons.push_back(dirty == 0 ? "constant padding" : fmt::format("{:.0f}% of the padding varies", 100 * dirty));
    return {.bitsPerElement = coded / static_cast<double>(sample.elements.size()) + flagBits(seen.zeroShare) +
                              seen.specialShare * kSpecialWidths * width + magnitudeBits(array.dtype, usualSize) +
                              paddingEach * (flagBits(dirty) + dirty * (width + 1)),
            .reason = join(reasons, "; ")};
}

}  // namespace layoutscope
