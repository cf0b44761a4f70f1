#include "core/view/shown_buffer.h"

#include <algorithm>
#include <cstring>

#include "core/tensor/element.h"
#include "core/view/cell_summary.h"
#include "core/view/patch.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kOneRow[] = {0};
constexpr std::uint8_t kDirtyFlags = CellSummary::kPadding | CellSummary::kDirtyPadding;

std::shared_ptr<const SlotBuffer> maskIfPadded(const Layout& layout, const BufferLimits& limits) {
    return layout.paddingCount() > 0 ? makeElementMask(layout, limits) : nullptr;
}

/// Calls `visit(flags, firstSlot)` with the padding's flags of each run of `slots`.
template <typename Visit>
void forEachRunOfFlags(PatchReader reader, SlotRange slots, const Visit& visit) {
    const auto visitAs = [&]<typename T>(T) {
        RunRoom<T> room;
        RunRoom<std::uint8_t> flags;
        forEachRun(slots, [&](SlotRange range) {
            const CellRun run{range.begin, 1, range.size()};
            const Patch patch{{&run, 1}, kOneRow, run.length};
            reader.markPadding(patch, reader.values(patch, room), flags.data());
            visit(std::span(flags).first(run.length), range.begin);
        });
    };
    reader.givesFloats() ? visitAs(float{}) : visitAs(double{});
}

/// The first of these flags that is dirty, or their end.
const std::uint8_t* firstDirty(std::span<const std::uint8_t> flags) {
    const void* found = std::memchr(flags.data(), kDirtyFlags, flags.size());
    return found != nullptr ? static_cast<const std::uint8_t*>(found) : flags.data() + flags.size();
}

}  // namespace

ShownBuffer ShownBuffer::ofSource(const Tensor& tensor, std::uint64_t fillBits, const BufferLimits& limits,
                                  const std::stop_token& stop) {
    // A copy undoes strides and byte order, and is safe from a file that changes while it is drawn.
    const Tensor asStored(tensor.stored());
    const Conversion copy{.source = asStored, .layout = asStored.layout(), .dtype = tensor.dtype()};
    return {tensor.layout(), tensor.dtype(), fillBits,
            std::make_shared<SlotBuffer>(copy, Converter("cpu"), limits, stop), maskIfPadded(tensor.layout(), limits)};
}

ShownBuffer ShownBuffer::ofResult(const Conversion& conversion, const Converter& converter, const BufferLimits& limits,
                                  const std::stop_token& stop) {
    return {conversion.layout, conversion.dtype, conversion.fillBits,
            std::make_shared<SlotBuffer>(conversion, converter, limits, stop), maskIfPadded(conversion.layout, limits)};
}

std::optional<Index> ShownBuffer::indexAt(std::int64_t slot) const {
    if (threads) {
        const std::int32_t element = threads->elementAt(ownerAt(slot));
        return element == ThreadLayout::kNoElement ? std::nullopt : std::optional(unflatten(shape(), element));
    }
    if (!packed) return layout.indexAt(slot);
    const std::optional<std::int64_t> position = packed->packing.positionIn(slot);
    return position ? packed->order.indexAt(*position) : std::nullopt;
}

std::int64_t ShownBuffer::slotOf(const Index& element) const {
    if (!threads) return packed ? packed->packing.cellOf(packed->order.slotOf(element)) : layout.slotOf(element);
    const std::vector<std::int64_t> slots = slotsOf(element);
    return slots.empty() ? -1 : slots.front();
}

std::vector<std::int64_t> ShownBuffer::slotsOf(const Index& element) const {
    if (!threads) return {slotOf(element)};
    std::vector<std::int64_t> slots;
    for (const Owner owner : threads->ownersOf(flatten(shape(), element)))
        slots.push_back(std::int64_t{owner.thread} * threads->registerCount() + owner.reg);
    return slots;
}

Owner ShownBuffer::ownerAt(std::int64_t slot) const {
    return {static_cast<int>(slot / threads->registerCount()), static_cast<int>(slot % threads->registerCount())};
}

std::uint64_t ShownBuffer::bitsAt(std::int64_t slot) const {
    SlotBuffer::Cursor cursor(*values);
    const std::int64_t offset = cursor.seek(slot);
    const auto bits = static_cast<std::uint8_t>(bitsOf(dtype));
    return loadElement(cursor.data(), offset, {.valueBits = bits, .pitchBits = bits});
}

bool ShownBuffer::isCopy(std::int64_t slot) const {
    const std::optional<Index> element = layout.indexAt(slot);
    return element && layout.slotOf(*element) != slot;
}

SlotReader::SlotReader(const ShownBuffer& buffer, SlotAccess access)
    : m_values(*buffer.values, access),
      m_decoder(buffer.dtype),
      m_fill(valueOf(buffer.fillBits, buffer.dtype)),
      m_holdsAnything(buffer.packed) {
    if (buffer.elementMask) m_elementMask.emplace(*buffer.elementMask, access);
}

std::int64_t countDirtyPadding(const ShownBuffer& buffer, const PassControl& control) {
    if (!buffer.elementMask || buffer.packed) return 0;
    PatchReader reader(buffer);
    const auto hold = [&](SlotRange stretch) {
        for (SlotBuffer::Cursor* cursor : reader.cursors()) cursor->hold(stretch, control.stop);
    };
    std::int64_t total = 0;
    const auto countChunk = [&](SlotRange chunk) {
        std::int64_t dirty = 0;
        forEachRunOfFlags(reader, chunk, [&](std::span<const std::uint8_t> flags, std::int64_t /*firstSlot*/) {
            dirty += std::count(firstDirty(flags), flags.data() + flags.size(), kDirtyFlags);
        });
        return [&total, dirty] { total += dirty; };
    };
    reduceStretches(buffer.layout.slotCount(), buffer.values->stretchSlots(), hold, countChunk, control);
    buffer.values->checkIntact();
    return total;
}

std::optional<std::int64_t> findDirtyPadding(const ShownBuffer& buffer, std::int64_t after,
                                             const PassControl& control) {
    if (!buffer.elementMask || buffer.packed) return std::nullopt;
    const PatchReader reader(buffer);
    const auto firstIn = [&](SlotRange chunk, std::int64_t from) {
        std::optional<std::int64_t> first;
        forEachRunOfFlags(reader, {from, chunk.end}, [&](std::span<const std::uint8_t> flags, std::int64_t firstSlot) {
            const std::int64_t at = firstDirty(flags) - flags.data();
            if (!first && at < std::ssize(flags)) first = firstSlot + at;
        });
        return first;
    };
    return findNextPosition(buffer.layout.slotCount(), after, firstIn, control);
}

}  // namespace layoutscope
