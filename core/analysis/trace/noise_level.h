#pragma once

// Noise grows from layer to layer, by up to twice in the real networks that were measured. A fault makes it jump.

#include "core/analysis/measure/slice_errors.h"
#include "core/analysis/search/transform.h"
#include "core/values/values.h"

namespace layoutscope::tracing {

/// Relative errors of one layer. The last three show a fault that touches too little of it to move the first.
struct LayerErrors {
    LayerErrors() = default;
    explicit LayerErrors(const SliceErrors& slices);

    double whole = 0;
    double centred = 0;
    double run = 0;    ///< The worst that several neighbouring slices all reach.
    double edge = 0;   ///< The worst of a feature map's outermost rows and columns.
    double slice = 0;  ///< The worst of all.
    double floor = 0;  ///< What the precision of either side accounts for.
    std::int64_t elements = 0;
};

/// The relative error that rounding to the coarser of the two leaves, also if it was widened since. `other` has the
/// reference's shape, and `rms` is the reference's.
[[nodiscard]] double roundingErrorOf(const Values& reference, const Values& other, const Rescale& rescale, double rms);

/// The errors that the sound layers so far have reached.
class NoiseLevel {
public:
    /// The noise of single elements reaches so many times its RMS.
    static constexpr double kPeak = 4;

    /// Errors up to the share `granted` are noise, whatever came before.
    explicit NoiseLevel(double granted) : m_granted(granted) {}

    [[nodiscard]] bool isJump(const LayerErrors& errors) const;
    /// Whether a jump may be only the first sign of arithmetic or weights that are coarser than the dumps.
    [[nodiscard]] bool mayBeOnset(const LayerErrors& errors) const;
    void admit(const LayerErrors& errors);

    /// The largest error of a whole layer.
    [[nodiscard]] double reached() const { return m_reached; }
    /// That, or at the start what may usually set in.
    [[nodiscard]] double plausible() const;

private:
    double m_granted;
    double m_reached = 0;
    LayerErrors m_most;
    double m_layers = 0;
};

}  // namespace layoutscope::tracing
