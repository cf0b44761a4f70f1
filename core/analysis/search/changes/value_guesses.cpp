#include <map>
#include <numeric>

#include "core/analysis/search/changes/image_net.h"
#include "core/analysis/search/changes/leads.h"

namespace layoutscope::search {
namespace {

using SortedValues = std::vector<double>;

/// Up to this many values are all sorted, so that their ranks are exact.
constexpr std::int64_t kRankedValues = 1 << 15;
constexpr std::int64_t kComparedQuantiles = 256;
constexpr std::int64_t kCurvePoints = 4096;
/// Data has this share of its values within so many binades of their median. Misread bits spread further.
constexpr double kLeastGathered = 0.8;
constexpr int kGatheredBinades = 5;
/// Distributions whose quantiles lie closer to a line have one shape: if all values are ranked, and if a sample is.
constexpr double kAlikeMisfit = 0.004;
constexpr double kAlikeSampledMisfit = 0.04;
/// A search takes up to a second on more elements than this, so they get only the likeliest guess.
constexpr std::int64_t kMostElemsForAllGuesses = 1 << 17;
constexpr double kMostGuessMisfit = 0.05;
constexpr std::size_t kMostGuesses = 2;
constexpr std::int64_t kBytesPerHeaderByte = 8;

bool looksLikeData(SortedValues values) {
    std::erase(values, 0);
    for (double& value : values) value = std::abs(value);
    std::ranges::sort(values);
    if (values.empty()) return false;
    const double median = values[values.size() / 2];
    const auto gathered = std::ranges::upper_bound(values, std::ldexp(median, kGatheredBinades)) -
                          std::ranges::lower_bound(values, std::ldexp(median, -kGatheredBinades));
    return static_cast<double>(gathered) >= kLeastGathered * static_cast<double>(values.size());
}

/// Any dtype of the right width would do, as long as it keeps the values in their order.
std::optional<ByteReading> likeliestReading(const SearchInput& input) {
    const auto holdsAll = [&](DType dtype) { return input.slots({dtype}).count() >= input.reference.count(); };
    const std::vector<DType> dtypes =
        input.labelled ? std::vector{input.bytes.dtype} : std::vector{DType::Float16, DType::Float32, DType::Float64};
    for (const bool bigEndian : {false, true}) {
        for (const DType dtype : dtypes) {
            if (isFloat(dtype) && holdsAll(dtype) &&
                looksLikeData(sortedSample(input.slots({dtype, bigEndian}), kCurvePoints)))
                return ByteReading{dtype, bigEndian};
        }
    }
    if (input.labelled) return ByteReading{input.bytes.dtype};
    if (!holdsAll(DType::Int8)) return std::nullopt;
    const auto spreadAs = [&](DType dtype) {
        SortedValues values = sortedSample(input.slots({dtype}), kCurvePoints);
        std::erase(values, 0);
        return values.empty() ? 0 : values[values.size() * 3 / 4] - values[values.size() / 4];
    };
    return ByteReading{spreadAs(DType::Int8) < spreadAs(DType::UInt8) ? DType::Int8 : DType::UInt8};
}

/// Less as many zeros as it has slots to spare. A few spare slots that are not zeros are taken for a header.
SortedValues valuesOfSuspect(const SearchInput& input, const ByteReading& reading) {
    const SlotValues slots = input.slots(reading);
    SortedValues values = sortedSample(slots, kRankedValues * (slots.count() / input.reference.count() + 1));
    const std::int64_t spare =
        std::ssize(values) - std::ssize(values) * input.reference.count() / std::max<std::int64_t>(slots.count(), 1);
    const auto [first, end] = std::ranges::equal_range(values, 0.0);
    const std::int64_t spareBytes = input.spareBytes(Layout::plain(input.shape()), reading);
    if (end - first < spare && spareBytes > 0 && kBytesPerHeaderByte * spareBytes < slots.byteCount())
        return sortedSample(input.slots({reading.dtype, reading.bigEndian, spareBytes}), kRankedValues);
    values.erase(first, first + std::clamp<std::int64_t>(spare, 0, end - first));
    return values;
}

SortedValues sortedValuesOf(const ChangedValues& changed) {
    SortedValues values;
    for (const std::int64_t position : drawPositions(elementCount(changed.shape), kRankedValues)) {
        if (const double value = changed.at(position).usual; std::isfinite(value)) values.push_back(value);
    }
    std::ranges::sort(values);
    return values;
}

/// The values of equal rank, the ends included.
std::vector<DataPoint> matchedRanks(const SortedValues& xs, const SortedValues& ys, std::int64_t count) {
    count = std::min({count, std::ssize(xs), std::ssize(ys)});
    std::vector<DataPoint> points;
    for (std::int64_t i = 0; count > 1 && i < count; ++i)
        points.push_back({xs[i * (std::ssize(xs) - 1) / (count - 1)], ys[i * (std::ssize(ys) - 1) / (count - 1)]});
    return points;
}

/// What a symmetric quantiser does before it rounds.
GroupScales dividedByLargest(const SearchInput& input, std::int64_t runElems, std::int64_t groups) {
    GroupScales change{std::nullopt, runElems, SpillVector<double>(groups), SpillVector<double>(groups)};
    for (std::int64_t i = 0; i < input.reference.count(); ++i) {
        double& largest = change.scales[change.groupOf(i)];
        largest = std::max(largest, std::abs(input.referenceValues[i]));
    }
    for (double& scale : change.scales) scale = scale > 0 ? 1 / scale : 1;
    return change;
}

/// Those that do not keep the order of all values.
std::vector<Changes> disorderlyGuesses(const SearchInput& input, const SortedValues& xs) {
    const Shape& shape = input.shape();
    const double largest = std::max(-xs.front(), xs.back());
    std::vector<Changes> guesses;
    for (const Function::Kind kind :
         {Function::Kind::Gelu, Function::Kind::Silu, Function::Kind::HardSwish, Function::Kind::Abs})
        guesses.push_back({Function{kind}});
    guesses.insert(guesses.end(),
                   {{SignJump{-largest / 254, largest * 256 / 127}}, {SignJump{-0.5, 256}}, {SignJump{127.5, -256}}});
    for (const std::int64_t block : {32, 128}) {
        if (shape.back() % block == 0)
            guesses.push_back({dividedByLargest(input, block, input.reference.count() / block)});
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1) continue;
        if (shape[axis] < input.reference.count())
            guesses.push_back({dividedByLargest(input, denseStrides(shape)[axis], shape[axis])});
        guesses.push_back({softmaxAlong(input, axis)});
        if (shape[axis] != 3) continue;
        GroupScales normalised{axis, denseStrides(shape)[axis]};
        GroupScales restored = normalised;
        for (std::size_t i = 0; i < 3; ++i) {
            normalised.scales.push_back((largest > 2 ? 1 / 255.0 : 1) / kImageNetDeviations[i]);
            normalised.biases.push_back(-kImageNetMeans[i] / kImageNetDeviations[i]);
            restored.scales.push_back(kImageNetDeviations[i]);
            restored.biases.push_back(kImageNetMeans[i]);
        }
        guesses.push_back({xs.front() < 0 ? restored : normalised});
    }
    return guesses;
}

}  // namespace

std::vector<Changes> valueGuesses(const SearchInput& input) {
    const std::optional<ByteReading> reading = likeliestReading(input);
    const SortedValues xs = sortedValuesOf(input.changed);
    const SortedValues ys = reading ? valuesOfSuspect(input, *reading) : SortedValues{};
    if (xs.size() < 2 || ys.size() < 2) return {};
    // One 16-bit float keeps its order when it is read as the other, but not its shape.
    const DType other16 = reading->dtype == DType::Float16 ? DType::BFloat16 : DType::Float16;
    const bool hasTwin = isFloat(reading->dtype) && bitsOf(reading->dtype) == 16;
    const SortedValues twin = hasTwin ? valuesOfSuspect(input, {other16, reading->bigEndian}) : ys;
    const auto misfitAfter = [&](const SortedValues& values) {
        return std::min(misfitOf(matchedRanks(values, ys, kComparedQuantiles)),
                        misfitOf(matchedRanks(values, twin, kComparedQuantiles)));
    };
    const double straight = misfitAfter(xs);
    const bool gainedZeros = std::ranges::count(ys, 0.0) * std::ssize(xs) >
                             (std::ranges::count(xs, 0.0) + std::ssize(xs) / 4) * std::ssize(ys);
    if (straight < (input.reference.count() > kRankedValues ? kAlikeSampledMisfit : kAlikeMisfit) && !gainedZeros)
        return {};
    std::multimap<double, Changes> ranked;
    for (const Changes& guess : disorderlyGuesses(input, xs)) {
        const double misfit = misfitAfter(sortedValuesOf(input.changed.after(guess)));
        if (misfit < std::min(straight / 2, kMostGuessMisfit)) ranked.emplace(misfit, guess);
    }
    std::vector<Changes> guesses;
    for (const auto& [misfit, guess] : ranked) {
        if (guesses.size() < kMostGuesses) guesses.push_back(guess);
    }
    // Equal xs get one point if their ys are alike too, as those of integers are.
    Curve curve;
    const std::vector<DataPoint> points = matchedRanks(xs, ys, kCurvePoints);
    const double alike = (points[points.size() * 3 / 4].y - points[points.size() / 4].y) / 8;
    for (auto run = points.begin(); run != points.end();) {
        const auto end = std::ranges::upper_bound(run, points.end(), run->x, {}, &DataPoint::x);
        const std::ptrdiff_t quarter = (end - run) / 4;
        const bool isOpen = (end - 1 - quarter)->y - (run + quarter)->y > alike;
        for (const DataPoint& point : isOpen ? std::vector{*run, *(end - 1)} : std::vector{*(run + (end - run) / 2)}) {
            curve.xs.push_back(point.x);
            curve.ys.push_back(point.y);
        }
        run = end;
    }
    if (curve.xs.size() > 2) guesses.push_back({curve});
    if (input.reference.count() > kMostElemsForAllGuesses && guesses.size() > 1) guesses.resize(1);
    return guesses;
}

}  // namespace layoutscope::search
