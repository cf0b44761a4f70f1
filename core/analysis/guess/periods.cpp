#include "core/analysis/guess/periods.h"

#include <cmath>

#include "core/analysis/measure/sampling.h"

namespace layoutscope {
namespace {

constexpr std::size_t kRankLevels = 256;
constexpr std::int64_t kSpreadSample = 4096;     ///< Gives the difference at random to about 1%.
constexpr std::int64_t kLongestLag = 1 << 15;    ///< A row of 8K RGBA fits.
constexpr std::int64_t kFewestRows = 5;          ///< Shortens that for a small file. Fewer would be planes of colour.
constexpr std::int64_t kStretches = 12;          ///< The places of a large file that are read.
constexpr std::int64_t kStretchSlots = 1 << 14;  ///< Of each, to be compared with what follows them.
constexpr std::int64_t kRunSlots = 32;           ///< Compared at once, in vector instructions.
constexpr std::int64_t kRunsAtEveryLag = 512;    ///< Bounds the work of trying all lags.
constexpr std::int64_t kFewestRowCells = 3;      ///< A dip needs a higher lag on each side.
constexpr double kLeastDipErrors = 5;            ///< Standard errors that chance seldom reaches in all the lags,
constexpr double kLeastDividingErrors = 4;       ///< or in those that divide the count.
constexpr double kLeastShareOfDip = 0.6;         ///< A dip this deep beside one at a multiple of its lag is the cause.
constexpr std::int64_t kEchoes = 8;              ///< Multiples of a lag that are added up to bring out a faint dip.
constexpr std::int64_t kMostSkew = 2;            ///< Slanted texture moves a dip by up to this many pixels.

/// Runs of ranks from all over the slots, each with the slots that follow it.
class RunSample {
public:
    RunSample(const RankedSlots& ranks, std::int64_t mostRuns)
        : m_longestLag(std::min(kLongestLag, ranks.count() / kFewestRows)) {
        const bool whole = ranks.count() <= kStretches * (kStretchSlots + m_longestLag);
        const std::int64_t stretches = whole ? 1 : kStretches;
        const std::int64_t length = whole ? ranks.count() : kStretchSlots + m_longestLag;
        for (std::int64_t stretch = 0; stretch < stretches; ++stretch) {
            const std::int64_t first = (ranks.count() - length) / (2 * stretches) * (2 * stretch + 1);
            for (std::int64_t i = 0; i < length; ++i) m_ranks.push_back(ranks[first + i]);
        }
        const std::int64_t runsEach = (length - m_longestLag) / kRunSlots;
        if (runsEach == 0) return;
        for (const std::int64_t run : drawPositions(stretches * runsEach, mostRuns))
            m_starts.push_back(run / runsEach * length + run % runsEach * kRunSlots);
        std::ranges::sort(m_starts);
    }

    [[nodiscard]] std::int64_t size() const { return std::ssize(m_starts) * kRunSlots; }
    [[nodiscard]] std::int64_t longestLag() const { return m_starts.empty() ? 0 : m_longestLag; }

    /// @pre 0 < lag <= longestLag().
    [[nodiscard]] double differenceAt(std::int64_t lag) const {
        std::int64_t total = 0;
        for (const std::int64_t start : m_starts) total += runDifference(start, lag);
        return static_cast<double>(total) / static_cast<double>(size());
    }

    /// differenceAt() of each lag from 0, a run at a time, which suits the cache.
    [[nodiscard]] std::vector<double> differences() const {
        std::vector<int> totals(longestLag() + 1);
        for (const std::int64_t start : m_starts) {
            for (std::int64_t lag = 1; lag < std::ssize(totals); ++lag) totals[lag] += runDifference(start, lag);
        }
        std::vector<double> means(totals.size());
        for (std::size_t lag = 1; lag < totals.size(); ++lag) means[lag] = totals[lag] / static_cast<double>(size());
        return means;
    }

private:
    [[nodiscard]] int runDifference(std::int64_t start, std::int64_t lag) const {
        const std::uint8_t* run = &m_ranks[start];
        int sum = 0;
        for (std::int64_t i = 0; i < kRunSlots; ++i) sum += std::abs(run[i] - run[i + lag]);
        return sum;
    }

    std::int64_t m_longestLag;
    std::vector<std::uint8_t> m_ranks;
    std::vector<std::int64_t> m_starts;
};

struct Dip {
    std::int64_t lag = 0;
    double depth = 0;  ///< Below the lower of its two sides.
};

/// The shortest lag of which `dip` is an echo, or its own. @pre `dips` are in order of lag and include it.
std::int64_t fundamentalOf(const Dip& dip, const std::vector<Dip>& dips) {
    return std::ranges::find_if(dips,
                                [&](const Dip& other) {
                                    return dip.lag % other.lag == 0 && other.depth >= kLeastShareOfDip * dip.depth;
                                })
        ->lag;
}

}  // namespace

RankedSlots::RankedSlots(const SlotValues& slots, By by) : m_slots(slots), m_by(by) {
    const std::vector<std::int64_t> sample = drawClusteredPositions(count(), kSpreadSample);
    for (std::size_t i = 0; i < std::min(sample.size(), kRankLevels); ++i) m_levels.push_back(keyAt(sample[i]));
    std::ranges::sort(m_levels);
    m_levels.erase(std::ranges::unique(m_levels).begin(), m_levels.end());
    double squares = 0;
    for (std::size_t i = 1; i < sample.size(); ++i) {
        const double difference = std::abs((*this)[sample[i]] - (*this)[sample[i - 1]]);
        m_apart += difference / static_cast<double>(sample.size() - 1);
        squares += difference * difference / static_cast<double>(sample.size() - 1);
    }
    m_deviation = std::sqrt(std::max(0.0, squares - m_apart * m_apart));
}

double RankedSlots::keyAt(std::int64_t slot) const {
    const double value = m_slots[slot];
    if (std::isnan(value)) return 0;
    return m_by == By::Size ? std::abs(value) : value;
}

std::uint8_t RankedSlots::operator[](std::int64_t slot) const {
    const double key = keyAt(slot);
    // A binary search with no branch to mispredict.
    std::size_t rank = 0;
    for (std::size_t left = m_levels.size(); left > 1; left -= left / 2)
        rank += static_cast<std::size_t>(m_levels[rank + left / 2] <= key) * (left / 2);
    return static_cast<std::uint8_t>(rank);
}

double RankedSlots::errorOfMean(std::int64_t count) const {
    return m_apart == 0 ? 1 : m_deviation / m_apart / std::sqrt(static_cast<double>(count));
}

Periods::Periods(const RankedSlots& ranks) : m_count(ranks.count()) {
    const RunSample sample(ranks, kRunsAtEveryLag);
    m_differences = sample.differences();
    if (sample.size() > 0) m_error = ranks.errorOfMean(sample.size());
}

std::vector<std::int64_t> Periods::rows(std::int64_t pixelSlots) const {
    const std::int64_t lags = std::ssize(m_differences);
    std::vector<double> sums = m_differences;  // Of each lag and those whole pixels before it.
    for (std::int64_t lag = pixelSlots; lag < lags; ++lag) sums[lag] += sums[lag - pixelSlots];
    const auto meanUpTo = [&](std::int64_t lag, std::int64_t pixels) {
        return (sums[lag] - sums[lag - pixels * pixelSlots]) / static_cast<double>(pixels);
    };

    std::vector<Dip> dips;
    for (std::int64_t lag = kFewestRowCells * pixelSlots; lag + pixelSlots < lags; ++lag) {
        const double here = m_differences[lag];
        if (here > std::min(m_differences[lag - pixelSlots], m_differences[lag + pixelSlots])) continue;
        double sides = 0;
        for (std::int64_t pixels = 1; 2 * pixels * pixelSlots <= lag && lag + pixels * pixelSlots < lags; pixels *= 2)
            sides = std::max(sides,
                             std::min(meanUpTo(lag - pixelSlots, pixels), meanUpTo(lag + pixels * pixelSlots, pixels)));
        // A signal that only wanders has dips too, but they stay above the shorter lags.
        const double shorter = meanUpTo(lag - pixelSlots, lag / pixelSlots - 1);
        const double errors = m_count % lag == 0 ? kLeastDividingErrors : kLeastDipErrors;
        if (sides - here > errors * m_error * sides && here < shorter) dips.push_back({lag, sides - here});
    }
    if (dips.empty()) return {};

    const auto lower = [&](const Dip& a, const Dip& b) { return m_differences[a.lag] < m_differences[b.lag]; };
    const Dip lowest = std::ranges::min(dips, lower);
    std::vector<std::int64_t> found{fundamentalOf(lowest, dips), lowest.lag};
    if (m_count % lowest.lag != 0) {
        for (std::int64_t skew = -kMostSkew; skew <= kMostSkew; ++skew) {
            const std::int64_t lag = lowest.lag + skew * pixelSlots;
            if (lag < lags && lag >= kFewestRowCells * pixelSlots && m_count % lag == 0) found.push_back(lag);
        }
    }
    // The lowest may be a whole plane, or a pixel, so the rows may be a part of it or have nothing to do with it.
    std::erase_if(dips, [&](const Dip& dip) {
        return (m_count % dip.lag != 0 && lowest.lag % dip.lag != 0) || dip.lag % found.front() == 0;
    });
    if (!dips.empty()) found.push_back(std::ranges::min(dips, lower).lag);
    found.erase(std::ranges::unique(found).begin(), found.end());
    return found;
}

std::vector<std::int64_t> rowsBySize(const SlotValues& slots, const std::vector<std::int64_t>& cellSlots) {
    const RankedSlots sizes(slots, RankedSlots::By::Size);
    const RunSample sample(sizes, kStretches * kStretchSlots / kRunSlots);
    std::vector<std::int64_t> rows;
    for (const std::int64_t cell : cellSlots) {
        std::vector<Dip> dips;
        for (std::int64_t lag = kFewestRowCells * cell; lag + cell <= sample.longestLag(); lag += cell) {
            if (slots.count() % lag != 0) continue;
            const std::int64_t echoes = std::min(kEchoes, (sample.longestLag() - cell) / lag);
            const auto meanAt = [&](std::int64_t shift) {
                double sum = 0;
                for (std::int64_t echo = 1; echo <= echoes; ++echo) sum += sample.differenceAt(echo * lag + shift);
                return sum / static_cast<double>(echoes);
            };
            const double here = meanAt(0);
            const double least = kLeastDipErrors * sizes.errorOfMean(echoes * sample.size()) * here;
            const double before = meanAt(-cell) - here;
            const double depth = before > least ? std::min(before, meanAt(cell) - here) : 0;
            if (depth > least) dips.push_back({lag, depth});
        }
        rows.push_back(dips.empty() ? 0 : fundamentalOf(std::ranges::max(dips, {}, &Dip::depth), dips));
    }
    return rows;
}

}  // namespace layoutscope
