#pragma once

#include <tuple>
#include <vector>

#include "core/analysis/measure/measurement.h"
#include "core/analysis/measure/slice_errors.h"
#include "core/values/spacing.h"

namespace layoutscope {

/// The most values in a Run.
inline constexpr std::int64_t kRunElems = 1024;

template <typename T>
struct Sums {
    T reference = 0;  ///< These four are of squares.
    T other = 0;
    T error = 0;
    T step = 0;
    T product = 0;
    std::int64_t count = 0;

    template <typename U>
    void add(const Sums<U>& more) {
        *this = {reference + more.reference, other + more.other,     error + more.error,
                 step + more.step,           product + more.product, count + more.count};
    }
};

struct RankedError {
    bool mismatched = false;
    double error = 0;
    std::int64_t position = 0;
    Difference difference;

    [[nodiscard]] bool isWorseThan(const RankedError& b) const {
        return std::tuple(mismatched, error, -position) > std::tuple(b.mismatched, b.error, -b.position);
    }
};

/// Neighbouring values of both tensors.
template <typename T>
struct Run {
    const T* xs = nullptr;  ///< The reference, rescaled.
    const T* ys = nullptr;
    const float* steps = nullptr;    ///< The quantiser's, or zeros.
    const float* present = nullptr;  ///< Zero past the end of the other. Null if it is whole.
    std::int64_t count = 0;
    std::int64_t position = 0;  ///< Of the first.
};

/// What is the same for every run of a pass.
struct RunRules {
    Tolerance tolerance;
    Spacing spacing;  ///< That the ULP error follows.
    DType otherDType;
    double otherLowest = 0;  ///< The lowest value that it holds.
    double usualSteps = 1;
    double blank = 0;
    std::size_t worstCount = 0;
};

/// In which errors are worked out without rounding that matters.
template <typename T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

/// By how much an element's error passes the tolerance and so many of its steps.
template <typename Wide>
[[nodiscard]] inline Wide excessOf(Wide x, Wide y, Wide stepError, double absolute, double relative) {
    return std::abs(y - x) - (absolute + relative * std::abs(x) + stepError);
}

/// What some runs add to a measurement. They must come by rising position.
struct Tally {
    /// The quick way, in the values' own precision. False, with nothing added, if the run has something to note: a
    /// first value that is not finite, an error that is among the largest so far, or a mismatch that takes care to
    /// judge.
    template <typename T>
    bool addIfUneventful(const Run<T>& run, const RunRules& rules);
    /// `stepCounts` says for each value how many of its steps its error may take.
    template <typename T>
    void add(const Run<T>& run, const double* stepCounts, const RunRules& rules);
    /// Keeps the element if it is among the `capacity` worst.
    void offer(const RankedError& element, std::size_t capacity);

    Measurement figures;
    Sums<long double> sums;  ///< Where the square of any finite float64 fits.
    std::vector<RankedError> worst;
    std::vector<Marks> mismatches;
    SliceErrors slices;
    double leastListed = 0;           ///< An agreeing element with no larger error is not among the worst.
    double leastListedMismatch = -1;  ///< The same for a mismatch.
};

}  // namespace layoutscope
