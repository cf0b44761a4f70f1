#pragma once

#include "core/analysis/explain/explain.h"
#include "core/analysis/measure/slice_errors.h"
#include "core/values/values.h"

namespace layoutscope::tracing {

/// What is wrong with one layer, beyond the noise that it inherits.
struct LayerFault {
    /// What explain found between the reference and the other's decoded values, if that is more than noise.
    std::optional<Candidate> cause;
    Locations where;                 ///< The slices that hold the error: all of an axis that does not confine it.
    int borderWidth = 0;             ///< Unless 0, the error lies only so far from the edges of the feature maps.
    std::optional<double> constant;  ///< The one value that the other holds everywhere.

    [[nodiscard]] bool isLocated() const;
};

/// In the reference's units, as float32 in memory.
[[nodiscard]] Values decodedCopyOf(const Values& other, const Rescale& rescale);

/// One pass that fills in `slices`. `other` has the reference's shape.
[[nodiscard]] Measurement measureLayer(const Values& reference, const Values& other, const Rescale& rescale,
                                       const Tolerance& tolerance, SliceErrors& slices, const std::stop_token& stop);

/// `noise` is the relative error that the layer would have if it were sound.
[[nodiscard]] LayerFault findLayerFault(const Values& reference, const Values& other, const Rescale& rescale,
                                        double noise, const std::stop_token& stop);

/// Admits any finite error, so that a pass lists no mismatches.
inline const Tolerance kAnyError{.absolute = 1e38, .kind = Tolerance::Kind::Given};

}  // namespace layoutscope::tracing
