#pragma once

// Integers as they are stored. Two tensors of one integer type are mostly equal, which shows without widening them.

#include <algorithm>
#include <vector>

#include "core/base/wide_vectors.h"
#include "core/convert/converter.h"
#include "core/values/in_place.h"

namespace layoutscope {

/// Calls `visit` with a zero of the narrowest type that holds the dtype. @pre It is no float.
template <typename Visitor>
void visitIntegerType(DType dtype, const Visitor& visit) {
    const auto either = [&](auto zero) {
        formatOf(dtype).kind == NumberKind::Signed ? visit(zero) : visit(std::make_unsigned_t<decltype(zero)>{});
    };
    if (bitsOf(dtype) <= 8) either(std::int8_t{});
    if (bitsOf(dtype) == 16) either(std::int16_t{});
    if (bitsOf(dtype) == 32) either(std::int32_t{});
    if (bitsOf(dtype) == 64) either(std::int64_t{});
}

/// The values at these slots, where they lie or else in `room`. @pre They are a tensor's, whose dtype Integer holds.
template <typename Integer>
[[nodiscard]] const Integer* integersAt(const Values& values, SlotRange slots, std::vector<std::uint64_t>& room) {
    if (const auto* inPlace = valuesInPlace<Integer>(values)) return inPlace + slots.begin;
    static const Converter converter("cpu");
    room.resize(std::max(std::ssize(room), slots.size()));
    const std::span out(reinterpret_cast<Integer*>(room.data()), slots.size());
    converter.convert({*values.tensor(), values.order(), kDTypeOf<Integer>}, slots, std::as_writable_bytes(out));
    return out.data();
}

inline constexpr std::int64_t kEqualStep = 32;

/// `count` if all are equal; else how many at the start are, in whole steps.
template <typename Integer>
[[nodiscard]] std::int64_t equalLength(const Integer* xs, const Integer* ys, std::int64_t count) {
    if (std::equal(xs, xs + count, ys)) return count;
    std::int64_t length = 0;
    while (length + kEqualStep < count && std::equal(xs + length, xs + length + kEqualStep, ys + length))
        length += kEqualStep;
    return length;
}

/// @pre count <= 2^15.
template <typename Integer>
LAYOUTSCOPE_WIDE_VECTORS double squaresOf(const Integer* xs, std::int64_t count) {
    using Sum = std::conditional_t<sizeof(Integer) == 1, int, double>;
    Sum squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::int64_t i = 0; i < count; ++i) squares += static_cast<Sum>(xs[i]) * static_cast<Sum>(xs[i]);
    return squares;
}

template <typename Integer, typename T>
LAYOUTSCOPE_WIDE_VECTORS void widenIntegers(const Integer* integers, std::int64_t count, T* __restrict out) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(integers[i]);
}

}  // namespace layoutscope
