#pragma once

#include <cstdint>

#include "core/analysis/element_runs.h"

namespace layoutscope {

/// The elements that suffered one kind of loss.
struct Loss {
    std::int64_t count = 0;
    std::int64_t firstPosition = -1;  ///< Row-major, in the logical shape.
};

/// What a cast destroys. Rounding is no loss: 255.3 fits a uint8, and 65510 a float16.
struct CastLosses {
    Loss overflowed;  ///< Beyond the target's range, and became infinite or NaN, or wrapped.
    Loss clamped;     ///< Beyond the target's range, and held at its end.
    Loss flushed;     ///< Was not zero, and became zero.
    Loss lostNan;     ///< Was NaN, and became a number.
    Loss newNan;      ///< Was a number, and became NaN. These count as overflowed too.

    void merge(const CastLosses& later);
};

/// Counts losses without casting. A cast keeps the order of values, so each kind of loss is a range of them, and the
/// elements are only compared with its ends. Safe to share between threads.
class LossCounter {
public:
    LossCounter(DType from, DType to, const CastOptions& cast);

    /// False if the target holds every value that the source's dtype has.
    [[nodiscard]] bool canLose() const { return m_canLose; }

    [[nodiscard]] CastLosses count(const Elements& elements) const;

private:
    template <typename T>
    [[nodiscard]] CastLosses countIn(std::span<const T> values, std::int64_t firstPosition) const;

    RunDecoder m_intended;
    /// From uint64 to int64. Only there does a range end among integers that float64 cannot tell apart.
    bool m_comparesBits;
    double m_lowest = 0;  ///< This and the next are the ends of what rounds into the target's range.
    double m_highest = 0;
    double m_largestFlushed = 0;
    bool m_keepsInfinity = false;
    bool m_keepsNan = false;
    bool m_clamps = false;
    bool m_overflowsToNan = false;
    bool m_canLose = false;
};

/// Reads every element once, or none if nothing can be lost. Throws Cancelled, or an Error if the file changed.
[[nodiscard]] CastLosses countLosses(const Conversion& conversion, const PassControl& control = {});

}  // namespace layoutscope
