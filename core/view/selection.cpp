#include "core/view/selection.h"

#include <algorithm>

namespace layoutscope {

Box Box::whole(const Shape& shape) {
    Box box{Index(shape.size(), 0), shape};
    for (std::int64_t& last : box.last) --last;
    return box;
}

Box Box::wholeIndex(const Shape& shape, std::size_t axis, std::int64_t position) {
    Box box = whole(shape);
    box.first[axis] = box.last[axis] = position;
    return box;
}

Box Box::dragged(const Shape& shape, const Arrangement& arrangement, const Index& from, const Index& to) {
    Box box = around(from);
    if (from == to) return box;
    std::vector<AxisRole> crossed{AxisRole::Colour};  // Roles in which an outer axis already has a range.
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const AxisRole role = arrangement.roles[axis];
        const bool whole = std::ranges::find(crossed, role) != crossed.end();
        box.first[axis] = whole ? 0 : std::min(from[axis], to[axis]);
        box.last[axis] = whole ? shape[axis] - 1 : std::max(from[axis], to[axis]);
        if (from[axis] != to[axis] && (role == AxisRole::Rows || role == AxisRole::Columns)) crossed.push_back(role);
    }
    return box;
}

std::int64_t Box::slotCount() const {
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < first.size(); ++axis) count *= last[axis] - first[axis] + 1;
    return count;
}

bool Box::holds(const Index& index) const {
    return std::ranges::equal(first, index, std::less_equal{}) && std::ranges::equal(index, last, std::less_equal{});
}

SelectionMask SelectionMask::of(const Box& box, const Shape& deviceShape) {
    const Layout plain = Layout::plain(deviceShape);
    return counterpart(box, plain, plain);
}

SelectionMask SelectionMask::counterpart(const Box& box, const Layout& from, const Layout& to) {
    SelectionMask mask;
    for (std::size_t axis = 0; axis < box.first.size(); ++axis) {
        if (box.first[axis] == 0 && box.last[axis] == from.deviceShape()[axis] - 1) continue;
        mask.m_conditions.push_back(makeAxisMask(from, axis, box.first[axis], box.last[axis], to, kLazyLimits));
    }
    if (mask.m_conditions.empty()) mask.m_conditions.push_back(makeElementMask(to, kLazyLimits));
    return mask;
}

SelectionMask SelectionMask::counterpart(const Box& box, const ShownBuffer& from, const ShownBuffer& to) {
    if (!from.packed && !to.packed && !from.threads && !to.threads) return counterpart(box, from.layout, to.layout);
    const auto isInBox = [box, from, to](std::int64_t slot) {
        const std::optional<Index> element = to.indexAt(slot);
        return element && std::ranges::any_of(from.slotsOf(*element), [&](std::int64_t own) {
                   return box.holds(unflatten(from.layout.deviceShape(), own));
               });
    };
    SelectionMask mask;
    mask.m_conditions.push_back(makeMaskWhere(to.layout.deviceShape(), isInBox, kDearLimits));
    return mask;
}

std::vector<SlotBuffer::Cursor> SelectionMask::cursors(SlotAccess access) const {
    std::vector<SlotBuffer::Cursor> all;
    all.reserve(m_conditions.size());
    for (const auto& condition : m_conditions) all.emplace_back(*condition, access);
    return all;
}

bool SelectionMask::Reader::contains(std::int64_t slot) {
    return std::ranges::all_of(m_cursors, [slot](SlotBuffer::Cursor& cursor) { return cursor.isSet(slot); });
}

}  // namespace layoutscope
