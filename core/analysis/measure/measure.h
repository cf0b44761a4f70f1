#pragma once

// The one question under compare, explain and audit: does this transform of the reference give the other tensor?

#include "core/analysis/element_stream.h"
#include "core/analysis/measure/measurement.h"
#include "core/analysis/search/transform.h"
#include "core/values/values.h"

namespace layoutscope {

class SliceErrors;

struct MeasureOptions {
    std::uint64_t fillBits = 0;  ///< What the other's padding must hold.
    std::size_t worstCount = 0;
    double blank = 0;               ///< What the other holds where nothing was written.
    SliceErrors* slices = nullptr;  ///< Filled in by the same pass, unless null.
};

/// One streaming pass on all cores. `other`'s values, in row-major order, are the slots of the transform's layout.
/// Throws an Error if a file changed or fails its checksum, and Cancelled when asked to stop.
[[nodiscard]] Measurement measure(const Values& original, const Transform& transform, const Values& other,
                                  const Tolerance& tolerance, const MeasureOptions& options = {},
                                  const PassControl& control = {});

/// The other's slots under a transform, as values of the reference's shape that are not yet rescaled.
struct Aligned {
    Aligned(const Transform& transform, const Values& other);

    Values values;                  ///< Zero past the end of the other.
    std::optional<Values> present;  ///< Set if the other ends early: 1 for each element that it holds.
};

/// The reference after the transform's changes, if it has any. What they leave open is settled in the other's favour.
[[nodiscard]] Values changedReference(const Values& reference, const Transform& transform, const Values& other);

/// Whether `found` is what a cast to `dtype` leaves of a value beyond its range: an infinity, an end, or a wrap.
[[nodiscard]] bool overflowed(double wanted, double found, DType dtype);

}  // namespace layoutscope
