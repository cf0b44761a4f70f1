#pragma once

#include <span>
#include <vector>

#include "core/analysis/element_stream.h"
#include "core/analysis/measure/tolerance.h"
#include "core/values/block_grid.h"
#include "core/values/values.h"

namespace layoutscope {

/// Adds `weight` times each finer step to its coarse one, but of no more than `widest` times that. Returns the sum of
/// the squares of both.
double addSteps(std::span<float> coarse, const float* finer, float weight, float widest);

/// Keeps a quantised tensor from setting its own tolerance. The steps that it records may only be narrower than those
/// that a sound quantiser would choose for the reference's blocks. They excuse no block with a wrong scale or zero
/// point, and no row or column that was lost.
class SoundSteps {
public:
    /// `reference` is in the order of `quantised`. Reads all of it if blocks span several rows.
    SoundSteps(const Values& reference, const Values& quantised, const Tolerance& tolerance,
               const std::stop_token& stop);

    /// narrow() takes ranges that start and end at a multiple of this.
    [[nodiscard]] std::int64_t rowElems() const { return m_rowElems; }

    template <typename T>
    void narrow(SlotRange range, const T* reference, const T* other, float* steps) const;

private:
    template <typename T>
    void narrowByIndex(std::int64_t count, const T* reference, const T* other, float* steps) const;
    template <typename T>
    [[nodiscard]] bool mayRoundToZero(const T* row, const float* steps, std::int64_t count) const;

    Scheme m_scheme;
    BlockGrid m_grid;
    std::int64_t m_rowElems;
    float m_spread;
    float m_dead;  ///< A block or a row with no larger value holds nothing that matters.
    bool m_fewZeroRows = false;
    std::vector<std::int64_t> m_lostColumns;
    std::vector<float> m_largest;  ///< In each block of the reference. Empty if each block lies in one row.
    std::vector<std::vector<std::int64_t>> m_columnsOfGroup;  ///< Empty if there is no group index.
};

}  // namespace layoutscope
