#pragma once

// How a value of the reference became one of the suspect, wherever it was put.

#include <span>

#include "core/analysis/measure/measure.h"
#include "core/analysis/search/search_input.h"
#include "core/values/spacing.h"

namespace layoutscope::search {

struct ValueModel {
    enum class Agreement { Matches, Overflowed, Differs };

    /// With no noise. `sample` is the reference's.
    ValueModel(DType foundDType, const Rescale& line, const Sample& sample);

    [[nodiscard]] double expected(double reference) const { return reference * rescale.scale + rescale.bias; }
    /// The most that rounding moves a value, in last places, with a margin for rounding twice.
    [[nodiscard]] double roundingPlaces() const { return truncates ? 1.1 : 0.75; }
    [[nodiscard]] double roundingAt(double found) const { return spacing.at(found) * roundingPlaces(); }
    [[nodiscard]] double limitAt(double expected, double found) const {
        return roundingAt(found) + noise.level * noise.unitAt(expected);
    }
    [[nodiscard]] Agreement judge(double reference, double found) const {
        const double wanted = expected(reference);
        const double error = std::abs(found - wanted);
        if (std::isfinite(error) && error <= limitAt(wanted, found)) return Agreement::Matches;
        if (Tolerance{}.admits(wanted, found)) return Agreement::Matches;
        return overflowed(wanted, found, dtype) ? Agreement::Overflowed : Agreement::Differs;
    }
    [[nodiscard]] bool isAtLimit(double found) const {
        // Symmetric quantisation stops one short of the lowest integer.
        const double slack = formatOf(dtype).kind == NumberKind::Signed ? 1 : 0;
        return std::isnan(found) || found <= lowest + slack || found >= highest;
    }

    DType dtype;
    Spacing spacing;
    double lowest;
    double highest;
    Rescale rescale;
    Noise noise;
    bool truncates = false;
};

/// What a mapping pairs with one element of the sample.
struct ValuePair {
    double reference = 0;
    double found = 0;  ///< NaN past the end of the suspect.
    bool present = true;
};

struct Fit {
    ValueModel model;
    double matched = 0;       ///< The share of the pairs, less what would match under any mapping.
    double evidenceBits = 0;  ///< How unlikely so many matches are by chance.
    double error = 0;         ///< The mean over the matches, in spreads.
    double blank = 0;         ///< What most mismatches hold, if they agree on it; else 0.
    bool mostlyBlank = false;
    bool complete = false;
    bool noisy = false;  ///< Some matches need more than rounding.
    bool overflows = false;
};

/// The scale and bias that link most pairs. Each is left out, or made a round number, where that fits as well. Empty if
/// too few pairs differ. `unscaled` gives the dtype. @pre The pairs are in random order.
[[nodiscard]] std::optional<ValueModel> fitLine(std::span<const ValuePair> pairs, const ValueModel& unscaled,
                                                const Sample& sample);

/// The simplest model for the pairs, undisturbed by a share of them that fits nothing.
[[nodiscard]] Fit fitValues(std::span<const ValuePair> pairs, DType dtype, const Sample& sample,
                            const ExplainOptions& options);

}  // namespace layoutscope::search
