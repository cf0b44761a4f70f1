#pragma once

#include <cstdint>
#include <vector>

#include "core/analysis/element_runs.h"

namespace layoutscope {

/// Counts in bins of equal width.
class Histogram {
public:
    /// No bins.
    Histogram() = default;
    /// At most `maxBins` bins that cover [low, high]. For `wholeNumbers` each bin holds equally many integers, so that
    /// even data looks even. @pre low <= high, both finite.
    Histogram(double low, double high, int maxBins, bool wholeNumbers);

    /// Values that are not finite, or that lie outside the bins, are left out. @pre Under 2^32 elements.
    void add(const Elements& elements, const RunDecoder& decoder);
    /// @pre `other` has the same bins.
    void merge(const Histogram& other);

    [[nodiscard]] const std::vector<std::int64_t>& counts() const { return m_counts; }
    [[nodiscard]] double binWidth() const { return m_width; }
    [[nodiscard]] double centreOf(int bin) const { return (m_low / m_width + bin + 0.5) * m_width; }

private:
    double m_low = 0;
    double m_high = 0;
    double m_width = 1;
    std::vector<std::int64_t> m_counts;
};

}  // namespace layoutscope
