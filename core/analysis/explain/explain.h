#pragma once

// Finds how one tensor was made from another. Candidates are screened on samples; every figure and verdict here comes
// from a pass over all elements.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/element_stream.h"
#include "core/analysis/measure/measurement.h"
#include "core/analysis/search/transform.h"

namespace layoutscope {

class Values;
struct Mending;

enum class Verdict {
    Match,        ///< compareTensors() would pass the suspect as it is, and its errors do not point one way.
    Explained,    ///< One mapping, with any faults, accounts for every element.
    Partial,      ///< One mapping accounts for much of it.
    Ambiguous,    ///< Different mappings account for every element, or the values are too alike to tell.
    Unexplained,  ///< Nothing fits.
};

enum class Fault {
    DirtyPadding,
    MissingValues,
    Scale,
    ByteOrder,
    Header,
    WrongDType,
    Rounding,
    Overflow,
    Noise,
    Precision,
    AxisScale,
    Packing,
    ZeroPoint,
    Sign,
    ScaleOrder,
    ScaleInverted,
    GroupIndex,
    Function,
    MovedRuns,
    Stride,
    Resize,
    Colour
};

/// "match", "dirty_padding" and so on, as JSON has them.
[[nodiscard]] std::string_view nameOf(Verdict verdict);
[[nodiscard]] std::string_view nameOf(Fault fault);

/// The tensor to be explained. Its stored slots are searched; its layout is only what it claims to be.
struct Suspect {
    Tensor tensor;
    bool labelled = true;                  ///< False for bare bytes, which come as uint8 and may be any dtype.
    std::shared_ptr<const Values> values;  ///< From readSuspect(): how the file quantised or printed them.
};

struct ExplainOptions {
    /// Layouts to try before all others. One that does not suit the reference's shape is passed over.
    std::vector<std::string> layouts;
    /// Returns the first candidate that accounts for every element with no noise, without looking for ties.
    bool firstFit = false;
    /// Never reads a labelled suspect as another dtype or byte order, or from an offset.
    bool trustLabel = false;
    /// Follows a mapping through small errors of any cause, at a level estimated from the data, as the fault `noise`.
    bool admitsNoise = true;
    bool admitsRescale = true;
    std::optional<double> relative;  ///< These two are as in CompareOptions.
    std::optional<double> absolute;
    bool admitsChanges = true;  ///< Functions, scales for parts, moved runs, wrong strides and resized pictures.
};

/// A transform, and how well it accounts for the suspect. Elements that overflowed or are noisy count as matched.
struct Candidate : Transform, Measurement {
    std::vector<Fault> faults;
    std::string summary;  ///< A sentence or two.
    std::string where;    ///< Where the mismatches cluster, in words.
    double matched = 0;   ///< The share of the reference's elements that are accounted for.
    std::int64_t dirtyPadding = 0;
    std::int64_t spareBytes = 0;   ///< Left over after the layout; negative if the suspect ends early.
    double blank = 0;              ///< What the suspect holds where nothing was written.
    std::optional<DType> through;  ///< Under the fault `precision`: what the values were rounded to.
    /// How a quantised suspect must be read, if it has faults of its own. For the core's own use.
    std::shared_ptr<const Mending> mending;

    [[nodiscard]] bool has(Fault fault) const;
    [[nodiscard]] bool isComplete() const { return mismatched == 0; }
};

struct Explanation {
    Verdict verdict = Verdict::Unexplained;
    std::string summary;
    std::vector<Candidate> candidates;  ///< Best first, each a different mapping. Empty if unexplained.
    std::size_t tied = 0;               ///< How many mappings fit equally well.
    std::optional<Candidate> nearest;   ///< If unexplained: the reading that is most like the reference.
};

/// Throws an Error if only the reference has no elements or a file changed, and Cancelled when asked to stop. A tensor
/// that is not stored densely is copied; so is the suspect, as float32, when no known layout fits.
[[nodiscard]] Explanation explain(const Tensor& reference, const Suspect& suspect, const ExplainOptions& options = {},
                                  const PassControl& control = {});

/// The suspect as a tensor of the reference's shape under the candidate's reading, not yet rescaled. Slots past its
/// end are zeros.
[[nodiscard]] Tensor tensorUnder(const Suspect& suspect, const Candidate& candidate);

/// The suspect's values in the reference's order and units, as a plain float32 tensor with NaN where it holds none.
[[nodiscard]] Tensor restore(const Tensor& reference, const Suspect& suspect, const Candidate& candidate,
                             const PassControl& control = {});

}  // namespace layoutscope
