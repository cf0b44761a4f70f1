#include "core/view/shown_buffer.h"

#include "core/tensor/element.h"

namespace layoutscope {
namespace {

std::shared_ptr<const SlotBuffer> maskIfPadded(const Layout& layout, const BufferLimits& limits) {
    return layout.paddingCount() > 0 ? makeElementMask(layout, limits) : nullptr;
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

SlotReader::SlotReader(const ShownBuffer& buffer)
    : m_values(*buffer.values),
      m_decoder(buffer.dtype),
      m_fill(valueOf(buffer.fillBits, buffer.dtype)),
      m_holdsAnything(buffer.packed) {
    if (buffer.elementMask) m_elementMask.emplace(*buffer.elementMask);
}

std::int64_t countDirtyPadding(const ShownBuffer& buffer, const PassControl& control) {
    if (!buffer.elementMask || buffer.packed) return 0;
    std::int64_t total = 0;
    const auto countChunk = [&](SlotRange chunk) {
        SlotReader reader(buffer);
        std::int64_t dirty = 0;
        for (std::int64_t slot = chunk.begin; slot < chunk.end; ++slot) {
            if (reader.isDirty(slot)) ++dirty;
        }
        return [&total, dirty] { total += dirty; };
    };
    reduceChunks(buffer.layout.slotCount(), countChunk, control);
    return total;
}

std::optional<std::int64_t> findDirtyPadding(const ShownBuffer& buffer, std::int64_t after,
                                             const PassControl& control) {
    if (!buffer.elementMask || buffer.packed) return std::nullopt;
    const auto firstIn = [&](SlotRange chunk, std::int64_t from) -> std::optional<std::int64_t> {
        SlotReader reader(buffer);
        for (std::int64_t slot = from; slot < chunk.end; ++slot) {
            if (reader.isDirty(slot)) return slot;
        }
        return std::nullopt;
    };
    return findNextPosition(buffer.layout.slotCount(), after, firstIn, control);
}

}  // namespace layoutscope
