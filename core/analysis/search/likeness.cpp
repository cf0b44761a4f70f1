#include "core/analysis/search/likeness.h"

#include <cmath>

namespace layoutscope::search {
namespace {

/// Most layouts are dropped after so few values, if their likeness is below this.
constexpr std::size_t kFirstLook = 16;
constexpr double kLeastAtFirstLook = 0.45;
/// Distances are measured against the spread, or for constant data against this share of its size.
constexpr double kLeastSpread = 0.02;

}  // namespace

std::vector<std::int64_t> slotsOf(const Layout& layout, const Sample& sample, std::size_t count) {
    std::vector<std::int64_t> slots(std::min(count, sample.indices.size()));
    for (std::size_t i = 0; i < slots.size(); ++i) slots[i] = layout.slotOf(sample.indices[i]);
    return slots;
}

double concordance(const Sample& sample, std::span<const double> found) {
    const auto sign = [](double a, double b) { return (a > b ? 1 : 0) - (a < b ? 1 : 0); };
    int agreement = 0;
    int unequal = 0;
    for (std::size_t i = 1; i < found.size(); ++i) {
        const int order = sign(sample.values[i], sample.values[i - 1]);
        agreement += order * sign(found[i], found[i - 1]);
        unequal += order * order;
    }
    return unequal == 0 ? 1 : std::abs(agreement) / static_cast<double>(unequal);
}

double likeness(const Sample& sample, std::span<const double> found) {
    double distance = 0;
    double size = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
        const double value = sample.values[i];
        if (!std::isfinite(value)) continue;
        distance += std::abs(found[i] - value);
        size += std::abs(value - sample.centre) + kLeastSpread * std::abs(value);
    }
    const double nearness = 2 - (distance == 0 ? 0 : distance / size);
    if (nearness >= kNearlyEqual) return nearness;
    return sample.spread > 0 && found.size() >= kFirstLook ? concordance(sample, found) : 0;
}

LikeliestLayout likeliestOf(std::span<const Layout> layouts, const Sample& sample, const Values& other) {
    LikeliestLayout best;
    for (const Layout& layout : layouts) {
        const auto likenessOf = [&](std::size_t count) {
            std::vector<double> found;
            for (const std::int64_t slot : slotsOf(layout, sample, count)) found.push_back(other.at(slot));
            return likeness(sample, found);
        };
        if (best.layout != nullptr && likenessOf(kFirstLook) < kLeastAtFirstLook) continue;
        if (const double alike = likenessOf(kQuickSample); best.layout == nullptr || alike > best.likeness)
            best = {&layout, alike};
        if (best.likeness == 2) break;
    }
    return best;
}

}  // namespace layoutscope::search
