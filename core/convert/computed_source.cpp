#include "core/convert/computed_source.h"

#include <algorithm>
#include <cstring>

#include "core/base/parallel.h"
#include "core/convert/plan.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar_cast.h"

namespace layoutscope {
namespace {

/// Enough for long runs of the source even under a transpose. Even.
constexpr std::int64_t kGatheredSlots = std::int64_t{1} << 22;
constexpr std::int64_t kLeastSharedSlots = std::int64_t{1} << 16;

/// Fills the slots of a nest, a line at a time along the loop that follows the source's order.
class NestGatherer {
public:
    NestGatherer(const StoredArray& source, const Nest& nest, std::span<std::byte> slots, std::span<char> isPadding)
        : m_source(source),
          m_nest(nest),
          m_slots(slots),
          m_isPadding(isPadding),
          m_width(unpackedBytesOf(source.dtype)) {
        const auto along = std::ranges::find(nest.loops, 1, &Loop::sourceStride);
        m_along = along == nest.loops.end() ? nest.loops.size() - 1 : along - nest.loops.begin();
        for (const Loop& loop : nest.loops) m_lineStarts.push_back(loop.extent);
        m_lineStarts[m_along] = 1;
    }

    void run() const {
        const std::int64_t linesPerTask = std::max<std::int64_t>(kLeastSharedSlots / m_nest.loops[m_along].extent, 1);
        parallelFor(elementCount(m_lineStarts), linesPerTask, [this](std::int64_t begin, std::int64_t end) {
            std::vector<std::byte> scratch;
            for (std::int64_t line = begin; line < end; ++line) gatherLine(unflatten(m_lineStarts, line), scratch);
        });
    }

private:
    void gatherLine(Index point, std::vector<std::byte>& scratch) const {
        const Loop& loop = m_nest.loops[m_along];
        const bool isOneRun = loop.sourceStride == 1 && m_nest.bounds.empty() && m_nest.tables.empty();
        std::int64_t firstSlot = m_nest.targetStart;
        for (std::size_t i = 0; i < point.size(); ++i) firstSlot += point[i] * m_nest.loops[i].targetStride;
        const auto offsetAt = [&](std::int64_t step) {
            point[m_along] = step;
            return m_nest.sourceOffsetAt(point);
        };
        for (std::int64_t begin = 0, end = 0; begin < loop.extent; begin = end) {
            const std::optional<std::int64_t> offset = offsetAt(begin);
            end = isOneRun ? loop.extent : begin + 1;
            while (offset && end < loop.extent && offsetAt(end) == *offset + end - begin) ++end;
            const std::int64_t slot = firstSlot + begin * loop.targetStride;
            if (offset) {
                gatherRun(*offset, end - begin, slot, scratch);
            } else {
                m_isPadding[slot] = 1;
                std::ranges::fill(m_slots.subspan(slot * m_width, m_width), std::byte{0});
            }
        }
    }

    void gatherRun(std::int64_t offset, std::int64_t count, std::int64_t slot, std::vector<std::byte>& scratch) const {
        const ComputedStorage& storage = *m_source.storage->computed();
        const std::int64_t firstByte = m_source.offsetBytes + offset * m_width;
        const std::int64_t stride = m_nest.loops[m_along].targetStride;
        if (stride == 1) return storage.read(firstByte, m_slots.subspan(slot * m_width, count * m_width));
        scratch.resize(count * m_width);
        storage.read(firstByte, scratch);
        const auto scatter = [&](auto width) {
            for (std::int64_t i = 0; i < count; ++i)
                std::memcpy(&m_slots[(slot + i * stride) * width], &scratch[i * width], width);
        };
        // A copy of a known width is one instruction, and nearly all computed values have this one.
        m_width == 4 ? scatter(std::integral_constant<std::int64_t, 4>()) : scatter(m_width);
    }

    const StoredArray& m_source;
    const Nest& m_nest;
    std::span<std::byte> m_slots;
    std::span<char> m_isPadding;
    std::int64_t m_width;
    std::size_t m_along = 0;
    Shape m_lineStarts;
};

}  // namespace

void convertComputed(const Conversion& conversion, SlotRange range, std::span<std::byte> out,
                     const RunConversion& cast) {
    const StoredArray& source = conversion.source.stored();
    // Packed nibbles have no bytes of their own to gather.
    if (source.coding().pitchBits == 4) return cast(conversion, range, out);
    const bool isFinal = conversion.scalarCast().copiesBits && !source.coding().bigEndian && bitsOf(source.dtype) > 4;
    for (std::int64_t begin = range.begin; begin < range.end; begin += kGatheredSlots) {
        const SlotRange part{begin, std::min(begin + kGatheredSlots, range.end)};
        const std::span<std::byte> result =
            out.subspan(bytesFor(conversion.dtype, begin - range.begin), bytesFor(conversion.dtype, part.size()));
        const auto slots = isFinal ? nullptr : std::make_shared<Buffer>(part.size() * unpackedBytesOf(source.dtype));
        std::vector<char> isPadding(conversion.layout.paddingCount() > 0 ? part.size() : 0, 0);
        forEachNest(conversion, part, [&](const Nest& nest) {
            NestGatherer(source, nest, isFinal ? result : slots->writable(), isPadding).run();
        });
        if (!isFinal) {
            const Tensor row({.storage = slots,
                              .dtype = source.dtype,
                              .shape = {part.size()},
                              .bigEndian = source.bigEndian,
                              .bytePerNibble = source.bytePerNibble});
            cast({row, row.layout(), conversion.dtype, conversion.cast}, {0, part.size()}, result);
        }
        for (std::int64_t slot = 0; slot < std::ssize(isPadding); ++slot) {
            if (isPadding[slot] != 0) storeElement(result.data(), slot, bitsOf(conversion.dtype), conversion.fillBits);
        }
    }
}

}  // namespace layoutscope
