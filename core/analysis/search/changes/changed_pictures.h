#pragma once

// The two changes that make another picture.

#include "core/analysis/search/changes/changed_values.h"

namespace layoutscope {

/// Resamplers differ, so a pixel may be anything between the ones around its place. What lies outside is open.
[[nodiscard]] ChangedValues redrawn(const Resize& change, const ChangedValues& before);
/// Frames are rows of bytes. A colour sample may be that of any pixel that shares it.
[[nodiscard]] ChangedValues redrawn(const Colour& change, const ChangedValues& before);

/// By the nearest pixel, with NaN for what was cut off.
[[nodiscard]] SpillVector<float> drawnBack(const Resize& change, const SpillVector<float>& values);
/// A grey goes into each channel.
[[nodiscard]] SpillVector<float> drawnBack(const Colour& change, const SpillVector<float>& values);

}  // namespace layoutscope
