#include "core/convert/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"

namespace layoutscope {

std::int64_t Nest::pointCount() const {
    std::int64_t count = 1;
    for (const Loop& loop : loops) count *= loop.extent;
    return count;
}

std::optional<std::int64_t> Nest::sourceOffsetAt(const Index& point) const {
    for (const Bound& bound : bounds) {
        const std::int64_t position = bound.position.at(point);
        if (position < 0 || position >= bound.limit) return std::nullopt;
    }
    std::int64_t offset = sourceStart;
    for (const OffsetTable& table : tables) {
        const std::int64_t part = (*table.offsets)[table.entry.at(point)];
        if (part == OffsetTable::kPadding) return std::nullopt;
        offset += part;
    }
    for (std::size_t loop = 0; loop < loops.size(); ++loop) offset += loops[loop].sourceStride * point[loop];
    return offset;
}

Nest Nest::slice(std::size_t loop, std::int64_t begin, std::int64_t end) const {
    Nest part = *this;
    part.loops[loop].extent = end - begin;
    part.targetStart += begin * loops[loop].targetStride;
    part.sourceStart += begin * loops[loop].sourceStride;
    for (Bound& bound : part.bounds) bound.position.start += begin * bound.position.steps[loop];
    for (OffsetTable& table : part.tables) table.entry.start += begin * table.entry.steps[loop];
    return part;
}

void Nest::mergeLoops() {
    std::vector<LinearForm*> forms;
    forms.reserve(bounds.size() + tables.size());
    for (Bound& bound : bounds) forms.push_back(&bound.position);
    for (OffsetTable& table : tables) forms.push_back(&table.entry);
    const auto erase = [&](std::ptrdiff_t loop) {
        loops.erase(loops.begin() + loop);
        for (LinearForm* form : forms) form->steps.erase(form->steps.begin() + loop);
    };
    for (auto loop = std::ssize(loops) - 1; loop >= 0 && loops.size() > 1; --loop) {
        if (loops[loop].extent == 1) erase(loop);
    }
    for (auto outer = std::ssize(loops) - 2; outer >= 0; --outer) {
        Loop& inner = loops[outer + 1];
        const auto continues = [&](const LinearForm* form) {
            return form->steps[outer] == form->steps[outer + 1] * inner.extent;
        };
        if (loops[outer].targetStride == inner.targetStride * inner.extent &&
            loops[outer].sourceStride == inner.sourceStride * inner.extent && std::ranges::all_of(forms, continues)) {
            inner.extent *= loops[outer].extent;
            erase(outer);
        }
    }
}

std::string Nest::text() const {
    std::vector<std::string> parts;
    parts.reserve(loops.size());
    for (const Loop& loop : loops)
        parts.push_back(fmt::format("{} (to {}, from {})", loop.extent, loop.targetStride, loop.sourceStride));
    std::string line = join(parts, " x ");
    for (const Bound& bound : bounds) {
        line += fmt::format("; 0 <= {} + {} < {}", bound.position.start, shapeText(bound.position.steps), bound.limit);
    }
    for (const OffsetTable& table : tables) line += fmt::format("; a table of {}", table.offsets->size());
    return line;
}

}  // namespace layoutscope
