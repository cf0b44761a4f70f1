#include "core/analysis/search/recover/relations.h"

#include <map>
#include <utility>

#include "core/analysis/search/value_model.h"

namespace layoutscope::search {
namespace {

using Sorted = std::vector<double>;

constexpr std::int64_t kRoughSample = 1 << 10;
constexpr std::int64_t kFineSample = 1 << 16;
constexpr std::size_t kFineReadings = 3;
constexpr std::size_t kMostRelations = 5;
constexpr int kQuantiles = 128;
constexpr double kMostMisfit = 0.3;

double quantile(const Sorted& values, int step) {
    return values[static_cast<std::size_t>((step + 0.5) / kQuantiles * static_cast<double>(values.size()))];
}

/// Leaves out as many of the most common value as the suspect has slots to spare.
Sorted withoutPadding(Sorted values, std::int64_t drawn, double elementShare) {
    const auto [mode, occurrences] = modeOf(values);
    const auto excess = std::ssize(values) - std::llround(static_cast<double>(drawn) * elementShare);
    const auto first = std::ranges::lower_bound(values, mode);
    values.erase(first, first + std::clamp<std::int64_t>(excess, 0, occurrences));
    return values;
}

/// Leaves out an equal number of each integer, so that about `elementShare` of the values remain.
Sorted withoutEvenFloor(const Sorted& values, double elementShare, const ValueModel& model) {
    const double floor =
        (1 - elementShare) * static_cast<double>(values.size()) / (model.highest() - model.lowest() + 1);
    Sorted kept;
    double owed = 0;
    double level = model.lowest() - 1;
    for (const double value : values) {
        owed += floor * (value - std::exchange(level, value));
        if (owed < 1) kept.push_back(value);
        owed -= owed < 1 ? 0 : 1;
    }
    return kept;
}

/// Random bits, read as floats, spread over all exponents. Data gathers in a few.
Sorted withoutGarbage(Sorted values) {
    std::map<int, int> binades;
    for (const double value : values) {
        if (value != 0) ++binades[std::ilogb(value)];
    }
    if (binades.empty()) return values;
    const int peak = std::ranges::max_element(binades, {}, [](const auto& each) { return each.second; })->first;
    const auto isFar = [&](double v) { return v != 0 && (std::ilogb(v) > peak + 6 || std::ilogb(v) < peak - 16); };
    std::erase_if(values, isFar);
    return values;
}

Sorted nonZeroBetween(Sorted values, double least, double most) {
    std::erase_if(values, [&](double value) { return value == 0 || value < least || value > most; });
    return values;
}

class QuantilePairs {
public:
    QuantilePairs(const Sorted& reference, const Sorted& found, const ValueModel& model, bool reversed) {
        if (reference.empty() || found.empty()) return;
        // The ends may hold a header, and the dtype's limits may hold clamped values.
        for (int step = 2; step < kQuantiles - 2; ++step) {
            const double y = quantile(found, reversed ? kQuantiles - 1 - step : step);
            if (!model.isAtLimit(y) || y == 0) m_pairs.emplace_back(quantile(reference, step), y);
        }
    }

    /// Stray values bend a part of the plot, so the worst quarter of it is left out.
    [[nodiscard]] Rescale robustLine() const {
        QuantilePairs kept = *this;
        Rescale best = line();
        for (int round = 0; round < 3 && std::isnormal(best.scale); ++round) {
            kept = *this;
            std::ranges::sort(kept.m_pairs, {},
                              [&](const auto& p) { return std::abs(p.second - p.first * best.scale - best.bias); });
            kept.m_pairs.resize(m_pairs.size() * 3 / 4);
            if (const Rescale next = kept.line(); std::isnormal(next.scale)) best = next;
        }
        return best;
    }

    [[nodiscard]] Rescale line() const {
        const auto count = static_cast<double>(m_pairs.size());
        double meanX = 0;
        double meanY = 0;
        for (const auto& [x, y] : m_pairs) {
            meanX += x / count;
            meanY += y / count;
        }
        double xy = 0;
        double xx = 0;
        for (const auto& [x, y] : m_pairs) {
            xy += (x - meanX) * (y - meanY);
            xx += (x - meanX) * (x - meanX);
        }
        return {xy / xx, meanY - meanX * xy / xx};
    }

    /// NaN if there is nothing to go by.
    [[nodiscard]] double misfit(const Rescale& line, double spread) const {
        double sum = 0;
        for (const auto& [x, y] : m_pairs) sum += std::abs((y - line.bias) / line.scale - x);
        return sum / static_cast<double>(m_pairs.size()) / spread;
    }

private:
    std::vector<std::pair<double, double>> m_pairs;
};

/// With a free scale, any bytes look roughly like the reference under some rare reading.
double oddnessOf(const ByteReading& reading, const SearchInput& input) {
    if (input.labelled) return reading == ByteReading{input.bytes.dtype} ? 0 : 0.05;
    const int bits = bitsOf(reading.dtype);
    const bool usual = isFloat(reading.dtype) ? bits >= 16 : bits == 8;
    return (usual ? 0 : 0.05) + (reading.bigEndian ? 0.02 : 0);
}

void addRelations(const SearchInput& input, const Sorted& reference, const ByteReading& reading,
                  std::int64_t sampleSize, std::vector<Relation>& relations) {
    const SlotValues slots = input.slots(reading);
    if (slots.count() == 0 || reference.empty()) return;
    const ValueModel model(reading.dtype);
    Sorted all = sortedSample(slots, sampleSize);
    if (isFloat(reading.dtype) && bitsOf(reading.dtype) > 8) all = withoutGarbage(std::move(all));
    const std::int64_t drawn = std::min(sampleSize, slots.count());
    const double share = static_cast<double>(input.referenceValues.count()) / static_cast<double>(slots.count());
    const Sorted unpadded = withoutPadding(all, drawn, share);
    const double spread = input.sample.spread;

    // Dirty padding and lost values spoil the count of padding, so the unscaled relation gets a second look.
    const Sorted inRange = nonZeroBetween(all, reference.front() - spread, reference.back() + spread);
    const Sorted nonZero = nonZeroBetween(reference, reference.front(), reference.back());
    const QuantilePairs pairs(reference, unpadded, model, false);
    const QuantilePairs nonZeroPairs(nonZero, inRange, model, false);
    const double unscaled = std::fmin(pairs.misfit({}, spread), nonZeroPairs.misfit({}, spread));
    const bool expected = reading == ByteReading{input.labelled ? input.bytes.dtype : input.reference.dtype()};
    const bool plausible = expected && 4 * std::ssize(inRange) > std::ssize(unpadded);
    relations.push_back({reading, {}, plausible ? std::fmin(unscaled, 0.1) : unscaled});

    if (!input.options.admitsRescale) return;
    const auto addScaled = [&](const QuantilePairs& from, double handicap) {
        const Rescale line = from.robustLine();
        const double misfit = from.misfit(line, spread);
        handicap += oddnessOf(reading, input);
        if (std::isnormal(line.scale) && !(unscaled < misfit + 0.002))
            relations.push_back({reading, line, misfit + handicap});
    };
    addScaled(pairs, 0.02);
    // Padding of random bytes covers the whole range of an integer.
    if (!isFloat(reading.dtype) && bitsOf(reading.dtype) == 8 && share < 0.98) {
        addScaled(QuantilePairs(reference, withoutEvenFloor(all, share, model), model, false), 0.03);
    }
    addScaled(QuantilePairs(reference, unpadded, model, true), 0.08);
    if (std::ranges::count(unpadded, 0.0) > std::ranges::count(reference, 0.0) + drawn / 32) {
        addScaled(QuantilePairs(nonZero, nonZeroBetween(all, model.lowest(), model.highest()), model, false), 0.03);
    }
}

void keepBest(std::vector<Relation>& relations) {
    std::erase_if(relations, [](const Relation& relation) { return !(relation.misfit < kMostMisfit); });
    std::ranges::stable_sort(relations, {}, &Relation::misfit);
}

}  // namespace

std::vector<Relation> likelyRelations(const SearchInput& input) {
    const Sorted reference = sortedSample(input.referenceValues, kFineSample);
    const Sorted roughReference = sortedSample(input.referenceValues, kRoughSample);
    std::vector<Relation> rough;
    for (const ByteReading& reading : input.readings()) {
        addRelations(input, roughReference, reading, kRoughSample * 2, rough);
        // A header need not be a whole number of elements.
        const std::int64_t odd = input.slots(reading).byteCount() % unpackedBytesOf(reading.dtype);
        if (odd != 0)
            addRelations(input, roughReference, {reading.dtype, reading.bigEndian, odd}, kRoughSample * 2, rough);
    }
    keepBest(rough);

    std::vector<ByteReading> readings;
    std::vector<Relation> relations;
    for (const Relation& relation : rough) {
        if (readings.size() == kFineReadings || std::ranges::count(readings, relation.reading) > 0) continue;
        readings.push_back(relation.reading);
        addRelations(input, reference, relation.reading, kFineSample, relations);
    }
    keepBest(relations);
    relations.resize(std::min(relations.size(), kMostRelations));
    return relations;
}

}  // namespace layoutscope::search
