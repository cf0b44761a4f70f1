#pragma once

#include <cstdint>

#include "core/base/error.h"

namespace layoutscope {

/// @pre divisor > 0.
constexpr std::int64_t floorDiv(std::int64_t value, std::int64_t divisor) {
    return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// @pre divisor > 0.
constexpr std::int64_t ceilDiv(std::int64_t value, std::int64_t divisor) {
    return value / divisor + (value % divisor > 0 ? 1 : 0);
}

constexpr std::int64_t roundUp(std::int64_t value, std::int64_t multiple) {
    return ceilDiv(value, multiple) * multiple;
}

/// No size may pass this, so that a size in bits, or a sum of a few, still fits 64 bits.
inline constexpr std::int64_t kMaxSize = std::int64_t{1} << 56;

/// Throws if the magnitude of the result passes kMaxSize.
inline std::int64_t checkedMultiply(std::int64_t a, std::int64_t b) {
    std::int64_t product = 0;
    if (__builtin_mul_overflow(a, b, &product) || product > kMaxSize || product < -kMaxSize) {
        throw Error("a size is beyond the limit of 2^56");
    }
    return product;
}

/// Throws if the magnitude of an operand or of the result passes kMaxSize.
inline std::int64_t checkedAdd(std::int64_t a, std::int64_t b) {
    return checkedMultiply(checkedMultiply(a, 1) + checkedMultiply(b, 1), 1);
}

}  // namespace layoutscope
