#include "core/view/packed_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope {
namespace {

/// Reads the numbers at these positions, where -1 stands for none. Most packings keep neighbours close together, and
/// then one read serves all.
void readScattered(const Values& numbers, const std::vector<std::int64_t>& positions, float* out) {
    constexpr std::int64_t kMostReadForEach = 8;
    SlotRange all{numbers.count(), 0};
    for (const std::int64_t position : positions) {
        if (position >= 0) all = {std::min(all.begin, position), std::max(all.end, position + 1)};
    }
    const std::int64_t count = std::ssize(positions);
    std::fill_n(out, count, 0.0F);
    if (all.size() > 0 && all.size() <= kMostReadForEach * count) {
        std::vector<float> near(all.size());
        numbers.readUnchecked(all, near.data());
        for (std::int64_t i = 0; i < count; ++i) out[i] = positions[i] < 0 ? 0 : near[positions[i] - all.begin];
        return;
    }
    for (std::int64_t begin = 0, end = 0; begin < count; begin = end) {
        const std::int64_t first = positions[begin];
        for (++end; first >= 0 && end < count && positions[end] == first + end - begin;) ++end;
        if (first >= 0) numbers.readUnchecked({first, first + end - begin}, out + begin);
    }
}

std::string termText(double number) {
    return (number < 0 ? "−" : "") + fmt::format("{:.5g}", std::abs(number));
}

std::string signedTermText(double number) {
    return number == 0 ? "" : (number < 0 ? " − " : " + ") + termText(std::abs(number));
}

}  // namespace

ShownBuffer packedBufferOf(const ShownWeight& weight, const std::stop_token& stop) {
    const auto packed = std::make_shared<const PackedCells>(PackedCells{weight.quantised->packing(), weight.order});
    ShownBuffer buffer = ShownBuffer::ofSource(Tensor(packed->packing.cells()), 0, {}, stop);
    buffer.packed = packed;
    if (!packed->packing.otherCells.empty()) {
        buffer.elementMask = makeMaskWhere(
            packed->packing.shape, [packed](std::int64_t cell) { return packed->packing.positionIn(cell).has_value(); },
            kLazyLimits);
    }
    return buffer;
}

std::vector<DeviceAxis> packedAxesOf(const ShownBuffer& buffer) {
    const Packing& packing = buffer.packed->packing;
    const Index origin(buffer.shape().size(), 0);
    std::vector<DeviceAxis> axes;
    for (std::size_t axis = 0; axis < packing.shape.size(); ++axis) {
        DeviceAxis& added = axes.emplace_back(DeviceAxis{packing.axisNames[axis], packing.shape[axis]});
        Index neighbour = unflatten(packing.shape, buffer.slotOf(origin));
        if (++neighbour[axis] == added.extent) continue;
        const Index element = buffer.indexAt(flatten(packing.shape, neighbour)).value_or(origin);
        const auto changed = std::ranges::mismatch(element, origin).in1;
        if (changed != element.end()) added.logicalAxes = {static_cast<int>(changed - element.begin())};
    }
    return axes;
}

void markBlocks(std::vector<DeviceAxis>& axes, const ShownWeight& weight) {
    const Values values = weight.quantised->part(WeightPart::Values);
    const Shape inner = weight.quantised->blockShape();
    const std::vector<DeviceAxis> stored = deviceAxes(weight.order);
    for (std::size_t fromEnd = 1; fromEnd <= std::min(inner.size(), stored.size()); ++fromEnd) {
        const std::size_t own = inner.size() - fromEnd;
        const DeviceAxis& source = stored[stored.size() - fromEnd];
        if (source.extent != values.shape()[own] || source.logicalAxes.size() != 1) return;
        DeviceAxis& axis = axes[source.logicalAxes[0]];
        if (axis.extent != source.extent) return;
        for (const std::int64_t extent : {inner[own], values.scheme()->block[own]}) {
            if (extent < axis.extent && std::ranges::count(axis.blocks, extent) == 0) axis.blocks.push_back(extent);
        }
    }
}

ShownBuffer spreadOver(const ShownBuffer& buffer, const Values& numbers, const Layout& order) {
    const Converter cpu("cpu");
    const auto packed = buffer.packed;
    if (!packed)
        return ShownBuffer::ofResult({Tensor(numbers.whenRead().stored(), order), buffer.layout, DType::Float32}, cpu,
                                     kLazyLimits);
    const bool sameOrder = packed->order.text() == order.text();
    const auto gather = [=](std::int64_t first, std::int64_t count, std::byte* out) {
        std::vector<std::int64_t> positions(count);
        for (std::int64_t i = 0; i < count; ++i) {
            positions[i] = packed->packing.positionIn(first + i).value_or(-1);
            if (sameOrder || positions[i] < 0) continue;
            const std::optional<Index> element = packed->order.indexAt(positions[i]);
            positions[i] = element ? order.slotOf(*element) : -1;
        }
        readScattered(numbers, positions, reinterpret_cast<float*>(out));
        numbers.storage().checkIntact();
    };
    return ShownBuffer::ofSource(Tensor(computedArray(DType::Float32, packed->packing.shape, gather)), 0, kDearLimits);
}

std::vector<std::string> arithmeticOf(const QuantisedElement& element) {
    std::vector<std::string> lines;
    if (element.level != element.code)
        lines.push_back(fmt::format("code {} stands for {}", termText(element.code), termText(element.level)));
    const std::string level = termText(element.level) + signedTermText(-element.zero);
    lines.push_back(fmt::format("{} × {}{} = {}", element.zero == 0 ? level : "(" + level + ")",
                                termText(element.scale), signedTermText(element.bias), termText(element.value)));
    return lines;
}

std::vector<std::string> placesOf(const QuantisedElement& element) {
    std::vector<std::string> lines;
    for (const CodeBits& bits : element.bits) {
        const std::string part = bits.count == 8 ? ""
                                 : bits.count == 1
                                     ? fmt::format(", bit {}", bits.firstBit)
                                     : fmt::format(", bits {}–{}", bits.firstBit, bits.firstBit + bits.count - 1);
        lines.push_back(fmt::format("byte {}{}", withThousands(bits.fileByte.value_or(bits.byte)), part));
    }
    return lines;
}

}  // namespace layoutscope
