#include "core/view/scene.h"
#include "core/layout/axis_names.h"

#include <cmath>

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
    const std::vector<std::string> names = isPlain(other) ? axisNamesOf(other.shape()) : logicalAxisNames(other);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) axes[axis].name = names[axis];
    return axes;
}

std::vector<DeviceAxis> axesOf(const ShownBuffer& buffer, const Layout& other) {
    return buffer.packed ? std::vector<DeviceAxis>{} : axesOf(buffer.layout, other);
}

/// Packed cells get their own axes. Elements in logical order get the edges of their weight's blocks, or of the other
/// side's if they have none, since that is what explains the errors.
Scene withWeightsDescribed(Scene scene) {
    for (const Side side : kSides) {
        const ShownBuffer& buffer = scene.buffers[side];
        if (const std::optional<ShownWeight>& own = scene.weights[side]) {
            scene.codes.merge(sampleStatistics(own->quantised->part(WeightPart::Codes).whenRead()));
            const Statistics scales = sampleStatistics(own->quantised->part(WeightPart::Scales).whenRead());
            scene.largestScale = std::fmax(scene.largestScale, std::fmax(scales.max, -scales.min));
        }
        const ShownWeight* weight = scene.weights[side] ? &*scene.weights[side] : scene.colouredWeight();
        if (buffer.packed) {
            scene.axes[side] = packedAxesOf(buffer);
        } else if (weight != nullptr && isPlain(buffer.layout) && buffer.shape() == weight->order.shape()) {
            markBlocks(scene.axes[side], *weight);
        }
    }
    return scene;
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

const ShownWeight* Scene::colouredWeight() const {
    const std::optional<ShownWeight>& weight = weights.result ? weights.result : weights.source;
    return weight && isLinked() ? &*weight : nullptr;
}

bool Scene::isDecoded(Side side) const {
    return !buffers[side].packed && (compared ? !compared->sides[side].decodedFrom.empty() : weights[side].has_value());
}

std::string_view Scene::titleOf(Side side) const {
    if (compared) return side == Side::Source ? "Reference" : "Other";
    if (showsPacking()) return side == Side::Source ? "Weight" : "Stored";
    return side == host ? "Host" : "Device";
}

std::string_view Scene::headingOf(Side side) const {
    if (buffers[side].threads) return "Registers";
    return access && side == host && isPlain(buffers[side].layout) ? "Tile" : titleOf(side);
}

std::vector<std::string> Scene::axisNames() const {
    if (showsPacking() || buffers.source.packed) return logicalAxisNames(Layout::plain(buffers.source.shape()));
    const bool isAllPlain = isPlain(storedLayout(Side::Source)) && isPlain(storedLayout(Side::Result));
    if (compared ? !isLinked() : !isAllPlain)
        return logicalAxisNames(compared ? buffers[host].layout : storedLayout(opposite(host)));
    std::vector<std::string> names;
    names.reserve(axes.source.size());
    for (const DeviceAxis& axis : axes.source) names.push_back(axis.name);
    return names;
}

const Layout& Scene::storedLayout(Side side) const {
    if (buffers[side].threads) return access->memory();
    return compared && !buffers[side].packed ? compared->sides[side].tensor.layout() : buffers[side].layout;
}

std::optional<StoredArray> Scene::storedArray(Side side) const {
    if (buffers[side].packed) return std::nullopt;
    if (compared) return compared->sides[side].tensor.stored();
    return side == Side::Source ? std::optional(conversion.source.stored()) : std::nullopt;
}

std::string Scene::storageOf(Side side) const {
    if (weights[side]) return weights[side]->quantised->part(WeightPart::Values).scheme()->name;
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
    const BothSides<std::optional<ShownWeight>> weights{compared.sides.source.weight, compared.sides.result.weight};
    const auto bufferOf = [&](Side side) {
        if (linked && asStored && weights[side] && weights.result) return packedBufferOf(*weights[side], stop);
        if (side == Side::Source ? linked : aligned)
            return ShownBuffer::ofResult(side == Side::Source ? conversion : compared.decoding(), cpu, {}, stop);
        return ShownBuffer::ofSource(compared.sides[side].tensor, 0, {}, stop);
    };
    const BothSides<ShownBuffer> buffers{bufferOf(Side::Source), bufferOf(Side::Result)};
    if (linked && buffers.result.packed) conversion = {reference, other.layout(), other.dtype()};
    if (linked && !buffers.result.packed) conversion = {reference, buffers.result.layout, buffers.result.dtype};
    if (asStored && compared.rescale != Rescale{}) conversion.cast.rescale = compared.rescale;
    const Statistics sample = sampleStatistics(compared.sides.source.absence.empty() ? reference : other);
    // The names in a pattern that was found, such as a and b, mean something only beside its own axes.
    const bool lendsNames = linked && (asStored || !hasArrow(other.layout().text()));
    const Layout namer = lendsNames ? other.layout() : linked ? Layout::plain(reference.shape()) : reference.layout();
    return withWeightsDescribed({
        .conversion = conversion,
        .buffers = buffers,
        .axes = {axesOf(buffers.source, namer), axesOf(buffers.result, linked ? namer : other.layout())},
        .sample = sample,
        .compared = compared,
        .otherSample = ownSampleOfOther(compared, sample),
        .isAligned = aligned,
        .weights = weights,
    });
}

Scene withWeight(Scene scene, const std::shared_ptr<const Quantised>& weight) {
    scene.weights.source = ShownWeight{weight, scene.conversion.source.layout()};
    return withWeightsDescribed(std::move(scene));
}

Scene makeScene(const Tensor& values, const std::shared_ptr<const Quantised>& weight, const std::stop_token& stop) {
    const ShownWeight shown{weight, values.layout()};
    return withWeightsDescribed({.conversion = {values, Layout::plain(values.shape()), values.dtype()},
                                 .buffers = {ShownBuffer::ofSource(values, 0, {}, stop), packedBufferOf(shown, stop)},
                                 .axes = {deviceAxes(values.layout()), {}},
                                 .sample = sampleStatistics(values),
                                 .weights = {shown, shown}});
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
