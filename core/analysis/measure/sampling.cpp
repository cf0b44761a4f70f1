#include "core/analysis/measure/sampling.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace layoutscope {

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

}  // namespace layoutscope
