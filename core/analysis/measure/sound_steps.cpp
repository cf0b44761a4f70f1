#include "core/analysis/measure/sound_steps.h"

#include <cmath>

#include "core/analysis/measure/tolerance_rules.h"
#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

/// A shorter row may be all zeros by chance. For a filter, a row is then all that follows the first axis.
constexpr std::int64_t kShortestRow = 16;

std::int64_t rowElemsOf(const Shape& shape) {
    const std::int64_t row = shape.back() >= kShortestRow ? shape.back() : elementCount(shape) / shape.front();
    return row < kShortestRow || row > 16 * kChunkElems ? kChunkElems : row;
}

template <typename T>
inline float largestOf(const T* values, std::int64_t begin, std::int64_t end) {
    float largest = 0;
#pragma omp simd reduction(max : largest)
    for (std::int64_t i = begin; i < end; ++i) {
        const auto size = static_cast<float>(std::abs(values[i]));
        largest = largest > size ? largest : size;
    }
    return largest;
}

template <typename T>
LAYOUTSCOPE_WIDE_VECTORS __attribute__((flatten)) void narrowBlocks(const BlockGrid& grid, const Scheme& scheme,
                                                                    const std::vector<float>& largest, SlotRange range,
                                                                    const T* reference, float* steps) {
    const float stepShare = widestStepShare(scheme);
    const auto relative = static_cast<float>(2 * scheme.relativeStep);
    const auto least = static_cast<float>(scheme.leastStep);
    grid.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t block) {
        const float size = largest.empty() ? largestOf(reference, begin, end) : largest[block];
        const float widest = stepShare * std::max(size, scheme.sharedLargest);
#pragma omp simd
        for (std::int64_t i = begin; i < end; ++i) {
            const float sound = widest + relative * static_cast<float>(std::abs(reference[i]));
            steps[i] = (steps[i] < sound ? steps[i] : sound) + least;
        }
    });
}

}  // namespace

SoundSteps::SoundSteps(const Values& reference, const Values& quantised, const std::stop_token& stop)
    : m_scheme(*quantised.scheme()),
      m_grid(quantised.shape(), m_scheme.block),
      m_rowElems(rowElemsOf(quantised.shape())) {
    const std::int64_t run = m_scheme.block.back();
    if (elementCount(m_scheme.block) == run && m_rowElems % run == 0 && quantised.shape().back() % run == 0) return;
    m_largest.resize(m_grid.count());
    const auto scan = [&](SlotRange range) -> std::function<void()> {
        std::vector<float> values(range.size());
        reference.read(range, values.data());
        return [this, range, values = std::move(values)] {
            m_grid.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t block) {
                m_largest[block] = std::max(m_largest[block], largestOf(values.data(), begin, end));
            });
        };
    };
    reduceChunks(reference.count(), scan, {stop});
}

template <typename T>
void SoundSteps::narrow(SlotRange range, const T* reference, const T* other, float* steps, float negligible) const {
    narrowBlocks(m_grid, m_scheme, m_largest, range, reference, steps);
    for (std::int64_t begin = 0; begin < range.size(); begin += m_rowElems) {
        const std::int64_t end = std::min(begin + m_rowElems, range.size());
        if (std::all_of(other + begin, other + end, [](T value) { return value == 0; }))
            std::fill(steps + begin, steps + end, negligible);
    }
}

template void SoundSteps::narrow(SlotRange, const float*, const float*, float*, float) const;
template void SoundSteps::narrow(SlotRange, const double*, const double*, float*, float) const;
template void SoundSteps::narrow(SlotRange, const long double*, const long double*, float*, float) const;

}  // namespace layoutscope
