#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/analysis/search/recover/steps.h"
#include "core/base/arithmetic.h"

namespace layoutscope::search {
namespace {

constexpr std::size_t kLongestFilled = 1 << 16;   ///< Bounds the work of filling in unknown offsets.
constexpr std::int64_t kLongestPeriod = 1 << 10;  ///< Each period that is tried may take a pass over the axis.
constexpr std::int64_t kEnoughRepeats = 8;        ///< A step seen this often confirms a period, however long.

/// The largest block that puts a boundary wherever `stride` stops holding: the extent if it never stops, and 1 if none.
std::int64_t blockSize(const AxisOffsets& offsets, const std::vector<std::int64_t>& known, std::int64_t stride) {
    std::vector<std::pair<std::int64_t, std::int64_t>> breaks;
    for (std::size_t k = 1; k < known.size(); ++k) {
        const auto [from, to] = std::pair(known[k - 1], known[k]);
        if (offsets[to] - offsets[from] != (to - from) * stride) breaks.emplace_back(from, to);
    }
    std::int64_t size = breaks.empty() ? std::ssize(offsets) : breaks.front().second;
    while (std::ranges::any_of(breaks, [&](const auto& at) { return at.first / size == at.second / size; })) --size;
    return size;
}

std::optional<AxisDigits> withInnerDigit(const Digit& inner, std::optional<AxisDigits> outer) {
    if (outer) outer->digits.insert(outer->digits.begin(), inner);
    return outer;
}

/// The digit that the first `size` offsets make, if every block repeats them and they are evenly spaced in some order.
std::optional<Digit> repeatedDigit(const AxisOffsets& positions, std::int64_t size) {
    for (std::int64_t i = size; i < std::ssize(positions); ++i) {
        if (positions[i] - positions[i - i % size] != positions[i % size] - positions[0]) return std::nullopt;
    }
    Digit digit{.extent = size, .list = std::vector<std::int64_t>(size)};
    std::iota(digit.list.begin(), digit.list.end(), 0);
    std::ranges::sort(digit.list, {}, [&](std::int64_t i) { return positions[i]; });
    digit.stride = positions[digit.list[1]] - positions[digit.list[0]];
    for (std::int64_t at = 1; at < size; ++at) {
        if (positions[digit.list[at]] - positions[digit.list[at - 1]] != digit.stride) return std::nullopt;
    }
    return digit;
}

std::optional<Digit> innermostDigit(const AxisOffsets& positions) {
    const std::int64_t extent = std::ssize(positions);
    const std::int64_t stride = positions[1] - positions[0];
    std::int64_t run = extent;
    for (std::int64_t i = 2; i < extent; ++i) {
        if (positions[i] - positions[i - 1] != stride) run = std::gcd(run, i);
    }
    if (run > 1) return Digit{.extent = run, .stride = stride};
    for (std::int64_t size = 3; size <= std::min(extent, kMaxListEntries); ++size) {
        if (extent % size != 0) continue;
        if (std::optional<Digit> digit = repeatedDigit(positions, size)) return digit;
    }
    return std::nullopt;
}

/// How often each difference occurs between known offsets that are `period` apart. Stops at `mostKinds` of them.
std::map<std::int64_t, int> stepsAt(const AxisOffsets& offsets, std::int64_t period, std::size_t mostKinds) {
    std::map<std::int64_t, int> steps;
    for (std::int64_t i = period; i < std::ssize(offsets) && steps.size() < mostKinds; ++i) {
        if (offsets[i] != kUnknownOffset && offsets[i - period] != kUnknownOffset)
            ++steps[offsets[i] - offsets[i - period]];
    }
    return steps;
}

void propagate(AxisOffsets& offsets, std::int64_t period, std::int64_t step) {
    std::set<std::int64_t> taken(offsets.begin(), offsets.end());
    const auto fillFrom = [&](std::int64_t i, std::int64_t neighbour, std::int64_t by) {
        if (offsets[i] != kUnknownOffset || offsets[neighbour] == kUnknownOffset) return;
        if (taken.insert(offsets[neighbour] + by).second) offsets[i] = offsets[neighbour] + by;
    };
    for (std::int64_t i = period; i < std::ssize(offsets); ++i) fillFrom(i, i - period, step);
    for (std::int64_t i = std::ssize(offsets) - period; i-- > 0;) fillFrom(i, i + period, -step);
}

}  // namespace

void fillUnknown(AxisOffsets& offsets) {
    const auto isComplete = [&] { return std::ranges::find(offsets, kUnknownOffset) == offsets.end(); };
    if (offsets.size() > kLongestFilled || isComplete()) return;
    for (std::int64_t period = 1; period < std::min<std::int64_t>(std::ssize(offsets), kLongestPeriod); ++period) {
        const auto steps = stepsAt(offsets, period, 2);
        if (steps.size() != 1 || steps.begin()->second < std::min<std::int64_t>(period, kEnoughRepeats)) continue;
        propagate(offsets, period, steps.begin()->first);
        break;
    }
    const auto steps = stepsAt(offsets, 1, 2 * kMaxListEntries);
    if (isComplete() || steps.empty()) return;
    propagate(offsets, 1, std::ranges::max_element(steps, {}, [](const auto& each) { return each.second; })->first);
}

std::optional<AxisDigits> risingDigits(const AxisOffsets& offsets) {
    std::vector<std::int64_t> known;
    for (std::int64_t i = 0; i < std::ssize(offsets); ++i) {
        if (offsets[i] != kUnknownOffset) known.push_back(i);
    }
    if (offsets.size() == 1 && !known.empty()) return AxisDigits{.origin = offsets[0]};
    if (known.size() < 2) return std::nullopt;
    const std::int64_t rise = offsets[known[1]] - offsets[known[0]];
    const std::int64_t stride = rise / (known[1] - known[0]);
    if (stride <= 0 || stride * (known[1] - known[0]) != rise) return std::nullopt;
    const std::int64_t size = blockSize(offsets, known, stride);
    if (size == 1) return std::nullopt;
    AxisOffsets blocks(ceilDiv(std::ssize(offsets), size), kUnknownOffset);
    for (const std::int64_t i : known) blocks[i / size] = offsets[i] - i % size * stride;
    return withInnerDigit({.extent = size, .stride = stride}, risingDigits(blocks));
}

std::optional<AxisDigits> permutationDigits(const AxisOffsets& positions) {
    if (positions.size() == 1) return AxisDigits{.origin = positions[0]};
    const std::optional<Digit> digit = innermostDigit(positions);
    if (!digit) return std::nullopt;
    AxisOffsets blocks(positions.size() / digit->extent);
    for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = positions[i * digit->extent];
    return withInnerDigit(*digit, permutationDigits(blocks));
}

}  // namespace layoutscope::search
