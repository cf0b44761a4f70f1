#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "core/analysis/element_stream.h"

namespace layoutscope {

/// Of logical elements: padding is not counted. 64-bit integers are rounded to float64.
struct Statistics {
    std::int64_t finiteCount = 0;
    std::int64_t nanCount = 0;
    std::int64_t infiniteCount = 0;
    /// These three cover the finite elements, and are NaN if there are none.
    double min = std::numeric_limits<double>::quiet_NaN();
    double max = std::numeric_limits<double>::quiet_NaN();
    double mean = std::numeric_limits<double>::quiet_NaN();

    [[nodiscard]] static Statistics of(std::span<const double> values);
    void merge(const Statistics& other);
};

/// Reads every element, a chunk at a time. Throws Cancelled, or an Error if the file changed meanwhile.
[[nodiscard]] Statistics computeStatistics(const Tensor& tensor, const PassControl& control = {});

/// Reads about a million elements, spread over the tensor; all of them if there are no more than that.
[[nodiscard]] Statistics sampleStatistics(const Tensor& tensor);

}  // namespace layoutscope
