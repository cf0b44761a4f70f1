#include "core/view/spot.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <cmath>

#include "core/analysis/cast_report.h"
#include "core/base/arithmetic.h"
#include "core/tensor/blank_array.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

/// Registers are, and a comparison draws a side in logical order, unless that is the result as it is stored.
bool isRearranged(const Scene& scene, Side side) {
    if (scene.buffers[side].threads) return true;
    return scene.compared && scene.isLinked() && !scene.buffers[side].packed &&
           (side == Side::Source || scene.isAligned);
}

/// With `peeks`, no piece of a huge result is converted or kept.
SlotDetails readDetails(const Scene& scene, Spot spot, bool peeks) {
    const ShownBuffer& buffer = scene.buffers[spot.side];
    const Layout& layout = scene.storedLayout(spot.side);
    if (buffer.packed) {
        const Packing& packing = buffer.packed->packing;
        const std::int64_t bit = packing.firstBitOf(spot.slot);
        return {.index = unflatten(packing.shape, spot.slot),
                .slot = spot.slot,
                .byteOffset = floorDiv(bit, 8),
                .nibble = packing.cellBits == 4 ? std::optional(static_cast<int>(bit / 4 & 1)) : std::nullopt,
                .bits = buffer.values->peekBits(spot.slot),
                .dtype = buffer.dtype};
    }
    const std::int64_t slot = isRearranged(scene, spot.side) ? layout.slotOf(*buffer.indexAt(spot.slot)) : spot.slot;
    const std::optional<StoredArray> stored = scene.storedArray(spot.side);
    const int pitchBits = stored ? stored->coding().pitchBits : bitsOf(buffer.dtype);
    const std::int64_t offsetElems = stored ? asAddressed(*stored).offsetOf(slot) : slot;
    return {.index = unflatten(layout.deviceShape(), slot),
            .slot = slot,
            .byteOffset = floorDiv(offsetElems * pitchBits, 8),
            .nibble = pitchBits == 4 ? std::optional(static_cast<int>(offsetElems & 1)) : std::nullopt,
            .bits = scene.compared ? stored->bitsAt(slot)
                    : peeks        ? buffer.values->peekBits(spot.slot)
                                   : buffer.bitsAt(spot.slot),
            .dtype = stored ? stored->dtype : buffer.dtype,
            .isDecoded = scene.isDecoded(spot.side)};
}

std::string noteOn(const ShownBuffer& buffer, std::int64_t slot) {
    if (!buffer.packed) return slotNote(buffer.layout, slot);
    const Packing& packing = buffer.packed->packing;
    if (packing.positionIn(slot)) return buffer.indexAt(slot) ? "" : "This code lies outside what is compared.";
    return fmt::format("This {} is no code, but part of {}.", valueText(buffer.values->peekBits(slot), buffer.dtype),
                       packing.otherCells);
}

void addCodes(Inspection& inspection, const Scene& scene, Side pointedAt) {
    for (const Side side : {opposite(pointedAt), pointedAt}) {
        const std::optional<ShownWeight>& weight = scene.weights[side];
        if (!weight || (side != pointedAt && !scene.isLinked())) continue;
        inspection.quantised = weight->quantised->elementAt(weight->order.slotOf(*inspection.element));
        weight->quantised->part(WeightPart::Codes).storage().checkIntact();
        inspection.quantisedSide = side;
        inspection.decoded[side] = inspection.quantised->value;
        inspection.formula = arithmeticOf(*inspection.quantised);
    }
}

}  // namespace

std::optional<Spot> spotOn(const Scene& scene, Side side, const Index& element) {
    const std::int64_t slot = scene.buffers[side].slotOf(element);
    return slot < 0 ? std::nullopt : std::optional(Spot{side, slot});
}

SlotDetails detailsOf(const Scene& scene, Spot spot) {
    return readDetails(scene, spot, false);
}

std::optional<Spot> spotOfStoredSlot(const Scene& scene, Side side, std::int64_t slot) {
    if (!isRearranged(scene, side)) return Spot{side, slot};
    const std::optional<Index> element = scene.storedLayout(side).indexAt(slot);
    return element ? spotOn(scene, side, *element) : std::nullopt;
}

Spot spotOfElement(const Scene& scene, std::int64_t position) {
    const Side side = scene.buffers.source.threads ? Side::Result : Side::Source;
    return {side, scene.buffers[side].slotOf(unflatten(scene.buffers[side].shape(), position))};
}

std::optional<Spot> counterpartOf(const Scene& scene, Spot spot) {
    const std::optional<Index> element = scene.buffers[spot.side].indexAt(spot.slot);
    if (!element || !scene.isLinked()) return std::nullopt;
    return spotOn(scene, opposite(spot.side), *element);
}

Inspection inspect(const Scene& scene, Spot spot) {
    const ShownBuffer& buffer = scene.buffers[spot.side];
    Inspection inspection{.element = buffer.indexAt(spot.slot), .note = noteOn(buffer, spot.slot)};
    if (buffer.threads && !inspection.element) return {.note = "This register lies past the edge of the tile."};
    inspection.details[spot.side] = readDetails(scene, spot, true);
    const auto valueOn = [&](Side side) {
        return inspection.decoded[side].value_or(
            valueOf(inspection.details[side]->bits, inspection.details[side]->dtype));
    };
    inspection.dirty = !inspection.element && !SlotReader(buffer).isFill(valueOn(spot.side));
    const std::optional<Spot> counterpart = counterpartOf(scene, spot);
    if (inspection.element) addCodes(inspection, scene, spot.side);
    if (!counterpart) return inspection;
    inspection.details[counterpart->side] = readDetails(scene, *counterpart, true);
    const Layout& device = scene.storedLayout(opposite(scene.host));
    if (!inspection.quantised || (!scene.compared && !scene.showsPacking()))
        std::ranges::copy(formulaFor(device, *inspection.element), std::back_inserter(inspection.formula));
    if (const Rescale rescale = scene.compared ? scene.compared->rescale : Rescale{}; rescale != Rescale{})
        inspection.unscaled = (valueOn(Side::Result) - rescale.bias) / rescale.scale;
    const double error = inspection.unscaled
                             ? *inspection.unscaled - valueOn(Side::Source)
                             : valueOn(Side::Result) - intendedValue(valueOn(Side::Source), scene.conversion.cast);
    if (std::isfinite(error)) inspection.castError = error;
    // A double cannot tell neighbouring 64-bit integers apart.
    const auto [source, result] = std::pair(*inspection.details.source, *inspection.details.result);
    if (scene.compared && error == 0 && !inspection.quantised && source.dtype == result.dtype &&
        !isFloat(source.dtype) && !inspection.unscaled)
        inspection.castError = static_cast<double>(static_cast<std::int64_t>(result.bits - source.bits));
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

std::vector<BitField> splitBits(const CodeBits& place) {
    const std::string digits = std::bitset<8>(place.wholeByte).to_string();
    const int before = 8 - place.firstBit - place.count;
    std::vector<BitField> fields{{"", digits.substr(0, before)},
                                 {"code", digits.substr(before, place.count)},
                                 {"", digits.substr(before + place.count)}};
    std::erase_if(fields, [](const BitField& field) { return field.digits.empty(); });
    return fields;
}

}  // namespace layoutscope
