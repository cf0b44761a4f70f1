#include "core/view/tensor_pair.h"

namespace layoutscope {
namespace {

constexpr std::size_t kWorstCount = 200;
constexpr std::int64_t kShortAxis = 4;

ShownBuffer inLogicalOrder(const Tensor& tensor, const Shape& shape, const std::stop_token& stop) {
    const Conversion toPlain{.source = tensor, .layout = Layout::plain(tensor.shape()), .dtype = tensor.dtype()};
    ShownBuffer buffer = ShownBuffer::ofResult(toPlain, Converter("cpu"), {}, stop);
    buffer.layout = Layout::plain(shape);
    return buffer;
}

Tensor differenceOf(const Tensor& reference, const Tensor& other, const PassControl& control) {
    const std::int64_t count = reference.layout().elementCount();
    const auto buffer = std::make_shared<Buffer>(bytesFor(DType::Float32, count));
    auto* errors = reinterpret_cast<float*>(buffer->writable().data());
    const ElementStream references(reference);
    const ElementStream others(other);
    const auto subtract = [&](SlotRange range) -> std::function<void()> {
        const std::vector<double> xs = references.values(range);
        const std::vector<double> ys = others.values(range);
        for (std::int64_t i = 0; i < range.size(); ++i) {
            errors[range.begin + i] = Tolerance{}.admits(xs[i], ys[i]) ? 0 : static_cast<float>(ys[i] - xs[i]);
        }
        return [] {};
    };
    reduceChunks(count, subtract, control);
    return Tensor({.storage = buffer, .dtype = DType::Float32, .shape = reference.shape()});
}

}  // namespace

double TensorPair::valueAt(PairPart part, std::int64_t position) const {
    return valueOf((*this)[part].values->peekBits(position), (*this)[part].dtype);
}

ColourScale TensorPair::scaleOf(PairPart part, bool magnifiesError, bool dark) const {
    if (part != PairPart::Error) return {ColourMap::Automatic, values, dark};
    const ColourScale shared(ColourMap::Automatic, values, dark);
    const double sharedReach = shared.low() < 0 && shared.high() > 0 ? shared.high() : shared.high() - shared.low();
    const double reach = magnifiesError && comparison.maxAbsError > 0 ? comparison.maxAbsError : sharedReach;
    return {ColourMap::Diverging, Statistics::of(std::array{-reach, reach}), dark};
}

TensorPair makeTensorPair(const Tensor& reference, const Tensor& other, const PassControl& control) {
    const auto half = [&](double from) {
        return PassControl{control.stop, [&control, from](double share) {
                               if (control.progress) control.progress(from + share / 2);
                           }};
    };
    const Comparison comparison =
        compareTensors(reference, other, {.relative = 0, .absolute = 0, .worstCount = kWorstCount}, half(0));
    const Shape& shape = reference.shape();
    return {.buffers = {inLogicalOrder(reference, shape, control.stop), inLogicalOrder(other, shape, control.stop),
                        inLogicalOrder(differenceOf(reference, other, half(0.5)), shape, control.stop)},
            .axes = deviceAxes(Layout::plain(shape)),
            .values = sampleStatistics(reference),
            .comparison = comparison};
}

Picture drawThumbnail(const Tensor& tensor, const ColourScale& scale, int widthPixels, int heightPixels) {
    // Short last axes, as of a filter or of colours, join the one before them.
    Shape plane{1, 1};
    for (auto extent = tensor.shape().rbegin(); extent != tensor.shape().rend() && plane[0] <= kShortAxis; ++extent) {
        plane[plane[1] <= kShortAxis ? 1 : 0] *= *extent;
    }
    Picture picture{.width = widthPixels, .height = heightPixels};
    for (std::int64_t y = 0; y < heightPixels; ++y) {
        for (std::int64_t x = 0; x < widthPixels; ++x) {
            const std::int64_t position = y * plane[0] / heightPixels * plane[1] + x * plane[1] / widthPixels;
            const double value = valueOf(tensor.bitsAt(unflatten(tensor.shape(), position)), tensor.dtype());
            picture.pixels.push_back(std::isfinite(value) ? scale.colourOf(value) : PictureStyle{}.oddity);
        }
    }
    return picture;
}

}  // namespace layoutscope
