#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/element_stream.h"
#include "core/analysis/measure/tolerance.h"

namespace layoutscope {

struct CompareOptions {
    std::optional<double> relative;  ///< Each defaults to defaultTolerance() of the narrower dtype.
    std::optional<double> absolute;
    std::uint64_t fillBits = 0;  ///< What the other's padding must hold; see parseFill().
    std::size_t worstCount = 10;
};

struct Difference {
    Index index;
    double reference = 0;
    double other = 0;
    double error = 0;  ///< The other less the reference, also where a double rounds two integers alike.
};

struct SpecialCounts {
    std::int64_t nan = 0;
    std::int64_t infinite = 0;
};

struct PaddingCheck {
    std::int64_t slotCount = 0;  ///< The copies in a border included.
    std::int64_t dirty = 0;
    std::int64_t firstDirtySlot = -1;
};

/// The error figures leave out elements that are not finite on either side.
struct Comparison {
    Tolerance tolerance;
    DType narrower = DType::Float32;  ///< The dtype that the default tolerance and the ULP error follow.
    std::int64_t elements = 0;
    std::int64_t mismatched = 0;
    double maxAbsError = 0;
    double maxRelError = 0;  ///< Where the reference is not zero.
    double maxUlpError = 0;
    double rmse = 0;
    double cosine = 1;  ///< 1 if both are all zero, and 0 if only one is.
    SpecialCounts referenceSpecials;
    SpecialCounts otherSpecials;
    std::vector<Difference> worst;  ///< Mismatches first, then by falling error. Equal elements are never listed.
    std::string where;              ///< Where the mismatches cluster; see Clusters::text().
    PaddingCheck padding;           ///< Of the other tensor.

    [[nodiscard]] bool equal() const { return mismatched == 0 && padding.dirty == 0; }
};

[[nodiscard]] bool equalButForUnitAxes(Shape a, Shape b);

/// Compares every element in logical order, streaming. Throws an Error unless the shapes agree apart from axes of
/// size 1, and Cancelled when asked to stop.
[[nodiscard]] Comparison compareTensors(const Tensor& reference, const Tensor& other,
                                        const CompareOptions& options = {}, const PassControl& control = {});

/// Counts the padding slots whose value is not that of `fillBits`, and the slots of a reflected or replicated border
/// that differ from their element. Any NaN equals any other, and −0 equals 0.
[[nodiscard]] PaddingCheck checkPadding(const Tensor& tensor, std::uint64_t fillBits, const PassControl& control = {});

}  // namespace layoutscope
