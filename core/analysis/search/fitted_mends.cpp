#include "core/analysis/search/fitted_mends.h"

#include <cmath>

#include "core/analysis/element_stream.h"
#include "core/analysis/measure/sampling.h"

namespace layoutscope::search {
namespace {

/// A number is fitted only to at least so many values, since it could absorb any error of fewer.
constexpr std::int64_t kFewestFitted = 8;
constexpr std::int64_t kFollowedRuns = 16;
constexpr std::int64_t kFollowedRunElems = 16;
/// Unrelated runs of that length have a correlation of about 0.2, either way.
constexpr double kLeastRunCorrelation = 0.6;
/// Neighbouring groups have scales within 20% or so. Over so many rows, even 2-bit codes tell them apart.
constexpr std::int64_t kGroupingRows = 128;
/// Their sums take 100 MB.
constexpr std::int64_t kMostFittedBlocks = std::int64_t{1} << 22;
/// A fit must leave at most this share of the squared error of what it changes, or it is only following noise.
constexpr double kMostErrorLeft = 0.7;
/// A scale is out of place if it alone moves its block by this many steps, RMS.
constexpr double kLeastMisplacedSteps = 0.15;
constexpr double kMostlyInPlace = 0.75;
/// Any scales of about the right sizes can be sorted to pass. The true ones come about as close as rounding lets them.
constexpr double kMostExcessOverChance = 2;
/// A scale that was rounded to 16 bits, or chosen to clip, is this share farther from the fitted one.
constexpr double kScaleLeeway = 0.01;
/// How far from whole numbers fitted zero points may lie: the first, and the second over the root of the block's size.
constexpr double kZeroFraction = 0.03;
constexpr double kZeroFractionOfOne = 0.5;

/// Over a block. The error is the reference less the value, and a unit is a level less its zero point.
template <typename T>
struct BlockSums {
    T count = 0;
    T error = 0;
    T errorSquares = 0;
    T unitSquares = 0;
    T unitErrors = 0;
    T gapSquares = 0;
};
using AllBlockSums = std::vector<BlockSums<float>>;

AllBlockSums sumsOfBlocks(const WeightTerms& terms, const Values& reference, const std::stop_token& stop) {
    AllBlockSums all(terms.scales.count());
    const auto examine = [&](SlotRange range) -> std::function<void()> {
        std::vector<float> wanted(range.size());
        std::vector<float> levels(range.size());
        std::vector<float> gaps(range.size());
        reference.read(range, wanted.data());
        terms.levels.read(range, levels.data(), gaps.data());
        const WeightTerms::Blocks blocks = terms.readBlocks(terms.blocksOf(range));
        std::vector<BlockSums<double>> part(blocks.scales.size());
        terms.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t number) {
            BlockSums<double>& sums = part[number - blocks.first];
            for (std::int64_t i = begin; i < end; ++i) {
                const double error = wanted[i] - blocks.valueOf(levels[i], number);
                const double unit = levels[i] - blocks.zeros[number - blocks.first];
                if (!std::isfinite(error)) continue;
                sums = {sums.count + 1,
                        sums.error + error,
                        sums.errorSquares + error * error,
                        sums.unitSquares + unit * unit,
                        sums.unitErrors + unit * error,
                        sums.gapSquares + double{gaps[i]} * gaps[i]};
            }
        });
        return [&all, first = blocks.first, part = std::move(part)] {
            const auto plus = [](float sum, double more) { return static_cast<float>(sum + more); };
            for (std::int64_t i = 0; i < std::ssize(part); ++i) {
                BlockSums<float>& sums = all[first + i];
                sums = {plus(sums.count, part[i].count),
                        plus(sums.error, part[i].error),
                        plus(sums.errorSquares, part[i].errorSquares),
                        plus(sums.unitSquares, part[i].unitSquares),
                        plus(sums.unitErrors, part[i].unitErrors),
                        plus(sums.gapSquares, part[i].gapSquares)};
            }
        };
    };
    reduceChunks(terms.levels.count(), examine, {stop});
    return all;
}

std::vector<float> allOf(const Values& numbers) {
    std::vector<float> all(numbers.count());
    numbers.read({0, numbers.count()}, all.data());
    return all;
}

Values heldInPlaceOf(const Values& stored, std::vector<float> numbers) {
    const auto held = std::make_shared<const std::vector<float>>(std::move(numbers));
    return derivedFrom(
        stored, [held](SlotRange range, float* out, float*) { std::copy_n(&(*held)[range.begin], range.size(), out); });
}

std::optional<Mend> fittedZeros(const WeightTerms& terms, const AllBlockSums& all, const std::vector<float>& scales) {
    std::vector<float> zeros = allOf(terms.offsets);
    const bool wereAlike = std::ranges::min(zeros) == std::ranges::max(zeros);
    const double codeCount = std::ldexp(1.0, terms.wholeBits);
    double before = 0, after = 0, fractions = 0, allowed = 0, least = HUGE_VAL, most = -HUGE_VAL;
    for (std::size_t i = 0; i < all.size(); ++i) {
        const BlockSums<float>& sums = all[i];
        const double exact = -sums.error / (double{sums.count} * scales[i]);
        if (!std::isfinite(exact)) continue;
        const double shift = std::round(exact);
        if (std::abs(shift) > codeCount) return std::nullopt;
        least = std::min(least, shift);
        most = std::max(most, shift);
        if (shift == 0) continue;
        zeros[i] += static_cast<float>(shift);
        const double moved = shift * scales[i];
        before += sums.errorSquares;
        after += sums.errorSquares + 2 * moved * sums.error + sums.count * moved * moved;
        fractions += std::pow(exact - shift, 2);
        allowed += std::pow(kZeroFraction + kZeroFractionOfOne / std::sqrt(sums.count), 2);
    }
    if (!(after < kMostErrorLeft * before) || fractions > allowed) return std::nullopt;
    return Mend{.fault = Fault::ZeroPoint,
                .kind = least == most ? Mend::Kind::ZerosOff
                        : wereAlike   ? Mend::Kind::ZerosLost
                                      : Mend::Kind::ZerosWrong,
                .amount = static_cast<int>(most),
                .change = [fitted = heldInPlaceOf(terms.offsets, std::move(zeros))](WeightTerms& changed) {
                    changed.offsets = fitted;
                }};
}

/// A bias can absorb any shift, so it is fitted only where the file has none to speak of.
std::optional<Mend> fittedBiases(const WeightTerms& terms, const AllBlockSums& all) {
    std::vector<float> biases = allOf(terms.offsets);
    if (std::ranges::any_of(biases, [](float bias) { return bias != 0; })) return std::nullopt;
    for (std::size_t i = 0; i < all.size(); ++i) biases[i] = all[i].error / std::max(all[i].count, 1.0F);
    return Mend{.fault = Fault::ZeroPoint,
                .kind = Mend::Kind::BiasesLost,
                .change = [fitted = heldInPlaceOf(terms.offsets, std::move(biases))](WeightTerms& changed) {
                    changed.offsets = fitted;
                }};
}

/// The blocks exchange their scales: the one that needs the smallest gets the smallest. If few are out of place, the
/// others keep theirs.
std::optional<Mend> fittedScaleOrder(const WeightTerms& terms, const AllBlockSums& all, std::vector<float> scales) {
    const auto neededBy = [&](std::int32_t i) {
        return all[i].unitSquares > 0 ? scales[i] + all[i].unitErrors / all[i].unitSquares : 0;
    };
    std::vector<std::pair<float, std::int32_t>> needs;
    for (std::int32_t i = 0; i < std::ssize(all); ++i) {
        if (!std::isfinite(neededBy(i)) || !std::isfinite(scales[i])) return std::nullopt;
        needs.emplace_back(neededBy(i), i);
    }
    const auto isInPlace = [&](const std::pair<float, std::int32_t>& need) {
        const auto [needed, i] = need;
        return all[i].unitSquares > 0 && std::pow(needed - scales[i], 2) * all[i].unitSquares <=
                                             std::pow(kLeastMisplacedSteps * needed, 2) * all[i].gapSquares;
    };
    if (static_cast<double>(std::ranges::count_if(needs, isInPlace)) >=
        kMostlyInPlace * static_cast<double>(all.size()))
        std::erase_if(needs, isInPlace);
    std::vector<float> spare;
    spare.reserve(needs.size());
    for (const auto& [needed, i] : needs) spare.push_back(scales[i]);
    std::ranges::sort(needs);
    std::ranges::sort(spare);
    double before = 0, after = 0, excess = 0, byChance = 0;
    for (std::size_t rank = 0; rank < needs.size(); ++rank) {
        const auto [needed, i] = needs[rank];
        const BlockSums<float>& sums = all[i];
        const double change = spare[rank] - scales[i];
        before += sums.errorSquares;
        after += sums.errorSquares - 2 * change * sums.unitErrors + change * change * sums.unitSquares;
        scales[i] = spare[rank];
        if (sums.unitSquares == 0) continue;
        // Rounding alone moves a fitted scale: at random, and toward zero by its own share of the codes' energy.
        const double rounding = sums.gapSquares / 12;
        excess += std::pow(spare[rank] - needed, 2) * sums.unitSquares;
        byChance += needed * needed *
                    (rounding * (1 / sums.count + rounding / sums.unitSquares) +
                     kScaleLeeway * kScaleLeeway * sums.unitSquares);
    }
    if (!(after < kMostErrorLeft * before) || excess > kMostExcessOverChance * byChance) return std::nullopt;
    return Mend{.fault = Fault::ScaleOrder,
                .kind = Mend::Kind::Shuffled,
                .scales = true,
                .change = [fitted = heldInPlaceOf(terms.scales, std::move(scales))](WeightTerms& changed) {
                    changed.scales = fitted;
                }};
}

}  // namespace

double ReferenceInOrder::at(std::int64_t position) const {
    const std::optional<Index> index = layout.indexAt(position);
    return index ? values.at(flatten(values.shape(), *index)) : 0;
}

bool levelsFollow(const WeightTerms& terms, const ReferenceInOrder& reference) {
    const Shape shape = terms.block.size() == terms.shape().size() ? terms.shape() : Shape{terms.levels.count()};
    if (shape.empty()) return false;
    Shape box = terms.block;
    for (std::size_t axis = 0; axis < box.size(); ++axis) box[axis] = std::min(box[axis], shape[axis]);
    const auto axis = std::ranges::max_element(box) - box.begin();
    const std::int64_t stride = denseStrides(shape)[axis];
    double correlations = 0;
    int runs = 0;
    for (const std::int64_t position : drawPositions(terms.levels.count(), kFollowedRuns)) {
        const std::int64_t index = position / stride % shape[axis];
        const std::int64_t first = index - index % box[axis];
        const std::int64_t length = std::min({kFollowedRunElems, box[axis], shape[axis] - first});
        double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
        for (std::int64_t i = 0; i < length; ++i) {
            const std::int64_t at = position + (first + i - index) * stride;
            const double value = reference.at(at);
            const double level = terms.levels.at(at);
            x += value, y += level, xx += value * value, yy += level * level, xy += value * level;
        }
        const auto n = static_cast<double>(length);
        const double correlation = (n * xy - x * y) / std::sqrt((n * xx - x * x) * (n * yy - y * y));
        if (length < kFewestFitted || !std::isfinite(correlation)) continue;
        correlations += std::abs(correlation);
        ++runs;
    }
    return correlations > kLeastRunCorrelation * runs;
}

std::optional<Mend> fittedGroups(const WeightTerms& terms, const ReferenceInOrder& reference) {
    const std::int64_t columns = terms.shape().back();
    const std::int64_t rowCount = terms.levels.count() / columns;
    if (!terms.hasGroups() || rowCount < kFewestFitted) return std::nullopt;
    const std::int64_t groupCount = terms.scales.shape().back();
    const Values ordered = reference.values.laidOut(reference.layout, terms.shape());
    struct Row {
        std::vector<float> wanted;
        std::vector<float> levels;
        WeightTerms::Blocks blocks;
    };
    std::vector<Row> rows;
    for (const std::int64_t number : drawPositions(rowCount, kGroupingRows)) {
        Row row{std::vector<float>(columns), std::vector<float>(columns),
                terms.readBlocks({number * groupCount, (number + 1) * groupCount})};
        ordered.read({number * columns, (number + 1) * columns}, row.wanted.data());
        terms.levels.read({number * columns, (number + 1) * columns}, row.levels.data());
        rows.push_back(std::move(row));
    }
    std::vector<std::int64_t> groups(columns);
    std::vector<float> errors(groupCount);
    double before = 0, after = 0;
    for (std::int64_t column = 0; column < columns; ++column) {
        std::ranges::fill(errors, 0.0F);
        for (const Row& row : rows) {
            const float wanted = row.wanted[column];
            const float level = row.levels[column];
            if (!std::isfinite(wanted)) continue;
            for (std::int64_t group = 0; group < groupCount; ++group) {
                const float error = wanted - row.blocks.valueOf(level, row.blocks.first + group);
                errors[group] += error * error;
            }
        }
        const std::int64_t stored = terms.groups ? (*terms.groups)[column] : column / terms.block.back();
        const std::int64_t best = std::ranges::min_element(errors) - errors.begin();
        groups[column] = errors[best] < errors[stored] ? best : stored;
        before += groups[column] == stored ? 0 : errors[stored];
        after += groups[column] == stored ? 0 : errors[best];
    }
    if (!(after < kMostErrorLeft * before)) return std::nullopt;
    return Mend{.fault = Fault::GroupIndex,
                .kind = terms.groups ? Mend::Kind::GroupsWrong : Mend::Kind::GroupsLost,
                .change = [groups](WeightTerms& changed) { changed.setGroups(groups); }};
}

std::vector<Mend> fittedBlocks(const WeightTerms& terms, const ReferenceInOrder& reference, bool mayHaveZeros,
                               const std::stop_token& stop) {
    std::vector<Mend> mends;
    if (terms.scales.count() > kMostFittedBlocks) return mends;
    const AllBlockSums all = sumsOfBlocks(terms, reference.values.laidOut(reference.layout, terms.shape()), stop);
    std::vector<float> scales = allOf(terms.scales);
    if (mayHaveZeros && terms.wholeBits > 0) {
        if (std::optional<Mend> mend = terms.addsOffsets ? fittedBiases(terms, all) : fittedZeros(terms, all, scales))
            mends.push_back(std::move(*mend));
    }
    if (std::optional<Mend> mend = fittedScaleOrder(terms, all, std::move(scales))) mends.push_back(std::move(*mend));
    return mends;
}

}  // namespace layoutscope::search
