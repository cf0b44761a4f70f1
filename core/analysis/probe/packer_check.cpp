#include "core/analysis/probe/packer_check.h"

#include <algorithm>

#include "core/analysis/measure/slot_values.h"
#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/convert/when_read.h"
#include "core/io/bytes.h"
#include "core/io/input.h"
#include "core/io/open.h"
#include "core/io/reader.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"
#include "core/tensor/spill_vector.h"

namespace layoutscope {
namespace {

constexpr std::int32_t kNoElement = 0;
constexpr std::int32_t kGarbage = -1;

std::vector<std::int32_t> codesOf(const Tensor& plain, SlotRange slots) {
    std::vector<std::int32_t> codes(slots.size());
    Converter("cpu").convert({plain, plain.layout(), DType::Int32}, slots, std::as_writable_bytes(std::span(codes)));
    return codes;
}

Tensor decodeSlots(const ProbeCode& code, const std::vector<StoredArray>& outputs) {
    if (std::ssize(outputs) != code.probeCount()) {
        fail("{} {} takes {} probe{}, so give as many outputs, in order, and not {}", nameOf(code.dtype()),
             shapeText(code.shape()), code.probeCount(), code.probeCount() == 1 ? "" : "s", outputs.size());
    }
    const std::int64_t slots = elementCount(outputs[0].shape);
    std::vector<SlotValues> digitsOf;
    for (const StoredArray& output : outputs) {
        if (elementCount(output.shape) != slots) {
            fail("the outputs differ in length: {} and {} elements", withThousands(slots),
                 withThousands(elementCount(output.shape)));
        }
        digitsOf.emplace_back(densified(output), ByteReading{output.dtype});
    }
    const auto decode = [code, digitsOf](std::int64_t first, std::int64_t count, std::byte* out) {
        std::vector<double> digits(digitsOf.size());
        for (std::int64_t i = 0; i < count; ++i) {
            for (std::size_t k = 0; k < digits.size(); ++k) digits[k] = digitsOf[k][first + i];
            const std::optional<std::int64_t> position = code.decode(digits);
            const bool zero = std::ranges::count(digits, 0.0) == std::ssize(digits);
            const std::int64_t found = position ? *position + 1 : (zero ? kNoElement : kGarbage);
            storeElement(out, i, 32, static_cast<std::uint64_t>(found));
        }
    };
    return Tensor(heldIfSmall(computedArray(DType::Int32, {slots}, decode)));
}

Departure departureAt(std::int64_t slot, const Tensor& found, const Layout& layout) {
    const std::int64_t outputSlots = found.shape()[0];
    const std::int32_t code =
        slot < std::min(layout.slotCount(), outputSlots) ? static_cast<std::int32_t>(found.bitsAt({slot})) : kNoElement;
    return {slot,
            slot < layout.slotCount() ? layout.indexAt(slot) : std::nullopt,
            code > 0 ? std::optional(unflatten(layout.shape(), code - 1)) : std::nullopt,
            code == kGarbage,
            layout,
            outputSlots};
}

/// One pass over what was found, for the lost elements and the slots that depart from any intended layout.
void countFaults(std::int64_t elements, const std::optional<Layout>& layout, PackerCheck& check,
                 const std::stop_token& stop) {
    const std::int64_t slots = check.found.shape()[0];
    const std::int64_t shared = layout ? std::min(slots, layout->slotCount()) : 0;
    SpillVector<bool> seen(elements + 1);
    std::int64_t firstDeparture = shared;
    const auto inspect = [&](SlotRange range) -> std::function<void()> {
        std::vector<std::int32_t> found = codesOf(check.found, range);
        std::vector<std::int32_t> intended;
        if (range.begin < shared) intended = codesOf(*check.intended, {range.begin, std::min(range.end, shared)});
        const std::int64_t first = std::ranges::mismatch(intended, found).in1 - intended.begin();
        std::int64_t departing = 0;
        for (std::int64_t i = first; i < std::ssize(intended); ++i) departing += found[i] != intended[i] ? 1 : 0;
        return [&, found = std::move(found), slot = range.begin + first, departing] {
            for (const std::int32_t code : found) seen[std::max(code, kNoElement)] = true;
            if (departing > 0) firstDeparture = std::min(firstDeparture, slot);
            check.departingSlots += departing;
        };
    };
    reduceChunks(slots, inspect, {stop});
    check.lostElements = std::count(seen.begin() + 1, seen.end(), false);
    if (layout) check.departingSlots += std::abs(slots - layout->slotCount());
    if (check.departingSlots > 0) check.firstDeparture = departureAt(firstDeparture, check.found, *layout);
}

}  // namespace

PackerCheck checkPacker(const ProbeCode& code, const std::vector<StoredArray>& outputs,
                        const std::optional<Layout>& intended, const PassControl& control) {
    PackerCheck check{.found = decodeSlots(code, outputs)};
    const bool spareNibble = intended && bitsOf(outputs[0].dtype) == 4 && intended->slotCount() % 2 == 1;
    if (StoredArray array = check.found.stored(); spareNibble && array.shape[0] == intended->slotCount() + 1) {
        --array.shape[0];
        check.found = Tensor(array);
    }
    const Tensor positions = ProbeCode(code.shape(), DType::Int32).probe(0);
    if (intended) check.intended = Tensor(rearranged(positions, *intended));
    countFaults(elementCount(code.shape()), intended, check, control.stop);
    for (const StoredArray& output : outputs) output.storage->checkIntact();
    if (intended && check.departingSlots == 0) {
        check.performed = intended;
        return check;
    }

    ExplainOptions options{.trustLabel = true, .admitsNoise = false, .admitsRescale = false, .admitsChanges = false};
    if (intended) options.layouts = {intended->pattern()};
    const Explanation explanation = explain(positions, {check.found}, options, control);
    if (explanation.candidates.empty()) return check;
    Candidate& best = check.reading.emplace(explanation.candidates.front());
    // A catalog name may mean another block size for the probes' dtype than for the positions'.
    const std::optional<Layout> named = tryLayout(best.layout.text(), code.shape(), code.dtype());
    best.layout = named && sameBytes(*named, best.layout)
                      ? *named
                      : Layout::make(best.layout.pattern(), code.shape(), code.dtype());
    if (intended && sameBytes(*intended, best.layout)) best.layout = *intended;
    check.performed = best.layout;
    return check;
}

StoredArray readPackerOutput(const Listing& listing, InputDescription description, DType dtype) {
    const TensorEntry& entry = findTensor(listing, description.tensor);
    if (!entry.dtype && description.dtype.empty()) description.dtype = nameOf(dtype);
    if (description.strides.empty()) description.shape.clear();
    description.from = "plain";
    return readTensor(entry, description).tensor.stored();
}

std::vector<StoredArray> readPackerOutputs(const std::vector<std::filesystem::path>& paths, DType dtype) {
    std::vector<StoredArray> outputs;
    for (const std::filesystem::path& path : paths) {
        const Listing listing = openListing(path);
        outputs.push_back(concerning(path.string(), [&] { return readPackerOutput(listing, {}, dtype); }));
    }
    return outputs;
}

}  // namespace layoutscope
