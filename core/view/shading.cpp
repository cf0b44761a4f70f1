#include "core/view/shading.h"

#include <algorithm>
#include <cmath>

namespace layoutscope {
namespace {

std::size_t axisOf(const Scene& scene, const Colouring& colouring) {
    return std::min(colouring.axis, std::max<std::size_t>(scene.conversion.source.shape().size(), 1) - 1);
}

ShownBuffer twinOf(const Scene& scene, Side side) {
    if (scene.isAligned) return scene.buffers[opposite(side)];
    if (scene.compared && side == Side::Source)
        return ShownBuffer::ofResult(scene.compared->decoding(), Converter("cpu"), kLazyLimits);
    const Conversion& conversion = scene.conversion;
    const Conversion twin{.source = conversion.source,
                          .layout = scene.buffers[side].layout,
                          .dtype = scene.buffers[opposite(side)].dtype,
                          .cast = side == Side::Source ? conversion.cast : CastOptions{}};
    return ShownBuffer::ofResult(twin, Converter("cpu"), kLazyLimits);
}

/// Errors that are all within the tolerance stay pale, so that rounding does not look like a fault. Among many wrong
/// values, the worst few lie past the ends, or they would make the others pale too.
double errorReachOf(const Measurement& measurement) {
    constexpr double kPaleness = 4;
    constexpr double kMostTypicalErrors = 3;
    if (measurement.mismatched == 0) return measurement.maxAbsError * kPaleness;
    const double wrongShare = static_cast<double>(measurement.mismatched) / static_cast<double>(measurement.elements);
    return std::min(measurement.maxAbsError, kMostTypicalErrors * measurement.rmse / std::sqrt(wrongShare));
}

Statistics spanning(double low, double high) {
    return Statistics::of(std::array{low, high});
}

/// Narrows the range where a few values, such as a header's bytes read as numbers, would leave all the others one
/// colour. Those few then lie at the ends of the scale.
Statistics withoutWildValues(Statistics values, const Scene& scene, const Tensor& tensor) {
    constexpr std::int64_t kSamples = 200;
    // A comparison has a pane for the errors, so it can give up the long tails of real weights to show their texture.
    const double wildRatio = scene.compared ? 8 : 500;
    const std::int64_t count = tensor.layout().elementCount();
    if (count < 5 * kSamples) return values;
    std::vector<double> sample;
    for (std::int64_t i = 0; i < kSamples; ++i) {
        // The scatter keeps the samples out of any one column.
        const std::int64_t position = count / kSamples * i + i * 7919 % (count / kSamples);
        const double value = valueOf(tensor.bitsAt(unflatten(tensor.shape(), position)), tensor.dtype());
        if (std::isfinite(value)) sample.push_back(value);
    }
    if (sample.empty()) return values;
    std::ranges::sort(sample);
    const double low = sample[sample.size() / 8];
    const double high = sample[sample.size() - 1 - sample.size() / 8];
    if (low == high || values.max - values.min < wildRatio * (high - low)) return values;
    values.min = std::max({values.min, low - (high - low), low >= 0 ? 0 : values.min});
    values.max = std::min(values.max, high + (high - low));
    values.mean = sample[sample.size() / 2];
    return values;
}

}  // namespace

Shading::Shading(const Scene& scene, Side side, const Colouring& colouring)
    : m_by(scene.isLinked() ? colouring.by : ColourBy::Value),
      m_axis(axisOf(scene, colouring)),
      m_side(side),
      m_layout(scene.buffers[side].layout),
      m_hostLayout(scene.buffers[scene.host].layout),
      m_cast(scene.compared && side == Side::Source ? CastOptions{} : scene.conversion.cast),
      m_compares(scene.compared) {
    if (m_by == ColourBy::CastError) m_twin = twinOf(scene, side);
}

Shading::Reader::Reader(const Shading& shading) : m_shading(shading) {
    if (shading.m_twin) m_twin.emplace(*shading.m_twin);
}

double Shading::Reader::derivedAt(std::int64_t slot, double value) {
    if (m_twin) {
        const double twin = m_twin->valueAt(slot);
        const bool onSource = m_shading.m_side == Side::Source;
        const double intended = intendedValue(onSource ? value : twin, m_shading.m_cast);
        const double result = onSource ? twin : value;
        const bool bothNan = m_shading.m_compares && std::isnan(result) && std::isnan(intended);
        return result == intended || bothNan ? 0 : result - intended;
    }
    const Index index = *m_shading.m_layout->indexAt(slot);
    if (m_shading.m_by == ColourBy::HostOffset) return static_cast<double>(m_shading.m_hostLayout->slotOf(index));
    return index.empty() ? 0 : static_cast<double>(index[m_shading.m_axis]);
}

CastReport reportOf(const Scene& scene, const PassControl& control) {
    const Conversion& conversion = scene.conversion;
    if (scene.compared && scene.isLinked())
        return reportDifference(conversion.source, scene.compared->decoding(), control);
    return reportCast(conversion.source, conversion.dtype, conversion.cast, control);
}

Colouring errorColouring(const Colouring& ofValues) {
    return {.by = ColourBy::CastError, .map = ofValues.map == ColourMap::Log ? ColourMap::Log : ColourMap::Diverging};
}

ColourScale colourScaleOf(const Scene& scene, Side side, const Colouring& colouring,
                          const std::optional<CastReport>& report, bool dark) {
    const auto over = [&](const Statistics& numbers) {
        return ColourScale(colouring.map, numbers, dark, colouring.range);
    };
    const auto upTo = [&](std::int64_t count) {
        return over(spanning(0, std::max(static_cast<double>(count - 1), 1.0)));
    };
    const Shape& shape = scene.conversion.source.shape();
    const ColourBy by = scene.isLinked() ? colouring.by : ColourBy::Value;
    if (by == ColourBy::AxisIndex) return upTo(shape.empty() ? 1 : shape[axisOf(scene, colouring)]);
    if (by == ColourBy::HostOffset) return upTo(scene.buffers[scene.host].layout.slotCount());
    if (by == ColourBy::CastError) {
        const double reach = scene.compared ? errorReachOf(*scene.compared->measurement)
                             : report       ? report->largestError
                                            : 0;
        return over(reach > 0 ? spanning(-reach, reach) : spanning(-1, 1));
    }
    const bool hasOwn = side == Side::Result && scene.otherSample;
    const Statistics& values = hasOwn ? *scene.otherSample : report && scene.isLinked() ? report->before : scene.sample;
    const Tensor& tensor = hasOwn ? scene.compared->sides.result.tensor : scene.conversion.source;
    const ColourScale scale = over(colouring.map == ColourMap::Log ? values : withoutWildValues(values, scene, tensor));
    const std::optional<Rescale>& rescale = scene.conversion.cast.rescale;
    return side == Side::Result && rescale ? scale.rescaled(*rescale) : scale;
}

}  // namespace layoutscope
