#include "core/view/shading.h"

#include <algorithm>
#include <cmath>

#include "core/view/pool_kernels.h"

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

std::optional<TileKey> keyOf(ColourBy by) {
    constexpr std::array kKeys{TileKey::Offset, TileKey::Bank, TileKey::Thread,
                               TileKey::Warp,   TileKey::Lane, TileKey::Register};
    if (by < ColourBy::DeviceOffset) return std::nullopt;
    return kKeys[static_cast<std::size_t>(by) - static_cast<std::size_t>(ColourBy::DeviceOffset)];
}

/// What the scene can be coloured by, of what is asked.
ColourBy subjectOf(const Scene& scene, Side side, const Colouring& colouring) {
    const bool needsWeight = colouring.by == ColourBy::Code || colouring.by == ColourBy::Scale;
    // A converted weight still comes from its codes, but a tensor that is only compared with one does not.
    const bool hasWeight = scene.colouredWeight() != nullptr && (scene.weights[side] || !scene.compared);
    if (needsWeight) return hasWeight && !scene.buffers[side].threads ? colouring.by : ColourBy::Value;
    if (colouring.by >= ColourBy::Thread && !scene.access) return ColourBy::Value;
    if (keyOf(colouring.by) && (scene.compared || scene.showsPacking())) return ColourBy::Value;
    const bool lacksErrors = colouring.by == ColourBy::CastError && (scene.showsPacking() || scene.showsRegisters());
    return scene.isLinked() && !lacksErrors ? colouring.by : ColourBy::Value;
}

/// Codes, or the sizes of the scales, in the weight's order.
Values numbersOf(const ShownWeight& weight, ColourBy by) {
    if (by == ColourBy::Code) return weight.quantised->part(WeightPart::Codes);
    const Values scales = weight.quantised->scaleOfEach();
    return {scales.shape(), DType::Float32, scales.whenRead().stored().storage,
            [scales](SlotRange range, float* sizes, float* /*steps*/) {
                scales.readUnchecked(range, sizes);
                for (float& size : std::span(sizes, range.size())) size = std::abs(size);
            }};
}

/// The other tensor less the reference, in the order of a layout.
Values errorsOf(const ComparedTensors& compared, const Layout& order) {
    const auto inOrder = [&](Side side) {
        return Values(compared.sides[side].tensor).laidOut(order, order.deviceShape());
    };
    return {order.deviceShape(), DType::Float32, compared.sides.result.tensor.stored().storage,
            [reference = inOrder(Side::Source), other = inOrder(Side::Result), rescale = compared.rescale](
                SlotRange range, float* errors, float* /*steps*/) {
                std::vector<float> wanted(range.size());
                reference.read(range, wanted.data());
                other.read(range, errors);
                for (std::int64_t i = 0; i < range.size(); ++i)
                    errors[i] = static_cast<float>((errors[i] - rescale.bias) / rescale.scale - wanted[i]);
            }};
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
    // Comparisons and quantised weights show their faults in other ways, so they give up the long tails of real
    // weights to show their texture.
    const double wildRatio = scene.compared || scene.showsPacking() ? 8 : 500;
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
    : m_by(subjectOf(scene, side, colouring)),
      m_axis(axisOf(scene, colouring)),
      m_side(side),
      m_buffers(scene.buffers),
      m_host(scene.host),
      m_cast(scene.compared && side == Side::Source ? CastOptions{} : scene.conversion.cast),
      m_compares(scene.compared),
      m_key(keyOf(m_by)),
      m_access(scene.access) {
    const ShownBuffer& buffer = scene.buffers[side];
    m_isTabled = m_access && (buffer.threads || buffer.layout.text() == "plain");
    if (m_by == ColourBy::Code || m_by == ColourBy::Scale) {
        const ShownWeight& weight = scene.weights[side] ? *scene.weights[side] : *scene.colouredWeight();
        m_twin = spreadOver(buffer, numbersOf(weight, m_by), weight.order);
    } else if (m_by == ColourBy::CastError && buffer.packed) {
        m_twin = spreadOver(buffer, errorsOf(*scene.compared, buffer.packed->order), buffer.packed->order);
    }
    m_twinHoldsNumbers = m_twin.has_value();
    if (m_by == ColourBy::CastError && !m_twin) m_twin = twinOf(scene, side);
}

std::span<const double> Shading::numbersFrom(std::span<const double> values, std::span<const double> twins,
                                             double* room) const {
    if (m_twinHoldsNumbers) return twins;
    if (m_side == Side::Result) std::swap(values, twins);
    subtractIntended(values, twins.data(), m_cast.rescale, m_compares, room);
    return {room, values.size()};
}

Shading::Reader::Reader(const Shading& shading, SlotAccess access) : m_shading(shading) {
    if (shading.m_twin) m_twin.emplace(*shading.m_twin, access);
}

std::int64_t Shading::Reader::keyAt(std::int64_t slot) const {
    const ShownBuffer& own = (*m_shading.m_buffers)[m_shading.m_side];
    const TileKey key = *m_shading.m_key;
    if (const auto& access = m_shading.m_access) {
        if (own.threads) return access->valueOf(key, own.ownerAt(slot));
        return access->valueOf(key, m_shading.m_isTabled ? slot : flatten(own.shape(), own.indexAt(slot).value()));
    }
    const ShownBuffer& device = (*m_shading.m_buffers)[opposite(m_shading.m_host)];
    if (&own != &device) slot = device.slotOf(own.indexAt(slot).value());
    return key == TileKey::Bank ? bankOf(slot, device.dtype) : slot;
}

double Shading::Reader::derivedAt(std::int64_t slot, double value) {
    if (m_shading.m_key) return static_cast<double>(keyAt(slot));
    if (m_twin) {
        const double twin = m_twin->valueAt(slot);
        double room = 0;
        return m_shading.numbersFrom({&value, 1}, {&twin, 1}, &room).front();
    }
    const BothSides<ShownBuffer>& buffers = *m_shading.m_buffers;
    const std::optional<Index> element = buffers[m_shading.m_side].indexAt(slot);
    if (!element) return 0;  // A code that the comparison's layout takes for padding.
    const Index& index = *element;
    if (m_shading.m_by == ColourBy::HostOffset) return static_cast<double>(buffers[m_shading.m_host].slotOf(index));
    return index.empty() ? 0 : static_cast<double>(index[m_shading.m_axis]);
}

bool canColourBy(const Scene& scene, ColourBy by) {
    return std::ranges::any_of(kSides, [&](Side side) { return subjectOf(scene, side, {by}) == by; });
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

Side legendSideOf(const Scene& scene, const Colouring& colouring) {
    return subjectOf(scene, Side::Source, colouring) == colouring.by   ? Side::Source
           : subjectOf(scene, Side::Result, colouring) == colouring.by ? Side::Result
                                                                       : Side::Source;
}

ColourScale colourScaleOf(const Scene& scene, Side side, const Colouring& colouring,
                          const std::optional<CastReport>& report, bool dark) {
    const auto over = [&](const Statistics& numbers) {
        return ColourScale(colouring.map, numbers, dark,
                           subjectOf(scene, side, colouring) == colouring.by ? colouring.range : ColourRange{});
    };
    const auto upTo = [&](std::int64_t count) {
        return over(spanning(0, std::max(static_cast<double>(count - 1), 1.0)));
    };
    const Shape& shape = scene.conversion.source.shape();
    // Codes are coloured outwards from their middle, as the values that they stand for are.
    const auto overCodes = [&](double low, double high, const ColourRange& range) {
        const double middle = (low + high) / 2;
        const auto moved = [&](std::optional<double> end) { return end ? std::optional(*end - middle) : end; };
        return ColourScale(colouring.map, spanning(low - middle, high - middle), dark,
                           {moved(range.low), moved(range.high)})
            .rescaled({1, middle});
    };
    const ColourBy by = subjectOf(scene, side, colouring);
    if (by == ColourBy::Code) return overCodes(scene.codes.min, scene.codes.max, colouring.range);
    if (by == ColourBy::Scale) return over(spanning(0, scene.largestScale > 0 ? scene.largestScale : 1));
    if (const auto& packed = scene.buffers[side].packed; packed && by == ColourBy::Value) {
        const DType dtype = packed->packing.cellDType;
        const int count = 1 << packed->packing.cellBits;
        const int lowest = dtype == DType::Int8 ? -count / 2 : 0;
        return isFloat(dtype) ? overCodes(valueOf(lowestBits(dtype), dtype), valueOf(highestBits(dtype), dtype), {})
                              : overCodes(lowest, lowest + count - 1, {});
    }
    if (by == ColourBy::AxisIndex) return upTo(shape.empty() ? 1 : shape[axisOf(scene, colouring)]);
    if (by == ColourBy::HostOffset) return upTo(scene.buffers[scene.host].layout.slotCount());
    if (by == ColourBy::DeviceOffset) return upTo(scene.storedLayout(opposite(scene.host)).slotCount());
    if (const std::optional<TileKey> key = keyOf(by)) {
        const std::int64_t count = scene.access ? scene.access->countOf(*key) : kBankCount;
        const bool isAutomatic = colouring.map == ColourMap::Automatic && colouring.range == ColourRange{};
        return isAutomatic ? ColourScale::ofNames(count, dark) : upTo(count);
    }
    if (by == ColourBy::CastError) {
        const double reach = scene.compared ? errorReachOf(*scene.compared->measurement)
                             : report       ? report->largestError
                                            : 0;
        return over(reach > 0 ? spanning(-reach, reach) : spanning(-1, 1));
    }
    const bool hasOwn = side == Side::Result && scene.otherSample;
    const Statistics& values = hasOwn ? *scene.otherSample : report && scene.isLinked() ? report->before : scene.sample;
    const Tensor& tensor = hasOwn ? scene.compared->sides.result.tensor : scene.conversion.source;
    const Statistics bulk = colouring.map == ColourMap::Log ? values : withoutWildValues(values, scene, tensor);
    ColourScale scale = over(bulk);
    const ColourScale marking = scale.markingOutliers();
    if (colouring.range == ColourRange{} && (marking.isOutlier(values.min) || marking.isOutlier(values.max)) &&
        colouring.map != ColourMap::Log)
        scale = marking;
    const std::optional<Rescale>& rescale = scene.conversion.cast.rescale;
    return side == Side::Result && rescale ? scale.rescaled(*rescale) : scale;
}

}  // namespace layoutscope
