#pragma once

// Finds how one tensor was made from another. Candidates are screened on samples; every figure and verdict here comes
// from a pass over all elements.

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/element_stream.h"

namespace layoutscope {

enum class Verdict {
    Match,        ///< The order that the suspect claims, and no fault.
    Explained,    ///< One mapping, with any faults, accounts for every element.
    Partial,      ///< One mapping accounts for much of it.
    Ambiguous,    ///< Different mappings account for every element, or the values are too alike to tell.
    Unexplained,  ///< Nothing fits.
};

enum class Fault { DirtyPadding, MissingValues, Scale, ByteOrder, Header, WrongDType, Rounding, Overflow };

/// "match", "dirty_padding" and so on, as JSON has them.
[[nodiscard]] std::string_view nameOf(Verdict verdict);
[[nodiscard]] std::string_view nameOf(Fault fault);

/// The tensor to be explained. Its stored slots are searched; its layout is only what it claims to be.
struct Suspect {
    Tensor tensor;
    bool labelled = true;  ///< False for bare bytes, which come as uint8 and may be any dtype.
};

struct ExplainOptions {
    /// Layouts to try before all others. One that does not suit the reference's shape is passed over.
    std::vector<std::string> layouts;
    bool onlyTheseLayouts = false;
    /// Returns the first candidate that accounts for every element with no noise beyond the allowance, without looking
    /// for ties. When that is one of `layouts` or plain, the whole call costs about one pass over both tensors.
    bool firstFit = false;
    /// Never reads a labelled suspect as another dtype or byte order, or from an offset.
    bool trustLabel = false;
    /// Admits small errors of any cause, at a level estimated from the data. Otherwise only the suspect dtype's
    /// rounding and the allowance are admitted.
    bool admitsNoise = true;
    bool admitsRescale = true;
};

/// The error that is admitted beyond rounding and the allowance, in the suspect's units.
struct Noise {
    double level = 0;
    double centre = 0;  ///< The middle of the expected values.
    double spread = 0;  ///< Their mean distance from it.

    /// Errors may grow with the value, and do not vanish at the centre.
    [[nodiscard]] double unitAt(double expected) const { return std::abs(expected - centre) + spread; }
};

/// The suspect's bytes from `byteOffset` on are the reference in `layout`, rescaled and cast to `dtype`, apart from
/// noise and the faults.
struct Candidate {
    Layout layout;  ///< For the reference's shape. Its text is a catalog name where there is one, and may be `plain`.
    DType dtype = DType::Float32;
    bool bigEndian = false;
    std::int64_t byteOffset = 0;
    Rescale rescale;
    std::vector<Fault> faults;
    std::string summary;  ///< A sentence or two.

    double matched = 0;           ///< The share of the reference's elements that are accounted for.
    std::int64_t mismatched = 0;  ///< The rest, those that are missing included.
    std::int64_t missing = 0;     ///< Past the end of the suspect, or left at `blank`.
    std::int64_t overflowed = 0;  ///< Accounted for, but too large for the dtype.
    std::int64_t dirtyPadding = 0;
    std::int64_t spareBytes = 0;  ///< Left over after the layout; negative if the suspect ends early.
    std::string where;            ///< Where the mismatches cluster; see Clusters::text().
    /// Over the matched elements that did not overflow, in the reference's units.
    double maxAbsError = 0;
    double rmse = 0;
    double referenceRms = 0;  ///< To set the errors against. Unlike them, it comes from a sample.

    Noise noise;
    double blank = 0;  ///< What the suspect holds where nothing was written.

    [[nodiscard]] bool has(Fault fault) const;
    [[nodiscard]] bool isComplete() const { return mismatched == 0; }
};

/// The share that matched, such as "79.9%". It is "100%" only if every element did.
[[nodiscard]] std::string matchedText(const Candidate& candidate);

struct Explanation {
    Verdict verdict = Verdict::Unexplained;
    std::string summary;
    std::vector<Candidate> candidates;  ///< Best first, each a different mapping. Empty if unexplained.
};

/// Throws an Error if the reference has no elements or a file changed, and Cancelled when asked to stop. A tensor that
/// is not stored densely is copied; so is the suspect, as float32, when no known layout fits.
[[nodiscard]] Explanation explain(const Tensor& reference, const Suspect& suspect, const ExplainOptions& options = {},
                                  const PassControl& control = {});

/// The suspect as a tensor of the reference's shape under the candidate's reading, not yet rescaled. Slots past its
/// end are zeros.
[[nodiscard]] Tensor tensorUnder(const Suspect& suspect, const Candidate& candidate);

/// The suspect's values in the reference's order and units, as a plain float32 tensor with NaN where it holds none.
[[nodiscard]] Tensor restore(const Tensor& reference, const Suspect& suspect, const Candidate& candidate,
                             const PassControl& control = {});

}  // namespace layoutscope
