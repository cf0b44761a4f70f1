#include "core/analysis/measure/sound_steps.h"

#include <bit>
#include <cmath>

#include "core/analysis/measure/block_fit.h"
#include "core/analysis/measure/sampling.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

/// A shorter row may be all zeros by chance. For a filter, a row is then all that follows the first axis.
constexpr std::int64_t kShortestRow = 16;
/// Trained models have dead rows, which are this far below their spread.
constexpr float kDeadShare = 1e-3F;
/// A row may round to zero only if it is so much fainter than the rest, or if few rows do. Otherwise an outlier has
/// wiped the tensor out.
constexpr double kFaintShare = 0.5;
constexpr float kZeroedSteps = 0.51F;
/// A scale and a bias in bfloat16, as MLX has them, may shift a block by this share of its range. GPTQ has no bias.
constexpr float kScaleRounding = 1.0F / 256;

std::int64_t rowElemsOf(const Shape& shape) {
    if (shape.empty()) return kChunkElems;
    const std::int64_t row = shape.back() >= kShortestRow ? shape.back() : elementCount(shape) / shape.front();
    return row < kShortestRow || row > 16 * kChunkElems ? kChunkElems : row;
}

/// Whether no more than one in a sample of rows starts with a run of zeros.
bool hasFewZeroRows(const Values& values, std::int64_t rowElems) {
    constexpr std::int64_t kRows = 64;
    std::vector<float> start(std::min(rowElems, kRows));
    const std::vector<std::int64_t> rows = drawPositions(values.count() / rowElems, kRows);
    return std::ssize(rows) == kRows &&
           std::ranges::count_if(rows, [&](std::int64_t row) {
               values.read({row * rowElems, row * rowElems + std::ssize(start)}, start.data());
               return std::ranges::count(start, 0.0F) == std::ssize(start);
           }) <= 1;
}

/// The columns that are all zeros, although rounding would have kept some of a sample of their values.
std::vector<std::int64_t> lostColumnsOf(const Values& reference, const Values& quantised, std::int64_t rowElems) {
    constexpr std::int64_t kSampledRows = 64;
    constexpr int kFewestLost = 2;
    constexpr int kMostColumnsRead = 32;
    const std::int64_t rows = quantised.count() / rowElems;
    std::vector<float> xs(rowElems), ys(rowElems), steps(rowElems);
    std::vector<int> lost(rowElems);  // Far below zero once a value has arrived.
    for (const std::int64_t row : drawPositions(rows, rows < kShortestRow ? 0 : kSampledRows)) {
        reference.read({row * rowElems, (row + 1) * rowElems}, xs.data());
        quantised.read({row * rowElems, (row + 1) * rowElems}, ys.data(), steps.data());
        for (std::int64_t i = 0; i < rowElems; ++i)
            lost[i] += ys[i] != 0 ? -static_cast<int>(kSampledRows) : int{std::abs(xs[i]) > kZeroedSteps * steps[i]};
    }
    std::vector<std::int64_t> columns;
    for (std::int64_t column = 0, read = 0; column < rowElems && read < kMostColumnsRead; ++column) {
        if (lost[column] < kFewestLost) continue;
        ++read;
        std::int64_t row = 0;
        while (row < rows && quantised.at(row * rowElems + column) == 0) ++row;
        if (row == rows) columns.push_back(column);
    }
    return columns;
}

/// Leaves out NaN. Magnitudes are ordered as their bits are, and a maximum of integers is quicker.
template <typename T>
inline float largestOf(const T* values, std::int64_t count) {
    constexpr auto kInfinity = std::bit_cast<std::int32_t>(std::numeric_limits<float>::infinity());
    std::int32_t largest = 0;
#pragma GCC unroll 1
    for (std::int64_t i = 0; i < count; ++i) {
        const auto size = std::bit_cast<std::int32_t>(static_cast<float>(std::abs(values[i])));
        largest = std::max(largest, size > kInfinity ? 0 : size);
    }
    return std::bit_cast<float>(largest);
}

/// Narrows the steps of values that share a scale.
struct BlockRule {
    /// Quantisers put a floor under their scales, so a step that only loses `dead` values is always sound. That is not
    /// granted to those that may give up a value by hundreds of steps.
    BlockRule(const Scheme& scheme, float deadSize)
        : stepShare(widestStepShare(scheme)),
          relative(static_cast<float>(2 * scheme.relativeStep)),
          least(static_cast<float>(scheme.leastStep)),
          sharedLargest(scheme.sharedLargest),
          dead(scheme.keepsOrder || scheme.clipsMany ? 0 : deadSize),
          outlierSteps(static_cast<float>(scheme.outlierSteps)),
          harmlessOffsetSteps(scheme.carriesErrors ? 0 : kScaleRounding * static_cast<float>(1 << scheme.bits)),
          bits(scheme.bits),
          fitted(scheme.evenLevels) {}

    /// `size` is the largest magnitude in the reference's whole block.
    template <typename T>
    void apply(float size, const T* xs, const T* ys, float* steps, std::int64_t count) const {
        const float widest = std::max(stepShare * std::max(size, sharedLargest), 2 * dead);
        const float added = least + (size <= dead ? 2 * dead : 0);
#pragma omp simd
        for (std::int64_t i = 0; i < count; ++i) {
            const float sound = widest + relative * static_cast<float>(std::abs(xs[i]));
            steps[i] = (steps[i] < sound ? steps[i] : sound) + added;
        }
        // In so faint a block, the rounding of the scale alone may look like a wrong one.
        constexpr float kFaintLeastSteps = 8;
        if (!fitted || count < kShortestFittedBlock || size < kFaintLeastSteps * least ||
            !goesBeyondRounding(xs, ys, steps, count))
            return;
        const RunSums block(xs, ys, steps, count);
        if (hasWrongScaleOrZero(block, harmlessOffsetSteps)) {
            std::fill_n(steps, count, 0.0F);
        } else {
            excuseClipping(xs, ys, steps, block, size, bits, outlierSteps);
        }
    }

    float stepShare;
    float relative;
    float least;
    float sharedLargest;
    float dead;
    float outlierSteps;
    float harmlessOffsetSteps;
    int bits;
    bool fitted;
};

template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS __attribute__((flatten)) void narrowBlocks(const BlockGrid& grid, const BlockRule rule,
                                                                      const std::vector<float>& largest,
                                                                      SlotRange range, const T* reference,
                                                                      const T* other, float* steps) {
    grid.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t block) {
        const auto narrow = [&](std::int64_t count) {
            const float size = largest.empty() ? largestOf(reference + begin, count) : largest[block];
            rule.apply(size, reference + begin, other + begin, steps + begin, count);
        };
        // Loops of a known length need no prologue, which would take longer than so short a block.
        constexpr std::int64_t kUsualBlock = 32;
        end - begin == kUsualBlock ? narrow(kUsualBlock) : narrow(end - begin);
    });
}

}  // namespace

LAYOUTSCOPE_WIDEST_VECTORS double addSteps(std::span<float> coarse, const float* finer, float weight, float widest) {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::size_t i = 0; i < coarse.size(); ++i) {
        const float step = coarse[i];
        const float fine = widest * step < finer[i] ? widest * step : finer[i];
        squares += double{step} * step + double{fine} * fine;
        coarse[i] = step + weight * fine;
    }
    return squares;
}

SoundSteps::SoundSteps(const Values& reference, const Values& quantised, const Tolerance& tolerance,
                       const std::stop_token& stop)
    : m_scheme(*quantised.scheme()),
      m_grid(quantised.shape(), m_scheme.block),
      m_rowElems(rowElemsOf(quantised.shape())),
      m_spread(static_cast<float>(tolerance.spread)),
      m_dead(kDeadShare * m_spread) {
    if (const std::vector<std::int64_t>& groups = m_scheme.groupOfColumn; std::ssize(groups) == m_rowElems) {
        m_columnsOfGroup.resize(std::ranges::max(groups) + 1);
        for (std::int64_t column = 0; column < m_rowElems; ++column) m_columnsOfGroup[groups[column]].push_back(column);
        return;
    }
    const std::int64_t run = m_scheme.block.empty() ? 0 : m_scheme.block.back();
    if (elementCount(m_scheme.block) == run && m_rowElems % run == 0 && quantised.shape().back() % run == 0) return;
    m_fewZeroRows = hasFewZeroRows(quantised, m_rowElems);
    if (m_scheme.evenLevels && !m_scheme.carriesErrors) m_lostColumns = lostColumnsOf(reference, quantised, m_rowElems);
    m_largest.resize(m_grid.count());
    const auto scan = [&](SlotRange range) -> std::function<void()> {
        std::vector<float> values(range.size());
        reference.read(range, values.data());
        return [this, range, values = std::move(values)] {
            m_grid.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t block) {
                m_largest[block] = std::max(m_largest[block], largestOf(&values[begin], end - begin));
            });
        };
    };
    reduceChunks(reference.count(), scan, {stop});
}

template <typename T>
void SoundSteps::narrowByIndex(std::int64_t count, const T* reference, const T* other, float* steps) const {
    const BlockRule rule(m_scheme, m_dead);
    std::vector<T> xs(m_rowElems);
    std::vector<T> ys(m_rowElems);
    std::vector<float> own(m_rowElems);
    for (std::int64_t row = 0; row < count; row += m_rowElems) {
        for (const std::vector<std::int64_t>& columns : m_columnsOfGroup) {
            const std::int64_t size = std::ssize(columns);
            for (std::int64_t i = 0; i < size; ++i) {
                xs[i] = reference[row + columns[i]];
                ys[i] = other[row + columns[i]];
                own[i] = steps[row + columns[i]];
            }
            rule.apply(largestOf(xs.data(), size), xs.data(), ys.data(), own.data(), size);
            for (std::int64_t i = 0; i < size; ++i) steps[row + columns[i]] = own[i];
        }
    }
}

/// Under the narrowed steps, only a row that shares its scales with larger values can.
template <typename T>
bool SoundSteps::mayRoundToZero(const T* row, const float* steps, std::int64_t count) const {
    double sizes = 0;
    for (std::int64_t i = 0; i < count; ++i) {
        if (std::abs(row[i]) > kZeroedSteps * steps[i]) return false;
        sizes += static_cast<double>(std::abs(row[i]));
    }
    return m_fewZeroRows || sizes <= kFaintShare * m_spread * static_cast<double>(count);
}

template <typename T>
void SoundSteps::narrow(SlotRange range, const T* reference, const T* other, float* steps) const {
    if (m_columnsOfGroup.empty()) {
        narrowBlocks(m_grid, BlockRule(m_scheme, m_dead), m_largest, range, reference, other, steps);
    } else {
        narrowByIndex(range.size(), reference, other, steps);
    }
    const auto negligible = static_cast<float>((m_dead + m_scheme.leastStep) / std::max(m_scheme.usualSteps, 1.0));
    for (std::int64_t begin = 0; begin < range.size(); begin += m_rowElems) {
        const std::int64_t end = std::min(begin + m_rowElems, range.size());
        if (std::all_of(other + begin, other + end, [](T value) { return value == 0; }) &&
            !mayRoundToZero(reference + begin, steps + begin, end - begin))
            std::fill(steps + begin, steps + end, negligible);
        for (const std::int64_t column : m_lostColumns) {
            if (begin + column < end) steps[begin + column] = negligible;
        }
        if (m_scheme.carriesErrors && end - begin == m_rowElems)
            admitFloodedRow(reference + begin, other + begin, steps + begin, m_rowElems, m_spread);
    }
}

template void SoundSteps::narrow(SlotRange, const float*, const float*, float*) const;
template void SoundSteps::narrow(SlotRange, const double*, const double*, float*) const;
template void SoundSteps::narrow(SlotRange, const long double*, const long double*, float*) const;

}  // namespace layoutscope
