#pragma once

// The tensors of scales and zero points that a file keeps beside one of integers or narrow floats.

#include <functional>
#include <optional>
#include <string>

#include "core/analysis/measure/slot_values.h"
#include "core/analysis/measure/tolerance.h"
#include "core/io/listing.h"

namespace layoutscope::auditing {

struct ScaleEntries {
    const TensorEntry* scales = nullptr;
    const TensorEntry* zeroPoints = nullptr;  ///< Null if there are none.
};

/// Those that are named after `levels` and suit its shape. `entryNamed` gives null for a name that it does not have.
[[nodiscard]] std::optional<ScaleEntries> findScales(
    const TensorEntry& levels, const std::function<const TensorEntry*(const std::string&)>& entryNamed);

/// How many blocks lie along each axis. The last of each may be partial.
[[nodiscard]] Shape blockCounts(const Shape& shape, const Shape& block);

struct Dequantized {
    double value = 0;
    double errorBound = 0;  ///< How far quantisation may have moved it.
};

/// Gives (level − zero point)·scale. Safe to share between threads.
class Scales {
public:
    /// Throws if an entry cannot be read. @pre findScales() gave the entries for `levels`.
    Scales(const ScaleEntries& entries, const TensorEntry& levels);

    /// The extents of the box of elements that share a scale.
    [[nodiscard]] const Shape& block() const { return m_block; }
    /// `blockNumber` is row-major in blockCounts().
    [[nodiscard]] Dequantized apply(double level, std::int64_t blockNumber) const {
        const double scale = m_scales[blockNumber];
        const double steps = level - (m_zeroPoints ? (*m_zeroPoints)[blockNumber] : 0);
        return {steps * scale, std::abs(scale) * (m_stepShare * m_spacing.at(level) + m_scaleError * std::abs(steps))};
    }

private:
    Shape m_block;
    SlotValues m_scales;
    std::optional<SlotValues> m_zeroPoints;
    Spacing m_spacing;
    double m_stepShare;   ///< Integers may have been clamped by a step, as when their zero point was rounded.
    double m_scaleError;  ///< The scale may have been rounded after it was used.
};

}  // namespace layoutscope::auditing
