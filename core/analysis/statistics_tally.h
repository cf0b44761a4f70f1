#pragma once

#include <span>

#include "core/analysis/statistics.h"

namespace layoutscope {

/// Statistics in the making. It keeps the sum, so the mean is rounded only once.
class StatisticsTally {
public:
    /// Floats or doubles. @pre There are fewer than 2^24 floats.
    template <typename T>
    void add(std::span<const T> values);
    void merge(const StatisticsTally& other);

    [[nodiscard]] Statistics result() const;

private:
    Statistics m_found;     ///< But for the mean.
    long double m_sum = 0;  ///< Its range holds any sum of float64 values.
};

}  // namespace layoutscope
