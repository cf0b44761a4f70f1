#include <map>
#include <utility>

#include "core/analysis/search/recover/steps.h"

namespace layoutscope::search {
namespace {

using Sorted = std::vector<double>;
using QuantilePairs = std::vector<std::pair<double, double>>;  ///< Of the reference, and of the suspect.

constexpr std::int64_t kRoughSample = 1 << 10;  ///< Small, as every reading is tried on it.
constexpr std::int64_t kRoughSlots = 1 << 11;   ///< The same for the suspect, of which some is padding.
constexpr std::int64_t kFineSample = 1 << 16;   ///< Large, for a closer scale under the best readings.
constexpr std::size_t kFineReadings = 3;        ///< How many readings get the large sample.
constexpr std::size_t kMostRelations = 5;       ///< Each takes several searches.
constexpr int kQuantiles = 128;                 ///< Points at which the two distributions are compared.
constexpr int kEndQuantiles = 2;                ///< Left out at each end, where a header's values may lie.
constexpr int kTrimRounds = 3;                  ///< Refits of the line without its worst points.
constexpr std::size_t kKeptPercent = 75;        ///< The points that a refit keeps, as stray values bend the rest.
constexpr int kExponentsAbove = 6;              ///< Data lies at most this far above its most common exponent,
constexpr int kExponentsBelow = 16;             ///< and at most this far below it.
constexpr double kPaddedShare = 0.98;           ///< If the elements fill less of the suspect, random padding is tried.
constexpr std::int64_t kValuesPerZero = 32;    ///< With over one extra zero in so many, zeros are tried as lost values.
constexpr std::int64_t kValuesPerInRange = 4;  ///< With over one in so many in range, the expected dtype is plausible.

// Misfits, in spreads. The penalties put simple and usual relations first.
constexpr double kMostMisfit = 0.3;         ///< A worse relation is not searched under.
constexpr double kPlausibleMisfit = 0.1;    ///< The worst that a plausible expected dtype gets, so that it is tried.
constexpr double kLeastScaleGain = 0.002;   ///< A rescale must fit this much better than none.
constexpr double kScalePenalty = 0.02;      ///< For any plain rescale.
constexpr double kFilteredPenalty = 0.03;   ///< For one that fits only without random padding or zeros.
constexpr double kNegatedPenalty = 0.08;    ///< For one with a negative scale.
constexpr double kRareDTypePenalty = 0.05;  ///< Added for an unusual dtype, or one that contradicts the label.
constexpr double kBigEndianPenalty = 0.02;  ///< Added for the rarer byte order.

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
Sorted withoutRandomPadding(const Sorted& values, double elementShare, const ValueModel& model) {
    const double perInteger =
        (1 - elementShare) * static_cast<double>(values.size()) / (model.highest - model.lowest + 1);
    Sorted kept;
    double toDrop = 0;
    double level = model.lowest - 1;
    for (const double value : values) {
        toDrop += perInteger * (value - std::exchange(level, value));
        if (toDrop < 1) kept.push_back(value);
        toDrop -= toDrop < 1 ? 0 : 1;
    }
    return kept;
}

/// Random bits, read as floats, spread over all exponents. Data gathers in a few.
Sorted withoutRandomFloats(Sorted values) {
    std::map<int, int> exponents;
    for (const double value : values) {
        if (value != 0) ++exponents[std::ilogb(value)];
    }
    if (exponents.empty()) return values;
    const int peak = std::ranges::max_element(exponents, {}, [](const auto& each) { return each.second; })->first;
    const auto isFar = [&](double v) {
        return v != 0 && (std::ilogb(v) > peak + kExponentsAbove || std::ilogb(v) < peak - kExponentsBelow);
    };
    std::erase_if(values, isFar);
    return values;
}

Sorted nonZeroBetween(Sorted values, double least, double most) {
    std::erase_if(values, [&](double value) { return value == 0 || value < least || value > most; });
    return values;
}

QuantilePairs pairQuantiles(const Sorted& reference, const Sorted& found, const ValueModel& model, bool reversed) {
    if (reference.empty() || found.empty()) return {};
    QuantilePairs pairs;
    for (int step = kEndQuantiles; step < kQuantiles - kEndQuantiles; ++step) {
        const double y = quantile(found, reversed ? kQuantiles - 1 - step : step);
        // Values at the dtype's limits may have been clamped.
        if (!model.isAtLimit(y) || y == 0) pairs.emplace_back(quantile(reference, step), y);
    }
    return pairs;
}

Rescale lineThrough(const QuantilePairs& pairs) {
    const auto count = static_cast<double>(pairs.size());
    double meanX = 0;
    double meanY = 0;
    for (const auto& [x, y] : pairs) {
        meanX += x / count;
        meanY += y / count;
    }
    double xy = 0;
    double xx = 0;
    for (const auto& [x, y] : pairs) {
        xy += (x - meanX) * (y - meanY);
        xx += (x - meanX) * (x - meanX);
    }
    return {xy / xx, meanY - meanX * xy / xx};
}

Rescale robustLine(const QuantilePairs& pairs) {
    Rescale best = lineThrough(pairs);
    for (int round = 0; round < kTrimRounds && std::isnormal(best.scale); ++round) {
        QuantilePairs kept = pairs;
        std::ranges::sort(kept, {},
                          [&](const auto& p) { return std::abs(p.second - p.first * best.scale - best.bias); });
        kept.resize(pairs.size() * kKeptPercent / 100);
        if (const Rescale next = lineThrough(kept); std::isnormal(next.scale)) best = next;
    }
    return best;
}

/// NaN if there are no pairs.
double misfitOf(const QuantilePairs& pairs, const Rescale& line, double spread) {
    double sum = 0;
    for (const auto& [x, y] : pairs) sum += std::abs((y - line.bias) / line.scale - x);
    return sum / static_cast<double>(pairs.size()) / spread;
}

/// With a free scale, any bytes look roughly like the reference under some rare reading.
double rarityPenalty(const ByteReading& reading, const SearchInput& input) {
    if (input.labelled) return reading == ByteReading{input.bytes.dtype} ? 0 : kRareDTypePenalty;
    const int bits = bitsOf(reading.dtype);
    const bool usual = isFloat(reading.dtype) ? bits >= 16 : bits == 8;
    return (usual ? 0 : kRareDTypePenalty) + (reading.bigEndian ? kBigEndianPenalty : 0);
}

void addRelations(const SearchInput& input, const Sorted& reference, const ByteReading& reading,
                  std::int64_t sampleSize, std::vector<Relation>& relations) {
    const SlotValues slots = input.slots(reading);
    if (slots.count() == 0 || reference.empty()) return;
    const ValueModel model(reading.dtype, {}, input.sample);
    Sorted all = sortedSample(slots, sampleSize);
    if (isFloat(reading.dtype) && bitsOf(reading.dtype) > 8) all = withoutRandomFloats(std::move(all));
    const std::int64_t drawn = std::min(sampleSize, slots.count());
    const double share = static_cast<double>(input.referenceValues.count()) / static_cast<double>(slots.count());
    const Sorted unpadded = withoutPadding(all, drawn, share);
    const double spread = input.sample.spread;

    // withoutPadding() fails on dirty padding and lost values, so also compare just the non-zero values in range.
    const Sorted inRange = nonZeroBetween(all, reference.front() - spread, reference.back() + spread);
    const Sorted nonZero = nonZeroBetween(reference, reference.front(), reference.back());
    const QuantilePairs pairs = pairQuantiles(reference, unpadded, model, false);
    const QuantilePairs nonZeroPairs = pairQuantiles(nonZero, inRange, model, false);
    const double unscaled = std::fmin(misfitOf(pairs, {}, spread), misfitOf(nonZeroPairs, {}, spread));
    const bool expected = reading == ByteReading{input.labelled ? input.bytes.dtype : input.reference.dtype()};
    const bool plausible = expected && kValuesPerInRange * std::ssize(inRange) > std::ssize(unpadded);
    relations.push_back({reading, {}, plausible ? std::fmin(unscaled, kPlausibleMisfit) : unscaled});

    if (!input.options.admitsRescale) return;
    const auto addScaled = [&](const QuantilePairs& from, double penalty) {
        const Rescale line = robustLine(from);
        const double misfit = misfitOf(from, line, spread);
        penalty += rarityPenalty(reading, input);
        if (std::isnormal(line.scale) && !(unscaled < misfit + kLeastScaleGain))
            relations.push_back({reading, line, misfit + penalty});
    };
    addScaled(pairs, kScalePenalty);
    // Padding of random bytes covers the whole range of an integer.
    if (!isFloat(reading.dtype) && bitsOf(reading.dtype) == 8 && share < kPaddedShare) {
        addScaled(pairQuantiles(reference, withoutRandomPadding(all, share, model), model, false), kFilteredPenalty);
    }
    addScaled(pairQuantiles(reference, unpadded, model, true), kNegatedPenalty);
    if (std::ranges::count(unpadded, 0.0) > std::ranges::count(reference, 0.0) + drawn / kValuesPerZero) {
        addScaled(pairQuantiles(nonZero, nonZeroBetween(all, model.lowest, model.highest), model, false),
                  kFilteredPenalty);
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
        addRelations(input, roughReference, reading, kRoughSlots, rough);
        // A header need not be a whole number of elements.
        const std::int64_t odd = input.slots(reading).byteCount() % unpackedBytesOf(reading.dtype);
        if (odd != 0) addRelations(input, roughReference, {reading.dtype, reading.bigEndian, odd}, kRoughSlots, rough);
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
