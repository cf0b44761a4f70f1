#pragma once

#include <cstdint>

#include "core/analysis/axis_errors.h"
#include "core/analysis/cast_losses.h"
#include "core/analysis/histogram.h"
#include "core/analysis/statistics.h"

namespace layoutscope {

/// What a cast does to a tensor's values. Errors are measured from x·scale + bias, in float64.
struct CastReport : CastLosses {
    Statistics before;
    Statistics after;
    double largestError = 0;  ///< Among elements that are finite on both sides.
    std::int64_t largestErrorPosition = -1;
    std::vector<AxisErrors> errorsByAxis;
    /// These two share their bins, so the first holds x·scale + bias.
    Histogram histogramBefore;
    Histogram histogramAfter;
};

/// The value that a cast aims at: x·scale + bias.
[[nodiscard]] double intendedValue(double value, const CastOptions& cast);

/// Reads every element twice: once for all but the histograms, whose bins follow from that. Throws Cancelled, or an
/// Error if the file changed meanwhile.
[[nodiscard]] CastReport reportCast(const Tensor& source, DType dtype, const CastOptions& cast,
                                    const PassControl& control = {});

/// The same where the values "after" are another tensor's, which `decoding` brings to the reference's units. It counts
/// no losses.
[[nodiscard]] CastReport reportDifference(const Tensor& reference, const Conversion& decoding,
                                          const PassControl& control = {});

/// The row-major position of the next element with one of a CastReport's losses, going round the end. With a null
/// `loss`, of the next that is NaN or infinite before or after the cast. `after` is -1 to start at the first.
[[nodiscard]] std::optional<std::int64_t> findNextLoss(const Conversion& conversion, Loss CastReport::* loss,
                                                       std::int64_t after, const PassControl& control = {});
/// The same for NaN and infinity in either of two tensors.
[[nodiscard]] std::optional<std::int64_t> findNextNonFinite(const Tensor& reference, const Conversion& decoding,
                                                            std::int64_t after, const PassControl& control = {});

}  // namespace layoutscope
