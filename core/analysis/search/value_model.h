#pragma once

// How a value of the reference became one of the suspect, wherever it was put.

#include <span>

#include "core/analysis/measure/measure.h"
#include "core/analysis/search/search_input.h"
#include "core/values/spacing.h"

namespace layoutscope::search {

class ValueModel {
public:
    enum class Agreement { Matches, Overflowed, Differs };

    explicit ValueModel(DType dtype);

    [[nodiscard]] double expected(double reference) const { return reference * rescale.scale + rescale.bias; }
    /// The most that rounding moves a value, in last places, with a margin for rounding twice.
    [[nodiscard]] double roundingPlaces() const { return truncates ? 1.1 : 0.75; }
    [[nodiscard]] double roundingAt(double found) const { return m_spacing.at(found) * roundingPlaces(); }
    [[nodiscard]] double limitAt(double expected, double found) const {
        return roundingAt(found) + noise.level * noise.unitAt(expected);
    }
    [[nodiscard]] Agreement judge(double reference, double found) const {
        const double wanted = expected(reference);
        const double error = std::abs(found - wanted);
        if (std::isfinite(error) && error <= limitAt(wanted, found)) return Agreement::Matches;
        if (Tolerance{}.admits(wanted, found)) return Agreement::Matches;
        return overflowed(wanted, found, m_dtype) ? Agreement::Overflowed : Agreement::Differs;
    }
    [[nodiscard]] bool isAtLimit(double found) const {
        return std::isnan(found) || found <= m_lowest + m_slack || found >= m_highest;
    }
    [[nodiscard]] double lowest() const { return m_lowest; }
    [[nodiscard]] double highest() const { return m_highest; }
    [[nodiscard]] DType dtype() const { return m_dtype; }

    Rescale rescale;
    Noise noise;
    bool truncates = false;

private:
    DType m_dtype;
    Spacing m_spacing;
    double m_lowest;
    double m_highest;
    double m_slack;  ///< Symmetric quantisation stops one short of the lowest integer.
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

/// The simplest model for the pairs, undisturbed by a share of them that fits nothing.
[[nodiscard]] Fit fitValues(std::span<const ValuePair> pairs, DType dtype, const Sample& sample,
                            const ExplainOptions& options);

}  // namespace layoutscope::search
