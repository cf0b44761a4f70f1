#pragma once

#include <vector>

#include "core/analysis/element_stream.h"
#include "core/values/block_grid.h"
#include "core/values/values.h"

namespace layoutscope {

/// Keeps a quantised tensor from setting its own tolerance. The steps that it records may only be narrower than those
/// that a sound quantiser would choose for the reference's blocks, and excuse no row that became zero.
class SoundSteps {
public:
    /// `reference` is in the order of `quantised`. Reads all of it if blocks span several rows.
    SoundSteps(const Values& reference, const Values& quantised, const std::stop_token& stop);

    /// narrow() takes ranges that start and end at a multiple of this.
    [[nodiscard]] std::int64_t rowElems() const { return m_rowElems; }

    /// In a row of zeros, the steps become `negligible`.
    template <typename T>
    void narrow(SlotRange range, const T* reference, const T* other, float* steps, float negligible) const;

private:
    Scheme m_scheme;
    BlockGrid m_grid;
    std::int64_t m_rowElems;
    std::vector<float> m_largest;  ///< In each block of the reference. Empty if each block lies in one row.
};

}  // namespace layoutscope
