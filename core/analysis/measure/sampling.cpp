#include "core/analysis/measure/sampling.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "core/analysis/measure/masks.h"

namespace layoutscope {
namespace {

/// A value with the first share of a sample may be its centre. With the second, the others are sought out.
constexpr double kCommonShare = 0.2;
constexpr double kDominantShare = 0.6;
constexpr std::int64_t kSparseDraws = 128;  ///< For each element of the sample, to seek them out.
constexpr std::size_t kFewestUnmasked = 16;
constexpr double kFarthestCounted = 10;  ///< In lower quartiles of the distances.
constexpr std::int64_t kClusters = 256;
constexpr std::int64_t kClusterLength = 1 << 14;

void favourRareValues(std::vector<std::int64_t>& positions, const Values& values, double mode) {
    const std::size_t half = std::max<std::size_t>(positions.size() / 2, 1);
    std::vector<std::int64_t> common;
    std::vector<std::int64_t> rare;
    for (const std::int64_t position : drawPositions(values.count(), kSparseDraws * std::ssize(positions))) {
        std::vector<std::int64_t>& kind = values.at(position) == mode ? common : rare;
        if (kind.size() < half) kind.push_back(position);
        if (common.size() == half && rare.size() == half) break;
    }
    positions.clear();
    for (std::size_t i = 0; i < std::max(common.size(), rare.size()); ++i) {
        if (i < rare.size()) positions.push_back(rare[i]);
        if (i < common.size()) positions.push_back(common[i]);
    }
}

/// If the centre is a mask such as -1e9, the values that it dwarfs, sorted. Otherwise none.
std::vector<double> unmaskedValues(const Sample& sample) {
    const double centre = sample.centre;
    const bool isFill = sample.modeShare > kDominantShare && std::abs(centre) >= kLeastMaskSize;
    std::vector<double> small;
    for (const double value : sample.values) {
        if (std::abs(value) < std::abs(centre) / 2) small.push_back(value);
    }
    std::ranges::sort(small);
    if (small.empty()) return small;
    const double largest = std::max(-small.front(), small.back());
    const bool suffice = isFill ? largest > 0 : small.size() >= kFewestUnmasked && small.front() != small.back();
    return suffice && kLeastMaskRatio * largest < std::abs(centre) ? small : std::vector<double>{};
}

double spreadOf(const std::vector<double>& values, double centre) {
    std::vector<double> distances;
    for (const double value : values) {
        if (const double distance = std::abs(value - centre); std::isfinite(distance) && distance > 0)
            distances.push_back(distance);
    }
    if (distances.empty()) return 0;
    // Outliers must not make everything else look alike.
    std::ranges::sort(distances);
    const double most = kFarthestCounted * distances[distances.size() / 4];
    double spread = 0;
    for (const double distance : distances) spread += std::min(distance, most) / static_cast<double>(distances.size());
    return spread;
}

}  // namespace

std::vector<std::int64_t> drawPositions(std::int64_t total, std::int64_t count) {
    std::mt19937_64 random(total);
    count = std::min(count, total);
    std::vector<std::int64_t> positions(count);
    const double stretch = static_cast<double>(total) / static_cast<double>(count);
    const auto start = [&](std::int64_t i) { return static_cast<std::int64_t>(static_cast<double>(i) * stretch); };
    for (std::int64_t i = 0; i < count; ++i) {
        positions[i] = std::min(total - 1, start(i) + static_cast<std::int64_t>(random() % (start(i + 1) - start(i))));
    }
    std::ranges::shuffle(positions, random);
    return positions;
}

std::vector<std::int64_t> drawClusteredPositions(std::int64_t total, std::int64_t count) {
    if (total <= kClusters * kClusterLength) return drawPositions(total, count);
    const std::int64_t part = total / kClusters;
    std::vector<std::int64_t> positions = drawPositions(kClusters * kClusterLength, count);
    for (std::int64_t& position : positions) {
        const std::int64_t cluster = position / kClusterLength;
        // Evenly spaced clusters could all fall on the same edge of a plane.
        const double share = std::fmod(static_cast<double>(cluster) * std::numbers::phi, 1);
        const auto shift = static_cast<std::int64_t>(share * static_cast<double>(part - kClusterLength));
        position = cluster * part + shift + position % kClusterLength;
    }
    return positions;
}

std::vector<double> sortedSample(const SlotValues& slots, std::int64_t count) {
    std::vector<double> sorted;
    for (const std::int64_t slot : drawPositions(slots.count(), count)) {
        if (const double value = slots[slot]; std::isfinite(value)) sorted.push_back(value);
    }
    std::ranges::sort(sorted);
    return sorted;
}

std::pair<double, std::int64_t> modeOf(const std::vector<double>& sorted) {
    std::pair<double, std::int64_t> mode{0, 0};
    for (auto run = sorted.begin(); run != sorted.end();) {
        const auto end = std::find_if(run, sorted.end(), [&](double value) { return value != *run; });
        if (end - run > mode.second) mode = {*run, end - run};
        run = end;
    }
    return mode;
}

Sample sampleOf(const Values& values, std::int64_t count) {
    Sample sample;
    std::vector<std::int64_t> positions = drawPositions(values.count(), count);
    for (const std::int64_t position : positions) sample.values.push_back(values.at(position));
    std::vector<double> sorted = sample.values;
    std::erase_if(sorted, [](double value) { return !std::isfinite(value); });
    std::ranges::sort(sorted);
    if (!sorted.empty()) {
        const auto [mode, occurrences] = modeOf(sorted);
        const double median = sorted[sorted.size() / 2];
        sample.mode = mode;
        sample.modeShare = static_cast<double>(occurrences) / static_cast<double>(sorted.size());
        sample.centre = sample.modeShare > kCommonShare && std::abs(mode) <= std::abs(median) ? mode : median;
    }
    if (sample.modeShare > kDominantShare) {
        favourRareValues(positions, values, sample.mode);
        sample.values.clear();
        for (const std::int64_t position : positions) sample.values.push_back(values.at(position));
    }
    for (const std::int64_t position : positions) sample.indices.push_back(unflatten(values.shape(), position));
    const std::vector<double> unmasked = unmaskedValues(sample);
    if (!unmasked.empty()) sample.centre = unmasked[unmasked.size() / 2];
    sample.spread = spreadOf(unmasked.empty() ? sample.values : unmasked, sample.centre);
    if (!unmasked.empty() && sample.spread == 0) sample.spread = std::abs(sample.centre);
    return sample;
}

}  // namespace layoutscope
