#include "core/view/spot.h"

#include <cmath>

#include "core/analysis/cast_report.h"
#include "core/base/arithmetic.h"
#include "core/tensor/blank_array.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

SlotDetails detailsWith(std::uint64_t bits, const Scene& scene, Spot spot) {
    const ShownBuffer& buffer = scene.buffers[spot.side];
    const StoredArray stored = asAddressed(scene.conversion.source.stored());
    const int pitchBits = spot.side == Side::Source ? stored.coding().pitchBits : bitsOf(buffer.dtype);
    const std::int64_t offsetElems = spot.side == Side::Source ? stored.offsetOf(spot.slot) : spot.slot;
    return {.index = unflatten(buffer.layout.deviceShape(), spot.slot),
            .slot = spot.slot,
            .byteOffset = floorDiv(offsetElems * pitchBits, 8),
            .nibble = pitchBits == 4 ? std::optional(static_cast<int>(offsetElems & 1)) : std::nullopt,
            .bits = bits};
}

SlotDetails peekDetails(const Scene& scene, Spot spot) {
    return detailsWith(scene.buffers[spot.side].values->peekBits(spot.slot), scene, spot);
}

}  // namespace

SlotDetails detailsOf(const Scene& scene, Spot spot) {
    return detailsWith(scene.buffers[spot.side].bitsAt(spot.slot), scene, spot);
}

Spot spotOfElement(const Scene& scene, std::int64_t position) {
    const Layout& layout = scene.buffers.source.layout;
    return {Side::Source, layout.slotOf(unflatten(layout.shape(), position))};
}

std::optional<Spot> counterpartOf(const Scene& scene, Spot spot) {
    const std::optional<Index> element = scene.buffers[spot.side].layout.indexAt(spot.slot);
    if (!element) return std::nullopt;
    return Spot{opposite(spot.side), scene.buffers[opposite(spot.side)].layout.slotOf(*element)};
}

Inspection inspect(const Scene& scene, Spot spot) {
    const ShownBuffer& buffer = scene.buffers[spot.side];
    Inspection inspection{.element = buffer.layout.indexAt(spot.slot), .note = slotNote(buffer.layout, spot.slot)};
    inspection.details[spot.side] = peekDetails(scene, spot);
    const auto valueOn = [&](Side side) { return valueOf(inspection.details[side]->bits, scene.buffers[side].dtype); };
    if (!inspection.element) {
        inspection.dirty = !SlotReader(buffer).isFill(valueOn(spot.side));
        return inspection;
    }
    inspection.details[opposite(spot.side)] = peekDetails(scene, *counterpartOf(scene, spot));
    inspection.formula = formulaFor(scene.buffers[opposite(scene.host)].layout, *inspection.element);
    const double error = valueOn(Side::Result) - intendedValue(valueOn(Side::Source), scene.conversion.cast);
    if (std::isfinite(error)) inspection.castError = error;
    return inspection;
}

std::vector<BitField> splitBits(std::uint64_t bits, DType dtype) {
    const NumberFormat format = formatOf(dtype);
    int left = format.bits;
    std::vector<BitField> fields;
    const auto take = [&](const char* name, int count) {
        if (count == 0) return;
        std::string digits;
        while (count-- > 0) digits += (bits >> --left & 1) != 0 ? '1' : '0';
        fields.push_back({name, digits});
    };
    const bool isSigned =
        isFloat(dtype) ? format.specials != Specials::ExponentOnly : format.kind == NumberKind::Signed;
    take("sign", isSigned ? 1 : 0);
    take(isFloat(dtype) ? "exponent" : "value", left - format.fractionBits);
    take("fraction", left);
    return fields;
}

}  // namespace layoutscope
