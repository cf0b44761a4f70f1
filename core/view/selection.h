#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/view/arrangement.h"
#include "core/view/shown_buffer.h"

namespace layoutscope {

/// A range of positions on each axis of a buffer, both ends included. It means the same in every arrangement.
struct Box {
    Index first;
    Index last;

    [[nodiscard]] static Box around(const Index& index) { return {index, index}; }
    [[nodiscard]] static Box whole(const Shape& shape);
    /// Everything at one position of one axis.
    [[nodiscard]] static Box wholeIndex(const Shape& shape, std::size_t axis, std::int64_t position);
    /// What dragging from one cell to another covers. Among nested rows or columns it grows to whole blocks, and in a
    /// colour picture it takes all three channels.
    [[nodiscard]] static Box dragged(const Shape& shape, const Arrangement& arrangement, const Index& from,
                                     const Index& to);

    [[nodiscard]] std::int64_t slotCount() const;
    [[nodiscard]] bool holds(const Index& index) const;

    friend bool operator==(const Box&, const Box&) = default;
};

/// Which slots of a buffer are selected. Cheap to copy; safe to share between threads.
class SelectionMask {
public:
    /// The box itself, padding included, in a buffer of this shape.
    [[nodiscard]] static SelectionMask of(const Box& box, const Shape& deviceShape);
    /// The slots of `to` whose elements lie, in `from`, inside the box.
    [[nodiscard]] static SelectionMask counterpart(const Box& box, const Layout& from, const Layout& to);
    [[nodiscard]] static SelectionMask counterpart(const Box& box, const ShownBuffer& from, const ShownBuffer& to);

    /// A slot is selected if it is set in all of these. The mask must outlive them.
    [[nodiscard]] std::vector<SlotBuffer::Cursor> cursors(SlotAccess access = SlotAccess::Near) const;

    /// For one thread. The mask must outlive it.
    class Reader {
    public:
        explicit Reader(const SelectionMask& mask, SlotAccess access = SlotAccess::Near)
            : m_cursors(mask.cursors(access)) {}
        [[nodiscard]] bool contains(std::int64_t slot);

    private:
        std::vector<SlotBuffer::Cursor> m_cursors;
    };

private:
    std::vector<std::shared_ptr<const SlotBuffer>> m_conditions;
};

}  // namespace layoutscope
