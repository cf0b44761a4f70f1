#include "core/analysis/audit/screen.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "core/analysis/audit/check.h"

namespace layoutscope::auditing {
namespace {

struct Sums {
    double count = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;

    void add(double a, double b) {
        if (!std::isfinite(a) || !std::isfinite(b)) return;
        *this = {count + 1, x + a, y + b, xx + a * a, yy + b * b, xy + a * b};
    }

    void fill(Screen::Score& score) const {
        constexpr double kFewest = 12;
        const double spreadX = count * xx - x * x;
        const double spreadY = count * yy - y * y;
        if (count < kFewest || spreadX <= 1e-12 * count * xx || spreadY <= 1e-12 * count * yy) return;
        score.correlation = (count * xy - x * y) / std::sqrt(spreadX * spreadY);
        score.fit.scale = (count * xy - x * y) / spreadX;
        score.fit.bias = (y - score.fit.scale * x) / count;
    }
};

}  // namespace

Screen::Screen(const Operand& reference, const Operand& other)
    : m_reference(reference), m_other(other), m_tolerance(castTolerance(reference, other)) {
    constexpr std::int64_t kSamples = 96;
    std::mt19937_64 random(other.count());
    std::vector<std::int64_t> slots(std::min(kSamples, other.count()));
    std::iota(slots.begin(), slots.end(), 0);
    if (other.count() > kSamples)
        std::ranges::generate(slots, [&] { return static_cast<std::int64_t>(random() % other.count()); });
    std::ranges::shuffle(slots, random);
    addSlots(slots);
}

void Screen::addSlots(const std::vector<std::int64_t>& slots) {
    for (const std::int64_t slot : slots) m_samples.emplace_back(slot, m_other.atPosition(slot));
}

bool Screen::isFlat() const {
    return std::ranges::all_of(m_samples,
                               [&](const auto& sample) { return sample.second.value == m_samples[0].second.value; });
}

double Screen::Score::rank() const {
    // Values that were scaled or disturbed agree only by chance, but still correlate.
    return share >= 0.9 ? 1 + share : correlates() ? std::abs(correlation) : share * 0.9;
}

Screen::Score Screen::score(const Layout& layout) const {
    return scoreOf(layout, false);
}

Screen::Score Screen::scoreOf(const Layout& layout, bool hasty) const {
    constexpr std::size_t kFirstLook = 16;
    Sums sums;
    std::size_t seen = 0;
    std::size_t agreeing = 0;
    Score score;
    for (const auto& [slot, other] : m_samples) {
        const std::optional<Index> index = layout.indexAt(slot);
        const Operand::Value reference = index ? m_reference.at(*index) : Operand::Value{};
        const Tolerance tolerance{m_tolerance.relative, m_tolerance.absolute + reference.errorBound + other.errorBound};
        agreeing += tolerance.admits(reference.value, other.value) ? 1 : 0;
        sums.add(reference.value, other.value);
        ++seen;
        if (seen != kFirstLook || !hasty || 2 * agreeing >= seen) continue;
        sums.fill(score);
        if (std::abs(score.correlation) < 0.6) return {};
    }
    score.share = seen == 0 ? 1 : static_cast<double>(agreeing) / static_cast<double>(seen);
    sums.fill(score);
    return score;
}

Screen::Best Screen::best(const std::vector<Layout>& hints, const Rearrangements& list, std::size_t count,
                          double enough) const {
    Best best;
    for (std::size_t i = 0; i < hints.size() + count && (!best.layout || best.score.share < enough); ++i) {
        const Layout& layout = i < hints.size() ? hints[i] : list.layoutAt(i - hints.size());
        const Score score = scoreOf(layout, best.layout.has_value());
        if (!best.layout || score.rank() > best.score.rank()) best = {layout, score};
    }
    return best;
}

}  // namespace layoutscope::auditing
