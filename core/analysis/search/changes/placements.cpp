// Any rising function keeps the order of two values, and a scale for each row that of two in one row.

#include <map>
#include <numeric>
#include <random>

#include "core/analysis/search/changes/leads.h"
#include "core/analysis/search/screen.h"

namespace layoutscope::search {
namespace {

constexpr std::size_t kProbePairs = 128;
constexpr std::size_t kMostPlacements = 8;
/// The smallest block that has a scale of its own.
constexpr std::int64_t kLeastBlock = 16;
/// Pairs that are this share of all ranks apart seldom have a jump between them, and stand out from noise.
constexpr std::size_t kRankShares = 12;
constexpr double kMostDisorder = 0.17;
constexpr int kFreeDisorder = 3;
/// In standard deviations of a count of coin tosses.
constexpr double kLeastSignificance = 4.2;
/// Placements whose disorder differs by less are ranked by their flaws.
constexpr double kSameDisorder = 0.03;

/// Elements in twos, the smaller of each two first.
using Probe = std::vector<Index>;

std::vector<Probe> probesOf(const SearchInput& input) {
    const Sample& sample = input.sample;
    const Shape& shape = input.shape();
    std::vector<Probe> probes;
    const auto addProbe = [&](const auto& partnerOf) {
        Probe& probe = probes.emplace_back();
        for (std::size_t i = 0; i < sample.indices.size() && probe.size() < 2 * kProbePairs; ++i) {
            const Index partner = partnerOf(i);
            const double value = input.referenceValues[flatten(shape, partner)];
            if (sample.values[i] < value) probe.insert(probe.end(), {sample.indices[i], partner});
            if (value < sample.values[i]) probe.insert(probe.end(), {partner, sample.indices[i]});
        }
    };
    const std::size_t count = sample.values.size();
    addProbe([&](std::size_t i) { return sample.indices[count - 1 - i]; });

    std::vector<std::size_t> byValue(count);
    std::iota(byValue.begin(), byValue.end(), 0);
    std::ranges::sort(byValue, {}, [&](std::size_t i) { return std::isnan(sample.values[i]) ? 0 : sample.values[i]; });
    std::vector<std::size_t> rankOf(count);
    for (std::size_t rank = 0; rank < count; ++rank) rankOf[byValue[rank]] = rank;
    addProbe(
        [&](std::size_t i) { return sample.indices[byValue[std::min(rankOf[i] + count / kRankShares, count - 1)]]; });

    std::mt19937_64 random(1);
    const auto addAlong = [&](std::size_t axis, std::int64_t block) {
        addProbe([&](std::size_t i) {
            Index partner = sample.indices[i];
            partner[axis] += static_cast<std::int64_t>(random() % block) - partner[axis] % block;
            return partner;
        });
    };
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) addAlong(axis, shape[axis]);
    }
    if (!shape.empty() && shape.back() % kLeastBlock == 0) addAlong(shape.size() - 1, kLeastBlock);
    return probes;
}

/// The share of pairs that go against the others; 1 if they could be chance. `slots` grows as far as it is needed.
double disorderOf(const Probe& probe, const Layout& layout, std::vector<std::int64_t>& slots,
                  const SlotValues& values) {
    int rising = 0;
    int falling = 0;
    for (std::size_t i = 0; i < probe.size(); i += 2) {
        while (slots.size() < i + 2) slots.push_back(layout.slotOf(probe[slots.size()]));
        rising += values[slots[i]] < values[slots[i + 1]] ? 1 : 0;
        falling += values[slots[i]] > values[slots[i + 1]] ? 1 : 0;
        const bool mostlyTies = i > kProbePairs / 2 && kRankShares * (rising + falling) < i / 2;
        if (mostlyTies || std::min(rising, falling) > kFreeDisorder + kMostDisorder * (rising + falling)) return 1;
    }
    const double unequal = rising + falling;
    return unequal > 0 && std::abs(rising - falling) >= kLeastSignificance * std::sqrt(unequal)
               ? std::min(rising, falling) / unequal
               : 1;
}

}  // namespace

PlacedValues::PlacedValues(const SearchInput& input, const Transform& placement)
    : m_layout(placement.layout), m_slots(input.slots(placement.reading())), m_isPlain(m_layout.text() == "plain") {}

double PlacedValues::operator[](std::int64_t position) const {
    const std::int64_t slot = m_isPlain ? position : m_layout.slotOf(unflatten(m_layout.shape(), position));
    return slot < m_slots.count() ? m_slots[slot] : NAN;
}

std::vector<Transform> orderlyPlacements(const SearchInput& input, const std::vector<std::string>& layouts) {
    const std::vector<Probe> probes = probesOf(input);
    std::map<std::pair<std::string, int>, std::vector<std::vector<std::int64_t>>> slots;
    std::multimap<std::pair<double, int>, Transform> ranked;
    for (const Transform& placement : wholePlacements(input, layouts)) {
        input.throwIfStopped();
        auto& own = slots[{placement.layout.text(), bitsOf(placement.dtype)}];
        own.resize(probes.size());
        const SlotValues values = input.slots(placement.reading());
        double disorder = 1;
        for (std::size_t i = 0; i < probes.size(); ++i)
            disorder = std::min(disorder, disorderOf(probes[i], placement.layout, own[i], values));
        if (disorder <= kMostDisorder)
            ranked.emplace(
                std::pair(std::round(disorder / kSameDisorder), input.flawsOf(placement.layout, placement.reading())),
                placement);
    }
    std::vector<Transform> placements;
    for (const auto& [rank, placement] : ranked) {
        if (placements.size() < kMostPlacements) placements.push_back(placement);
    }
    return placements;
}

}  // namespace layoutscope::search
