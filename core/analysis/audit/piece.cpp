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
    const Values whole = readValues(*entry, {.from = asStored ? "plain" : ""}).values;
    return part ? whole.slice(part->axis, part->begin, part->count) : whole;
}

Entries entriesOf(const Listing& listing) {
    Entries entries;
    entries.reserve(listing.tensors.size());
    for (const TensorEntry& entry : listing.tensors) entries.push_back(&entry);
    return entries;
}

}  // namespace layoutscope::auditing
