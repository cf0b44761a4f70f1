#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/element_stream.h"
#include "core/analysis/measure/measurement.h"

namespace layoutscope {

struct CompareOptions {
    std::optional<double> relative;  ///< Each defaults to what computed values of these dtypes need.
    std::optional<double> absolute;
    std::uint64_t fillBits = 0;  ///< What the other's padding must hold; see parseFill().
    std::size_t worstCount = 10;
};

struct Comparison : Measurement {
    std::string where;  ///< Where the mismatches cluster, in words.
};

/// Compares every element in logical order, streaming. Throws an Error unless the shapes agree apart from axes of
/// size 1, and Cancelled when asked to stop.
[[nodiscard]] Comparison compareTensors(const Tensor& reference, const Tensor& other,
                                        const CompareOptions& options = {}, const PassControl& control = {});

}  // namespace layoutscope
