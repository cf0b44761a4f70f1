#include "core/view/scene.h"

#include "core/base/text.h"
#include "core/layout/pattern_parser.h"
#include "core/tensor/blank_array.h"

namespace layoutscope {
namespace {

bool isPlain(const Layout& layout) {
    return equalsIgnoringCase(layout.text(), "plain");
}

std::vector<DeviceAxis> axesOf(const Layout& layout, const Layout& other) {
    std::vector<DeviceAxis> axes = deviceAxes(layout);
    if (!isPlain(layout)) return axes;
    const std::vector<std::string> names = logicalAxisNames(other);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) axes[axis].name = names[axis];
    return axes;
}

std::uint64_t expectedPadding(std::string_view fill, DType dtype) {
    try {
        return trim(fill).empty() ? 0 : parseFill(fill, dtype);
    } catch (const Error&) {
        return 0;  // A fill that the source cannot hold was meant for the result alone.
    }
}

std::optional<Statistics> ownSampleOfOther(const ComparedTensors& compared, const Statistics& reference) {
    /// The other's values share the scale if they cover this much of it, and it covers as much of theirs.
    constexpr double kLeastOverlap = 0.2;
    const std::optional<Measurement>& measured = compared.measurement;
    if (compared.rescale != Rescale{} || (measured && 2 * measured->mismatched <= measured->elements))
        return std::nullopt;
    const Statistics own = sampleStatistics(compared.sides.result.tensor);
    const double overlap = std::min(own.max, reference.max) - std::max(own.min, reference.min);
    const bool isHidden =
        own.min < own.max && overlap < kLeastOverlap * std::max(own.max - own.min, reference.max - reference.min);
    return isHidden ? std::optional(own) : std::nullopt;
}

}  // namespace

ComparedTensor ComparedTensor::absent(std::string why) {
    return {.tensor = Tensor(blankArray(DType::UInt8, {0})), .absence = std::move(why)};
}

Conversion ComparedTensors::decoding() const {
    const Tensor& other = sides.result.tensor;
    Conversion decoding{other, Layout::plain(other.shape()), other.dtype()};
    if (rescale == Rescale{}) return decoding;
    decoding.dtype = bitsOf(sides.source.tensor.dtype()) > 32 ? DType::Float64 : DType::Float32;
    decoding.cast.rescale = {1 / rescale.scale, -rescale.bias / rescale.scale};
    return decoding;
}

BothSides<double> ComparedTensors::valuesAt(const Index& element) const {
    const auto valueOn = [&](Side side) {
        return valueOf(sides[side].tensor.bitsAt(element), sides[side].tensor.dtype());
    };
    return {valueOn(Side::Source), (valueOn(Side::Result) - rescale.bias) / rescale.scale};
}

std::string_view Scene::titleOf(Side side) const {
    if (compared) return side == Side::Source ? "Reference" : "Other";
    return side == host ? "Host" : "Device";
}

std::vector<std::string> Scene::axisNames() const {
    if (!compared || !isLinked()) return logicalAxisNames(buffers[compared ? host : opposite(host)].layout);
    std::vector<std::string> names;
    names.reserve(axes.source.size());
    for (const DeviceAxis& axis : axes.source) names.push_back(axis.name);
    return names;
}

const Layout& Scene::storedLayout(Side side) const {
    return compared ? compared->sides[side].tensor.layout() : buffers[side].layout;
}

std::optional<StoredArray> Scene::storedArray(Side side) const {
    if (compared) return compared->sides[side].tensor.stored();
    return side == Side::Source ? std::optional(conversion.source.stored()) : std::nullopt;
}

std::string Scene::storageOf(Side side) const {
    if (!compared) return std::string(nameOf(buffers[side].dtype));
    const ComparedTensor& own = compared->sides[side];
    if (!own.absence.empty()) return "";
    return own.decodedFrom.empty() ? std::string(nameOf(own.tensor.dtype())) : own.decodedFrom;
}

Scene makeScene(const ComparedTensors& compared, bool asStored, const std::stop_token& stop) {
    const Tensor& reference = compared.sides.source.tensor;
    const Tensor& other = compared.sides.result.tensor;
    const Converter cpu("cpu");
    const bool linked = compared.measurement.has_value();
    const bool aligned = linked && !asStored;
    Conversion conversion{reference, Layout::plain(reference.shape()), reference.dtype()};
    const BothSides<ShownBuffer> buffers{
        linked ? ShownBuffer::ofResult(conversion, cpu, {}, stop) : ShownBuffer::ofSource(reference, 0, {}, stop),
        aligned ? ShownBuffer::ofResult(compared.decoding(), cpu, {}, stop)
                : ShownBuffer::ofSource(other, 0, {}, stop)};
    if (linked) conversion = {reference, buffers.result.layout, buffers.result.dtype};
    if (asStored && compared.rescale != Rescale{}) conversion.cast.rescale = compared.rescale;
    const Statistics sample = sampleStatistics(compared.sides.source.absence.empty() ? reference : other);
    // The names in a pattern that was found, such as a and b, mean something only beside its own axes.
    const bool lendsNames = linked && (asStored || !hasArrow(other.layout().text()));
    const Layout& namer = lendsNames ? other.layout() : buffers.source.layout;
    return {
        .conversion = conversion,
        .buffers = buffers,
        .axes = {axesOf(buffers.source.layout, namer), axesOf(buffers.result.layout, linked ? namer : other.layout())},
        .sample = sample,
        .compared = compared,
        .otherSample = ownSampleOfOther(compared, sample),
        .isAligned = aligned,
    };
}

Scene makeScene(const Conversion& conversion, const Converter& converter, std::string_view fill,
                const std::stop_token& stop) {
    const Tensor& source = conversion.source;
    return {
        .conversion = conversion,
        .buffers = {ShownBuffer::ofSource(source, expectedPadding(fill, source.dtype()), {}, stop),
                    ShownBuffer::ofResult(conversion, converter, {}, stop)},
        .axes = {axesOf(source.layout(), conversion.layout), axesOf(conversion.layout, source.layout())},
        .host = isPlain(conversion.layout) && !isPlain(source.layout()) ? Side::Result : Side::Source,
        .sample = sampleStatistics(source),
    };
}

}  // namespace layoutscope
