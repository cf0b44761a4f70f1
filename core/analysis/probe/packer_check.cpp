#include "core/analysis/probe/packer_check.h"

#include <algorithm>

#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/io/input.h"
#include "core/io/open.h"
#include "core/io/reader.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

constexpr std::int32_t kNoElement = 0;
constexpr std::int32_t kGarbage = -1;

std::span<const std::int32_t> codesOf(const Tensor& tensor) {
    return {reinterpret_cast<const std::int32_t*>(tensor.stored().data()),
            static_cast<std::size_t>(tensor.layout().slotCount())};
}

Tensor decodeSlots(const ProbeCode& code, const std::vector<StoredArray>& outputs, const PassControl& control) {
    if (std::ssize(outputs) != code.probeCount()) {
        fail("{} {} takes {} probe{}, so give as many outputs, in order, and not {}", nameOf(code.dtype()),
             shapeText(code.shape()), code.probeCount(), code.probeCount() == 1 ? "" : "s", outputs.size());
    }
    const std::int64_t slots = elementCount(outputs[0].shape);
    std::vector<ElementStream> streams;
    for (const StoredArray& output : outputs) {
        if (elementCount(output.shape) != slots) {
            fail("the outputs differ in length: {} and {} elements", withThousands(slots),
                 withThousands(elementCount(output.shape)));
        }
        streams.emplace_back(Tensor(output));
    }
    const auto buffer = std::make_shared<Buffer>(bytesFor(DType::Int32, slots));
    const auto decodePart = [&](SlotRange range) -> std::function<void()> {
        std::vector<std::vector<double>> parts;
        parts.reserve(streams.size());
        for (const ElementStream& stream : streams) parts.push_back(stream.values(range));
        std::vector<double> digits(parts.size());
        for (std::int64_t i = 0; i < range.size(); ++i) {
            for (std::size_t k = 0; k < parts.size(); ++k) digits[k] = parts[k][i];
            const std::optional<std::int64_t> position = code.decode(digits);
            const bool zero = std::ranges::count(digits, 0.0) == std::ssize(digits);
            const std::int64_t found = position ? *position + 1 : (zero ? kNoElement : kGarbage);
            storeElement(buffer->writable().data(), range.begin + i, 32, static_cast<std::uint64_t>(found));
        }
        return [] {};
    };
    reduceChunks(slots, decodePart, control);
    return Tensor({.storage = buffer, .dtype = DType::Int32, .shape = {slots}});
}

std::int64_t countLost(std::span<const std::int32_t> found, std::int64_t elements) {
    std::vector<bool> seen(elements + 1);
    for (const std::int32_t code : found) seen[std::max(code, kNoElement)] = true;
    return std::count(seen.begin() + 1, seen.end(), false);
}

Departure departureAt(std::int64_t slot, std::span<const std::int32_t> found, const Layout& layout) {
    const std::int32_t code = slot < std::min(layout.slotCount(), std::ssize(found)) ? found[slot] : kNoElement;
    return {slot,
            slot < layout.slotCount() ? layout.indexAt(slot) : std::nullopt,
            code > 0 ? std::optional(unflatten(layout.shape(), code - 1)) : std::nullopt,
            code == kGarbage,
            layout,
            std::ssize(found)};
}

void compareWithIntended(const Tensor& positions, const Layout& layout, PackerCheck& check,
                         const std::stop_token& stop) {
    const Tensor wanted =
        Converter("cpu").convert({.source = positions, .layout = layout, .dtype = DType::Int32}, stop).tensor;
    check.intended = Tensor(wanted.stored());
    const std::span<const std::int32_t> found = codesOf(check.found);
    const std::span<const std::int32_t> intended = codesOf(wanted);
    for (std::size_t slot = 0; slot < std::max(found.size(), intended.size()); ++slot) {
        if (slot < found.size() && slot < intended.size() && found[slot] == intended[slot]) continue;
        if (check.departingSlots++ == 0)
            check.firstDeparture = departureAt(static_cast<std::int64_t>(slot), found, layout);
    }
}

}  // namespace

PackerCheck checkPacker(const ProbeCode& code, const std::vector<StoredArray>& outputs,
                        const std::optional<Layout>& intended, const PassControl& control) {
    PackerCheck check{.found = decodeSlots(code, outputs, {.stop = control.stop})};
    const bool spareNibble = intended && bitsOf(outputs[0].dtype) == 4 && intended->slotCount() % 2 == 1;
    if (StoredArray array = check.found.stored(); spareNibble && array.shape[0] == intended->slotCount() + 1) {
        --array.shape[0];
        check.found = Tensor(array);
    }
    const Tensor positions = ProbeCode(code.shape(), DType::Int32).probe(0);
    check.lostElements = countLost(codesOf(check.found), elementCount(code.shape()));
    if (intended) compareWithIntended(positions, *intended, check, control.stop);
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
