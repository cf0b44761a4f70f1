#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>

#include "core/analysis/element_stream.h"
#include "core/threads/thread_layout.h"
#include "core/values/packing.h"
#include "core/values/value_decoder.h"
#include "core/view/slot_buffer.h"

namespace layoutscope {

/// Links the stored bytes of a quantised weight to its elements.
struct PackedCells {
    Packing packing;
    Layout order;  ///< Gives each element its position in the weight.
};

/// What one pane shows: every slot of a buffer, and which of them are padding. Cheap to copy; safe to share.
struct ShownBuffer {
    Layout layout;
    DType dtype;
    std::uint64_t fillBits = 0;  ///< What padding should hold.
    std::shared_ptr<const SlotBuffer> values;
    std::shared_ptr<const SlotBuffer> elementMask;  ///< Null if there is no padding.
    /// Set where the slots are cells of stored bytes. `layout` is then the plain one of their shape.
    std::shared_ptr<const PackedCells> packed;
    /// Set where the slots are registers, thread by thread. `layout` is then a plain one too.
    std::optional<ThreadLayout> threads;

    /// A tensor's slots as they are stored, with whatever its padding holds.
    [[nodiscard]] static ShownBuffer ofSource(const Tensor& tensor, std::uint64_t fillBits,
                                              const BufferLimits& limits = {}, const std::stop_token& stop = {});
    /// What `converter` really writes.
    [[nodiscard]] static ShownBuffer ofResult(const Conversion& conversion, const Converter& converter,
                                              const BufferLimits& limits = {}, const std::stop_token& stop = {});

    /// The logical shape, the element in a slot, and an element's slot: as in Layout, whatever the slots are.
    [[nodiscard]] const Shape& shape() const {
        return threads ? threads->shape() : (packed ? packed->order : layout).shape();
    }
    [[nodiscard]] std::optional<Index> indexAt(std::int64_t slot) const;
    /// -1 for an element that no thread holds.
    [[nodiscard]] std::int64_t slotOf(const Index& element) const;
    /// Several registers may hold an element, or none.
    [[nodiscard]] std::vector<std::int64_t> slotsOf(const Index& element) const;
    /// @pre `threads` is set.
    [[nodiscard]] Owner ownerAt(std::int64_t slot) const;

    /// Keeps the slot's piece, for reading on from there.
    [[nodiscard]] std::uint64_t bitsAt(std::int64_t slot) const;
    /// Whether a reflected or replicated border repeats elements.
    [[nodiscard]] bool hasCopies() const { return layout.slotCount() - layout.paddingCount() > layout.elementCount(); }
    /// Whether the slot lies in such a border.
    [[nodiscard]] bool isCopy(std::int64_t slot) const;
};

/// Reads many slots of a ShownBuffer on one thread. The buffer must outlive it.
class SlotReader {
public:
    explicit SlotReader(const ShownBuffer& buffer, SlotAccess access = SlotAccess::Near);

    [[nodiscard]] double valueAt(std::int64_t slot) {
        const std::int64_t offset = m_values.seek(slot);
        return m_decoder(m_values.data(), offset);
    }
    [[nodiscard]] bool isPadding(std::int64_t slot) { return m_elementMask && !m_elementMask->isSet(slot); }
    [[nodiscard]] bool isFill(double value) const {
        return m_holdsAnything || value == m_fill || (std::isnan(value) && std::isnan(m_fill));
    }

private:
    SlotBuffer::Cursor m_values;
    std::optional<SlotBuffer::Cursor> m_elementMask;
    ValueDecoder m_decoder;
    double m_fill;
    bool m_holdsAnything;  ///< Between codes lie scales, which are no fault.
};

/// How many padding slots hold something other than the fill.
[[nodiscard]] std::int64_t countDirtyPadding(const ShownBuffer& buffer, const PassControl& control = {});

/// The next such slot, going round the end. `after` is -1 to start at the first.
[[nodiscard]] std::optional<std::int64_t> findDirtyPadding(const ShownBuffer& buffer, std::int64_t after,
                                                           const PassControl& control = {});

}  // namespace layoutscope
