#pragma once

// MXFP4, MXFP8 and NVFP4: narrow floats, low nibble first, in short groups that share an 8-bit float scale. Several
// libraries store them alike under different names.

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/schemes/layer.h"

namespace layoutscope::schemes {

struct Microscaling {
    std::string_view name;
    DType codes;
    DType scales;
    std::int64_t groupSize;

    /// `words` has the weight's shape, but for its last axis.
    [[nodiscard]] Quantisation describe(const Layer& layer, const StoredArray& words, std::string_view scalesSuffix,
                                        std::optional<std::int64_t> configuredSize) const {
        if (configuredSize.value_or(groupSize) != groupSize)
            fail("the config has groups of {}, but those of {} are {}", *configuredSize, name, groupSize);
        Shape shape = words.shape;
        shape.back() = checkedMultiply(shape.back(), bitsOf(words.dtype)) / bitsOf(codes);
        Quantisation weight{.name = std::string(name), .shape = shape, .block = groupsOf(shape, groupSize)};
        weight.codes = {.words = words, .bits = bitsOf(codes), .dtype = codes};
        weight.scales = layer.narrowFloats(scalesSuffix, scales, weight.blockCounts(), name);
        return weight;
    }
};

inline constexpr Microscaling kMxFp4{"MXFP4", DType::Float4E2M1Fn, DType::Float8E8M0Fnu, 32};
inline constexpr Microscaling kMxFp8{"MXFP8", DType::Float8E4M3Fn, DType::Float8E8M0Fnu, 32};
inline constexpr Microscaling kNvFp4{"NVFP4", DType::Float4E2M1Fn, DType::Float8E4M3Fn, 16};

}  // namespace layoutscope::schemes
