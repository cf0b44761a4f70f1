#include "core/analysis/search/outer_padding.h"

#include <fmt/core.h>

#include <bit>

#include "core/analysis/search/known_layouts.h"
#include "core/base/text.h"
#include "core/layout/stage.h"

namespace layoutscope::search {
namespace {

/// A trailer can fill shorter slices by chance, so they must also bring the axis to a multiple of a usual block.
constexpr std::int64_t kLeastTellingSlice = 64;
constexpr std::int64_t kLeastOuterBlock = 4;
constexpr std::int64_t kTailDraws = 256;
/// More data would lie between the quartiles of the elements' sizes about as often as they do themselves.
constexpr double kMostDirtLikeData = 0.7;

bool holdsDirt(const SlotValues& slots, const Proposal& proposal) {
    std::vector<double> elements;
    for (const std::int64_t slot : proposal.slots) {
        if (std::isfinite(slots[slot])) elements.push_back(std::abs(slots[slot]));
    }
    if (elements.empty()) return false;
    std::ranges::sort(elements);
    std::vector<double> tail;
    const std::int64_t end = proposal.layout.slotCount();
    for (const std::int64_t offset : drawPositions(slots.count() - end, kTailDraws))
        tail.push_back(std::abs(slots[end + offset]));
    if (std::ranges::count(tail, tail[0]) == std::ssize(tail)) return tail[0] != 0;
    const auto shareInMiddle = [&](const std::vector<double>& values) {
        const auto inMiddle = [&](double value) {
            return value >= elements[elements.size() / 4] && value <= elements[elements.size() * 3 / 4];
        };
        return static_cast<double>(std::ranges::count_if(values, inMiddle)) / static_cast<double>(values.size());
    };
    return shareInMiddle(tail) < kMostDirtLikeData * shareInMiddle(elements);
}

std::string paddedText(const Layout& layout, std::size_t axis, std::int64_t extent) {
    std::vector<std::string> names = layout.stages().back().output.names;
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (names[i].starts_with('(') || names[i] == "1") names[i] = fmt::format("axis{}", i);
    }
    return fmt::format("{0}{1} -> {1}, {2}={3}", layout.text() == "plain" ? "" : layout.text() + " | ",
                       join(names, " "), names[axis], extent);
}

}  // namespace

Proposal withOuterPadding(const SearchInput& input, Proposal proposal) {
    const Shape shape = proposal.layout.deviceShape();
    const auto outer = std::ranges::find_if(shape, [](std::int64_t extent) { return extent > 1; });
    if (outer == shape.end() || input.spareBytes(proposal.layout, proposal.reading) <= 0) return proposal;
    const SlotValues slots = input.slots(proposal.reading);
    const std::int64_t slice = proposal.layout.slotCount() / *outer;
    const std::int64_t extent = slots.count() / slice;
    const std::int64_t block = std::int64_t{1} << std::countr_zero(static_cast<std::uint64_t>(extent));
    const bool fillsBlock = slice > 1 && block >= kLeastOuterBlock && extent - *outer < block;
    if (bytesFor(proposal.reading.dtype, extent * slice) != slots.byteCount() || extent == *outer ||
        (slice < kLeastTellingSlice && !fillsBlock) || !holdsDirt(slots, proposal))
        return proposal;
    proposal.layout =
        tryLayout(paddedText(proposal.layout, outer - shape.begin(), extent), input.shape(), proposal.reading.dtype)
            .value_or(proposal.layout);
    return proposal;
}

}  // namespace layoutscope::search
