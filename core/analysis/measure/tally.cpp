// The loops over a run have no branches, so that the compiler vectorises them. Only overflows, and elements that may be
// among the worst, are taken one at a time.

#include "core/analysis/measure/tally.h"

#include <array>
#include <bit>
#include <cstring>

#include "core/analysis/measure/measure.h"
#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

/// The squares of smaller values, and of their errors, may underflow a float.
constexpr double kLeastQuickSum = 1e-8;
/// An error that only ties the largest so far must not pass it by rounding, or its run would be slow.
constexpr double kTieMargin = 1 + 1e-6;
/// An error that passes its limit by this share of itself does so in any precision.
constexpr double kClearShare = 1e-5;

/// What became of an element. A double, like the counts below, since GCC 12 vectorises no loop that mixes
/// their conditions with those on integers.
using Outcome = double;
constexpr Outcome kSame = 0;
constexpr Outcome kAgrees = 1;
constexpr Outcome kNoisy = 2;
constexpr Outcome kWrong = 3;

template <typename T>
inline bool isFinite(T value) {
    return std::abs(value) <= std::numeric_limits<T>::max();
}

/// `sizes` is a sum of magnitudes.
bool mayUnderflow(double sizes) {
    return sizes > 0 && sizes < kLeastQuickSum;
}

/// Adds the positions whose outcome is `wrong`.
template <typename Flag>
LAYOUTSCOPE_WIDEST_VECTORS void markWrong(const Flag* outcomes, Flag wrong, SlotRange positions, Tally& tally) {
    for (std::int64_t first = positions.begin; first < positions.end; first += Marks::kMost, outcomes += Marks::kMost) {
        const std::int64_t count = std::min(Marks::kMost, positions.end - first);
        // Flags of one byte fill wide vectors, and a product then gathers eight of them into its top byte.
        std::array<std::uint8_t, Marks::kMost> flags{};
        for (std::int64_t i = 0; i < count; ++i) flags[i] = outcomes[i] == wrong;
        std::uint64_t bits = 0;
        for (const std::uint64_t eight : std::bit_cast<std::array<std::uint64_t, Marks::kMost / 8>>(flags))
            bits = bits >> 8 | (eight * 0x0102040810204080 & 0xFFULL << 56);
        if (bits != 0) tally.mismatches.push_back({first, bits});
    }
}

bool mayOverflow(double lowest, double highest, DType dtype) {
    return overflowed(highest, HUGE_VAL, dtype) || overflowed(lowest, -HUGE_VAL, dtype);
}

/// A tolerance in the values' own precision.
template <typename T, bool kNoise>
struct QuickLimits {
    explicit QuickLimits(const Tolerance& tolerance, const Noise& noise)
        : relative(static_cast<T>(tolerance.relative)),
          absolute(static_cast<T>(tolerance.absolute)),
          level(static_cast<T>(noise.level)),
          centre(static_cast<T>(noise.centre)),
          rounding(static_cast<T>(noise.rounding)),
          leastNoise(static_cast<T>(noise.level * noise.spread + noise.leastRounding)) {}

    [[nodiscard]] T toleranceAt(T x) const { return absolute + relative * std::abs(x); }
    [[nodiscard]] T noiseAt(T x) const {
        return kNoise ? level * std::abs(x - centre) + rounding * std::abs(x) + leastNoise : 0;
    }

    T relative, absolute, level, centre, rounding, leastNoise;
};

/// Notes the mismatches among finite values, and returns the sum of the products of both sides. Empty, with nothing
/// noted, if one may be among the worst, be due to an overflow or to rounding here, or if a sum may be spoilt.
template <typename T, bool kNoise>
LAYOUTSCOPE_WIDEST_VECTORS std::optional<double> noteClearMismatches(const Run<T> run,
                                                                     const QuickLimits<T, kNoise> limits,
                                                                     const RunRules& rules, Tally& tally) {
    // A quantiser's outliers may be excused, and the first mismatches are all among the worst.
    if (rules.tolerance.kind == Tolerance::Kind::Quantised || tally.leastListedMismatch < 0) return std::nullopt;
    const auto blank = static_cast<T>(rules.blank);
    const auto leastListed = static_cast<T>(std::min(tally.leastListedMismatch, tally.figures.maxAbsError));
    const auto otherLowest = static_cast<T>(rules.otherLowest);
    std::array<int, kRunElems> wrong;
    T xy = 0, xSizes = 0, ySizes = 0, highest = 0, lowest = 0;
    int notable = 0, missing = 0;
#pragma omp simd reduction(+ : xy, xSizes, ySizes, missing) reduction(| : notable) reduction(max : highest) \
    reduction(min : lowest)
    for (std::int64_t i = 0; i < run.count; ++i) {
        const T x = run.xs[i];
        const T y = run.ys[i];
        const T error = std::abs(y - x);
        const T beyond = error - limits.toleranceAt(x);
        const int isWrong = int{beyond > limits.noiseAt(x)};
        const int isClose = int{beyond - limits.noiseAt(x) <= static_cast<T>(kClearShare) * error};
        notable |= isWrong & (isClose | int{error > leastListed});
        missing += isWrong & int{y == blank};
        highest = x > highest ? x : highest;
        // The lowest integer itself is out of range only where it became the next one.
        const T low = (int{x == otherLowest} & int{error != 1}) != 0 ? 0 : x;
        lowest = low < lowest ? low : lowest;
        xy += x * y;
        xSizes += std::abs(x);
        ySizes += std::abs(y);
        wrong[i] = isWrong;
    }
    if (notable != 0 || mayUnderflow(xSizes) || mayUnderflow(ySizes) || mayOverflow(lowest, highest, rules.otherDType))
        return std::nullopt;
    if (blank == rules.blank) tally.figures.missing += missing;
    markWrong(wrong.data(), 1, {run.position, run.position + run.count}, tally);
    return xy;
}

/// Terms that a tolerance lacks are left out of the loop, which is short of registers.
template <typename T, bool kSteps, bool kNoise>
LAYOUTSCOPE_WIDEST_VECTORS bool addQuickly(const Run<T>& run, const RunRules& rules, Tally& tally) {
    const T* xs = run.xs;
    const T* ys = run.ys;
    const float* steps = run.steps;
    const std::int64_t count = run.count;
    const QuickLimits<T, kNoise> limits(rules.tolerance, rules.tolerance.noise.value_or(Noise{}));
    const Measurement& seen = tally.figures;
    const auto stepCount = static_cast<T>(rules.usualSteps);
    const auto mostError = static_cast<T>(std::min(seen.maxAbsError, tally.leastListed));
    const auto mostRelative = static_cast<T>(seen.maxRelError * kTieMargin);
    const auto mostPlaces = static_cast<T>(seen.maxUlpError * rules.spacing.relative);
    const auto mostAtZero = static_cast<T>(seen.maxUlpError * rules.spacing.least);
    T xx = 0, yy = 0, ee = 0, ss = 0, sizes = 0;
    int notable = 0, noisy = 0, wrong = 0;
#pragma omp simd reduction(+ : xx, yy, ee, ss, sizes, noisy, wrong) reduction(| : notable)
    for (std::int64_t i = 0; i < count; ++i) {
        const T size = std::abs(xs[i]);
        const T error = std::abs(ys[i] - xs[i]);
        const T beyond =
            error - (kSteps ? limits.toleranceAt(xs[i]) + stepCount * steps[i] : limits.toleranceAt(xs[i]));
        if constexpr (kNoise) noisy += beyond > 0;
        wrong += beyond > limits.noiseAt(xs[i]);
        notable |= int{error > mostError};
        notable |= int{error > mostRelative * size} & int{size > 0};
        notable |= int{error > mostPlaces * binadeOf(xs[i])} & int{error > mostAtZero};
        xx += xs[i] * xs[i];
        yy += ys[i] * ys[i];
        ee += error * error;
        if constexpr (kSteps) ss += steps[i] * steps[i];
        sizes += size + error;
    }
    if (notable != 0 || !std::isfinite(xx + yy + ee + ss) || mayUnderflow(sizes)) return false;
    const std::optional<double> xy =
        wrong == 0 ? (double{xx} + yy - ee) / 2 : noteClearMismatches(run, limits, rules, tally);
    if (!xy) return false;
    tally.sums.add(Sums<double>{xx, yy, ee, ss, *xy, count});
    if constexpr (kNoise) tally.figures.noisy += noisy - wrong;
    return true;
}

void addSharedSpecials(std::int64_t nan, std::int64_t infinite, Measurement& figures) {
    for (SpecialCounts* counts : {&figures.referenceSpecials, &figures.otherSpecials})
        *counts = {counts->nan + nan, counts->infinite + infinite};
}

/// The quickest way, for a run whose sides have the same bits, as in a copy. NaNs and infinities are left out.
template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS bool addIfIdentical(const Run<T> run, Tally& tally) {
    if (std::memcmp(run.xs, run.ys, run.count * sizeof(T)) != 0) return false;
    T squares = 0, sizes = 0;
    int nan = 0, finite = 0;
#pragma omp simd reduction(+ : squares, sizes, nan, finite)
    for (std::int64_t i = 0; i < run.count; ++i) {
        const T size = std::abs(run.xs[i]);
        const T counted = isFinite(size) ? size : 0;
        nan += int{std::isnan(size)};
        finite += int{isFinite(size)};
        squares += counted * counted;
        sizes += counted;
    }
    if (!std::isfinite(squares) || mayUnderflow(sizes)) return false;
    tally.sums.add(Sums<double>{squares, squares, 0, 0, squares, finite});
    addSharedSpecials(nan, run.count - finite - nan, tally.figures);
    return true;
}

/// The quick way for a run with NaNs or infinities that both sides share, as under a mask, or that the other side alone
/// has. Those must be too late for the list of the worst, and none may be an overflow.
template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS bool addBesideSpecials(Run<T> run, const RunRules& rules, Tally& tally) {
    std::array<T, kRunElems> xs;
    std::array<T, kRunElems> ys;
    std::array<int, kRunElems> wrong;
    int nan = 0, infinite = 0, lone = 0, loneNan = 0;
    T largestLost = 0;
#pragma omp simd reduction(+ : nan, infinite, lone, loneNan) reduction(max : largestLost)
    for (std::int64_t i = 0; i < run.count; ++i) {
        const T x = run.xs[i];
        const T y = run.ys[i];
        const int bothNan = int{std::isnan(x)} & int{std::isnan(y)};
        const int bothInfinite = int{x == y} & int{!isFinite(x)};
        const int onlyOther = int{isFinite(x)} & int{!isFinite(y)};
        const T lost = onlyOther != 0 ? std::abs(x) : 0;
        largestLost = lost > largestLost ? lost : largestLost;
        nan += bothNan;
        infinite += bothInfinite;
        lone += onlyOther;
        loneNan += onlyOther & int{std::isnan(y)};
        wrong[i] = onlyOther;
        xs[i] = (bothNan | bothInfinite | onlyOther) != 0 ? 0 : x;
        ys[i] = (bothNan | bothInfinite | onlyOther) != 0 ? 0 : y;
    }
    run.xs = xs.data();
    run.ys = ys.data();
    if (nan + infinite + lone == 0) return false;
    if (lone > 0 && (tally.leastListedMismatch < HUGE_VAL || !std::isfinite(rules.blank) ||
                     mayOverflow(-largestLost, largestLost, rules.otherDType)))
        return false;
    const std::size_t markedBefore = tally.mismatches.size();
    if (!(rules.tolerance.noise ? addQuickly<T, true, true> : addQuickly<T, false, false>)(run, rules, tally))
        return false;
    tally.sums.count -= nan + infinite + lone;
    addSharedSpecials(nan, infinite, tally.figures);
    if (lone == 0) return true;
    tally.figures.notFinite += lone;
    tally.figures.otherSpecials.nan += loneNan;
    tally.figures.otherSpecials.infinite += lone - loneNan;
    // Marks must rise, so those of the finite mismatches are made again among these.
    for (const auto [first, bits] : std::span(tally.mismatches).subspan(markedBefore)) {
        for (std::uint64_t left = bits; left != 0; left &= left - 1)
            wrong[first - run.position + std::countr_zero(left)] = 1;
    }
    tally.mismatches.resize(markedBefore);
    markWrong(wrong.data(), 1, {run.position, run.position + run.count}, tally);
    return true;
}

template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS void countSpecials(const T* values, std::int64_t count, SpecialCounts& counts) {
    int nan = 0, notFinite = 0;
#pragma omp simd reduction(+ : nan, notFinite)
    for (std::int64_t i = 0; i < count; ++i) {
        nan += int{std::isnan(values[i])};
        notFinite += int{!isFinite(values[i])};
    }
    counts = {counts.nan + nan, counts.infinite + notFinite - nan};
}

/// Adds the sums and the largest errors, and writes each error: infinite unless both values are finite.
template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS void addErrors(const Run<T> run, const Spacing spacing, double* __restrict errors,
                                          Tally& tally) {
    using Wide = Wider<T>;
    Wide xx = 0, yy = 0, ee = 0, ss = 0, xy = 0;
    double counted = 0, most = 0, mostRelative = 0, mostPlaces = 0;
#pragma omp simd reduction(+ : xx, yy, ee, ss, xy, counted) reduction(max : most, mostRelative, mostPlaces)
    for (std::int64_t i = 0; i < run.count; ++i) {
        const Wide anyX = run.xs[i];
        const Wide anyY = run.ys[i];
        const Wide anyStep = run.steps[i];
        const bool finite = isFinite(std::abs(anyX) + std::abs(anyY));
        const Wide x = finite ? anyX : 0;
        const Wide y = finite ? anyY : 0;
        const Wide step = finite ? anyStep : 0;
        xx += x * x;
        yy += y * y;
        ee += (y - x) * (y - x);
        ss += step * step;
        xy += x * y;
        counted += finite ? 1.0 : 0.0;
        const auto error = static_cast<double>(std::abs(y - x));
        const auto size = static_cast<double>(std::abs(x));
        const double relative = (size > 0 ? error : 0) / (size > 0 ? size : 1);
        const double place = binadeOf(size) * spacing.relative;
        const double places = error / (place > spacing.least ? place : spacing.least);
        most = most > error ? most : error;
        mostRelative = mostRelative > relative ? mostRelative : relative;
        mostPlaces = mostPlaces > places ? mostPlaces : places;
        errors[i] = finite ? error : HUGE_VAL;
    }
    tally.sums.add(Sums<Wide>{xx, yy, ee, ss, xy, static_cast<std::int64_t>(counted)});
    Measurement& figures = tally.figures;
    figures.maxAbsError = std::max(figures.maxAbsError, most);
    figures.maxRelError = std::max(figures.maxRelError, mostRelative);
    figures.maxUlpError = std::max(figures.maxUlpError, mostPlaces);
    if (static_cast<std::int64_t>(counted) == run.count) return;
    countSpecials(run.xs, run.count, figures.referenceSpecials);
    countSpecials(run.ys, run.count, figures.otherSpecials);
}

/// Writes each element's outcome. Returns whether the reference is beyond the other's range at any that is wrong.
template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS bool judge(const Run<T> run, const double* stepCounts, const RunRules& rules,
                                      Outcome* __restrict outcomes) {
    using Wide = Wider<T>;
    const double absolute = rules.tolerance.absolute;
    const double relative = rules.tolerance.relative;
    const Noise noise = rules.tolerance.noise.value_or(Noise{});
    double highest = 0, lowest = 0;
#pragma omp simd reduction(max : highest) reduction(min : lowest)
    for (std::int64_t i = 0; i < run.count; ++i) {
        const Wide x = run.xs[i];
        const Wide y = run.ys[i];
        const Wide stepError = static_cast<Wide>(stepCounts[i]) * run.steps[i];
        const auto excess = static_cast<double>(excessOf(x, y, stepError, absolute, relative));
        const auto wanted = static_cast<double>(x);
        const Outcome beyondTolerance = excess > noise.at(wanted) ? kWrong : kNoisy;
        const Outcome ifFinite = excess > 0 ? beyondTolerance : kAgrees;
        const Outcome ifDifferent = isFinite(std::abs(x) + std::abs(y)) ? ifFinite : kWrong;
        const Outcome unlessNan = x == y ? kSame : ifDifferent;
        const Outcome ifNan = std::isnan(y) ? kSame : kWrong;
        const Outcome outcome = std::isnan(x) ? ifNan : unlessNan;
        const double wrong = outcome == kWrong ? wanted : 0;
        highest = wrong > highest ? wrong : highest;
        lowest = wrong < lowest ? wrong : lowest;
        outcomes[i] = outcome;
    }
    return mayOverflow(lowest, highest, rules.otherDType);
}

/// Counts the elements under their kinds. Returns whether any element may be among the worst.
template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS bool countKinds(const Run<T> run, const double* errors, const Outcome* outcomes,
                                           double blank, Tally& tally) {
    const double leastAgreeing = tally.leastListed;
    const double leastWrong = tally.leastListedMismatch;
    const double ifNan = std::isnan(blank) ? 1 : 0;
    double noisy = 0, missing = 0, notFinite = 0, listed = 0;
#pragma omp simd reduction(+ : noisy, missing, notFinite, listed)
    for (std::int64_t i = 0; i < run.count; ++i) {
        const auto found = static_cast<double>(run.ys[i]);
        const Outcome outcome = outcomes[i];
        const double wrong = outcome == kWrong ? 1 : 0;
        const double isBlank = found == blank ? 1 : 0;
        noisy += outcome == kNoisy ? 1 : 0;
        missing += wrong * (std::isnan(found) ? ifNan : isBlank);
        notFinite += isFinite(found) ? 0 : wrong;
        listed += errors[i] > (outcome == kWrong ? leastWrong : leastAgreeing) ? outcome : kSame;
    }
    tally.figures.noisy += static_cast<std::int64_t>(noisy);
    tally.figures.missing += static_cast<std::int64_t>(missing);
    tally.figures.notFinite += static_cast<std::int64_t>(notFinite);
    return listed > 0;
}

}  // namespace

template <typename T>
bool Tally::addIfUneventful(const Run<T>& run, const RunRules& rules) {
    if constexpr (std::is_same_v<T, long double>) {
        return false;
    } else {
        if (run.present != nullptr) return false;
        const bool quantised = rules.tolerance.kind == Tolerance::Kind::Quantised;
        if (!quantised && addIfIdentical(run, *this)) return true;
        // Once specials have been seen, more are likely.
        const bool expectsSpecials = figures.otherSpecials.nan + figures.otherSpecials.infinite > 0;
        if (expectsSpecials && !quantised && addBesideSpecials(run, rules, *this)) return true;
        if (rules.tolerance.noise) return addQuickly<T, true, true>(run, rules, *this);
        return quantised ? addQuickly<T, true, false>(run, rules, *this)
                         : addQuickly<T, false, false>(run, rules, *this);
    }
}

template <typename T>
void Tally::add(const Run<T>& run, const double* stepCounts, const RunRules& rules) {
    std::array<double, kRunElems> errors;
    std::array<Outcome, kRunElems> outcomes;
    addErrors(run, rules.spacing, errors.data(), *this);
    const bool anyBeyondRange = judge(run, stepCounts, rules, outcomes.data());
    for (std::int64_t i = 0; (anyBeyondRange || run.present != nullptr) && i < run.count; ++i) {
        const auto found = static_cast<double>(run.ys[i]);
        if (run.present != nullptr && run.present[i] == 0) {
            // countKinds() takes it for missing only if it looks blank.
            figures.missing += Tolerance{}.admits(rules.blank, found) ? 0 : 1;
            outcomes[i] = kWrong;
        } else if (outcomes[i] == kWrong && overflowed(static_cast<double>(run.xs[i]), found, rules.otherDType)) {
            ++figures.overflowed;
            if (rules.tolerance.noise) outcomes[i] = kAgrees;
        }
    }

    const bool anyListed = countKinds(run, errors.data(), outcomes.data(), rules.blank, *this);
    for (std::int64_t i = 0; anyListed && i < run.count; ++i) {
        const bool wrong = outcomes[i] == kWrong;
        if (outcomes[i] == kSame || !(errors[i] > (wrong ? leastListedMismatch : leastListed))) continue;
        const Wider<T> x = run.xs[i];
        const Wider<T> y = run.ys[i];
        const auto restOf = [](Wider<T> value) {
            return isFinite(value) ? static_cast<double>(value - static_cast<double>(value)) : 0;
        };
        const Difference difference{
            {}, static_cast<double>(x), static_cast<double>(y), static_cast<double>(y - x), restOf(x), restOf(y)};
        offer({wrong, errors[i], run.position + i, difference}, rules.worstCount);
    }
    markWrong(outcomes.data(), kWrong, {run.position, run.position + run.count}, *this);
}

template bool Tally::addIfUneventful(const Run<float>&, const RunRules&);
template bool Tally::addIfUneventful(const Run<double>&, const RunRules&);
template bool Tally::addIfUneventful(const Run<long double>&, const RunRules&);
template void Tally::add(const Run<float>&, const double*, const RunRules&);
template void Tally::add(const Run<double>&, const double*, const RunRules&);
template void Tally::add(const Run<long double>&, const double*, const RunRules&);

void Tally::offer(const RankedError& element, std::size_t capacity) {
    if (worst.size() == capacity && !element.isWorseThan(worst.back())) return;
    if (worst.size() == capacity) worst.pop_back();
    worst.insert(std::ranges::upper_bound(worst, element, &RankedError::isWorseThan), element);
    if (worst.size() < capacity) return;
    leastListed = std::max(leastListed, worst.back().mismatched ? HUGE_VAL : worst.back().error);
    if (worst.back().mismatched) leastListedMismatch = std::max(leastListedMismatch, worst.back().error);
}

}  // namespace layoutscope
