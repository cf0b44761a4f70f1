#include "core/analysis/measure/measure.h"

#include <cstring>

#include "core/analysis/measure/pass.h"
#include "core/analysis/measure/slot_values.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/analysis/search/changes/changed_values.h"
#include "core/convert/plan.h"
#include "core/convert/when_read.h"
#include "core/io/bytes.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope {
namespace {

/// `count` bytes that start with `headBytes` of those at `head`, or with ones if that has no storage, and go on with
/// zeros.
std::shared_ptr<const Storage> extended(const StoredArray& head, std::int64_t headBytes, std::int64_t count) {
    const auto copy = [=](std::int64_t first, std::int64_t length, std::byte* out) {
        const auto held = static_cast<std::size_t>(std::clamp<std::int64_t>(headBytes - first, 0, length));
        std::fill(out + held, out + length, std::byte{0});
        if (held == 0) return;
        if (!head.storage) {
            std::fill_n(out, held, std::byte{1});
        } else if (const ComputedStorage* computed = head.storage->computed()) {
            computed->read(head.offsetBytes + first, {out, held});
        } else {
            std::copy_n(head.data() + first, held, out);
        }
    };
    return heldIfSmall(computedArray(DType::UInt8, {count}, copy, head.storage)).storage;
}

/// Whether each slot of the range holds an element, and none a copy or padding.
bool holdsOnlyElements(const Conversion& toItself, SlotRange range) {
    bool only = toItself.source.stored().strideElems.empty();
    forEachNest(toItself, range, [&](const Nest& nest) {
        const auto staysInPlace = [](const Loop& loop) { return loop.sourceStride == loop.targetStride; };
        only = only && nest.bounds.empty() && nest.tables.empty() &&
               nest.sourceStart == range.begin + nest.targetStart && std::ranges::all_of(nest.loops, staysInPlace);
    });
    return only;
}

bool readsAsLabelled(const Transform& transform, const Values& other) {
    return transform.reading() == ByteReading{other.dtype()} && transform.layout.slotCount() == other.count();
}

/// Counts the padding slots whose value is not that of `fillBits`, and the slots of a reflected or replicated border
/// that differ from their element. Any NaN equals any other, and −0 equals 0.
PaddingCheck checkPadding(const Tensor& tensor, std::uint64_t fillBits, const std::stop_token& stop) {
    PaddingCheck check{.slotCount = tensor.layout().slotCount() - tensor.layout().elementCount()};
    if (check.slotCount == 0) return check;
    const Tensor slots(tensor.stored());
    const Converter converter("cpu");
    const ValueDecoder decoder(tensor.dtype());
    const Conversion toItself{tensor, tensor.layout(), tensor.dtype(), {}, fillBits};
    const auto inspect = [&](SlotRange range) -> std::function<void()> {
        if (holdsOnlyElements(toItself, range)) return [] {};
        const auto size = static_cast<std::size_t>(bytesFor(tensor.dtype(), range.size()));
        const auto both = std::make_unique_for_overwrite<std::byte[]>(2 * size);
        const std::span wanted(both.get(), size);
        const std::span found(both.get() + size, size);
        converter.convert(toItself, range, wanted);
        converter.convert({slots, slots.layout(), tensor.dtype()}, range, found);
        PaddingCheck part;
        const bool same = std::memcmp(wanted.data(), found.data(), wanted.size()) == 0;
        for (std::int64_t i = same ? range.size() : 0; i < range.size(); ++i) {
            if (Tolerance{}.admits(decoder(wanted.data(), i), decoder(found.data(), i))) continue;
            if (part.dirty++ == 0) part.firstDirtySlot = range.begin + i;
        }
        return [&check, part] {
            if (check.dirty == 0) check.firstDirtySlot = part.firstDirtySlot;
            check.dirty += part.dirty;
        };
    };
    reduceChunks(tensor.layout().slotCount(), inspect, {stop});
    return check;
}

}  // namespace

Aligned::Aligned(const Transform& transform, const Values& other) : values(other) {
    const Layout& layout = transform.layout;
    if (readsAsLabelled(transform, other)) {
        if (layout.text() != "plain" || layout.shape() != other.shape()) values = other.takenAs(layout);
        return;
    }
    const SlotValues slots(densified(other.whole().stored()), transform.reading());
    StoredArray array = slots.array(layout.deviceShape());
    if (slots.count() < layout.slotCount()) {
        array.storage =
            extended(array, bytesFor(array.dtype, slots.count()), bytesFor(array.dtype, layout.slotCount()));
        array.offsetBytes = 0;
        present.emplace(Tensor(
            {.storage = extended({}, slots.count(), layout.slotCount()), .shape = layout.deviceShape()}, layout));
    }
    values = Values(Tensor(array, layout), other.printed());
}

Values changedReference(const Values& reference, const Transform& transform, const Values& other) {
    if (!transform.changes) return reference;
    return ChangedValues::of(reference)
        .after(*transform.changes)
        .nearestTo(Aligned(transform, other).values, transform.rescale);
}

Measurement measure(const Values& original, const Transform& transform, const Values& other, const Tolerance& tolerance,
                    const MeasureOptions& options, const PassControl& control) {
    const Values reference = changedReference(original, transform, other);
    reference.storage().verifyChecksum();
    other.storage().verifyChecksum();
    // Quantised blocks, and a tensor with a layout of its own, are read in their order, and the reference follows.
    const bool keepsItsOrder =
        readsAsLabelled(transform, other) && (!other.tensor() || other.tensor()->layout().text() != "plain");
    const bool reorders = keepsItsOrder && transform.layout.text() != "plain";
    PassInput input{reorders ? reference.laidOut(transform.layout, other.shape()) : reference, transform.rescale,
                    Aligned(keepsItsOrder ? Transform{Layout::plain(other.shape()), other.dtype()} : transform, other),
                    tolerance, options};
    const Values& aligned = input.other.values;

    Measurement measurement = runPass(input, control);
    if (withdrawStorageAllowance(input.tolerance, measurement, input.reference, aligned))
        measurement = runPass(input, {control.stop});
    for (Difference& worst : std::span(measurement.worst).first(reorders ? measurement.worst.size() : 0)) {
        const std::optional<Index> element = transform.layout.indexAt(flatten(other.shape(), worst.index));
        worst.index = element.value_or(Index(reference.shape().size(), 0));
    }
    if (aligned.tensor()) measurement.padding = checkPadding(*aligned.tensor(), options.fillBits, control.stop);
    return measurement;
}

bool overflowed(double wanted, double found, DType dtype) {
    static const auto ranges = [] {
        std::array<std::pair<double, double>, kDTypes.size()> all;
        for (std::size_t i = 0; i < all.size(); ++i) {
            const DType each = kDTypes[i].dtype;
            all[i] = {valueOf(lowestBits(each), each), valueOf(highestBits(each), each)};
        }
        return all;
    }();
    const auto [lowest, highest] = ranges[static_cast<std::size_t>(dtype)];
    // Symmetric quantisation stops one short of the lowest integer.
    const double bottom = lowest + (formatOf(dtype).kind == NumberKind::Signed ? 1 : 0);
    if (!(wanted > highest) && !(wanted < bottom)) return false;
    if (wanted > highest ? found >= highest : found <= bottom) return true;
    if (isFloat(dtype)) return std::isnan(found) && formatOf(dtype).specials != Specials::Ieee;
    return std::abs(std::remainder(found - wanted, highest - lowest + 1)) < 1;
}

}  // namespace layoutscope
