#include "core/analysis/audit/piece.h"

#include "core/base/fail.h"

namespace layoutscope::auditing {

Shape Piece::shape() const {
    Shape shape = !entry->layout.empty() && entry->logicalShape ? *entry->logicalShape : entry->shape;
    if (part) shape[part->axis] = part->count;
    return shape;
}

std::string Piece::title() const {
    std::string title = entry->name.empty() ? "(unnamed)" : entry->name;
    if (!part) return title;
    title += '[';
    for (std::size_t axis = 0; axis < part->axis; ++axis) title += ":, ";
    return fmt::format("{}{}:{}]", title, part->begin, part->begin + part->count);
}

std::string Piece::storage() const {
    if (entry->quantised) return entry->quantised->scheme;
    return entry->dtype && !entry->blocks ? std::string(nameOf(*entry->dtype)) : entry->encoding;
}

Values Piece::values() const {
    if (!entry->unsupported.empty()) fail("{}", entry->unsupported);
    if (!entry->dtype) fail("its file does not record its dtype");
    const bool asStored = !entry->layout.empty() && !entry->logicalShape;
    Values whole = readValues(*entry, {.from = asStored ? "plain" : ""}).values;
    // Only Checkpoint::recordRowOrder() gives ggml's blocks a layout.
    if (entry->blocks && !entry->layout.empty()) {
        const Layout order = Layout::make(entry->layout, {entry->shape[0]}, DType::Float32);
        std::vector<std::int64_t> rows(entry->shape[0]);
        for (std::int64_t row = 0; row < std::ssize(rows); ++row) rows[row] = order.slotOf({row});
        whole = whole.withRowsFrom(std::move(rows));
    }
    return part ? whole.slice(part->axis, part->begin, part->count) : whole;
}

Entries entriesOf(const Listing& listing) {
    Entries entries;
    entries.reserve(listing.tensors.size());
    for (const TensorEntry& entry : listing.tensors) entries.push_back(&entry);
    return entries;
}

}  // namespace layoutscope::auditing
