#include "core/analysis/measure/measure.h"

#include "core/analysis/measure/pass.h"
#include "core/analysis/measure/slot_values.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/analysis/search/changes/changed_values.h"
#include "core/io/bytes.h"

namespace layoutscope {
namespace {

/// `count` bytes that start with those of `head`, and go on with zeros.
std::shared_ptr<Buffer> extended(std::span<const std::byte> head, std::int64_t count) {
    auto buffer = std::make_shared<Buffer>(count);
    std::ranges::fill(std::ranges::copy(head, buffer->writable().begin()).out, buffer->writable().end(), std::byte{0});
    return buffer;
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
    const auto inspect = [&](SlotRange range) -> std::function<void()> {
        std::vector<std::byte> wanted(bytesFor(tensor.dtype(), range.size()));
        std::vector<std::byte> found(wanted.size());
        converter.convert({tensor, tensor.layout(), tensor.dtype(), {}, fillBits}, range, wanted);
        converter.convert({slots, slots.layout(), tensor.dtype()}, range, found);
        PaddingCheck part;
        for (std::int64_t i = wanted == found ? range.size() : 0; i < range.size(); ++i) {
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
        const std::span<const std::byte> head(slots.data(), bytesFor(array.dtype, slots.count()));
        array.storage = extended(head, bytesFor(array.dtype, layout.slotCount()));
        array.offsetBytes = 0;
        const std::vector<std::byte> ones(slots.count(), std::byte{1});
        present.emplace(Tensor({.storage = extended(ones, layout.slotCount()), .shape = layout.deviceShape()}, layout));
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
    const Values* quantised = quantisedSide(input.reference, aligned);
    const Scheme scheme = quantised != nullptr ? *quantised->scheme() : Scheme{};
    const double gain = quantised == &aligned ? expectedGainOf(scheme, measurement) : 1;
    if (withdrawStorageAllowance(input.tolerance, measurement, scheme, gain))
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
