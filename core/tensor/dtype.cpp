#include "core/tensor/dtype.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

constexpr bool followsTheEnum(const DTypeInfo& row) {
    return static_cast<std::ptrdiff_t>(row.dtype) == &row - kDTypes.data();
}

constexpr bool hasAStorableWidth(const DTypeInfo& row) {
    return std::has_single_bit(row.format.bits) && row.format.bits >= 4 && row.format.bits <= 64;
}

static_assert(std::ranges::all_of(kDTypes, followsTheEnum), "kDTypes needs a row for each DType, in the same order");
static_assert(std::ranges::all_of(kDTypes, hasAStorableWidth), "elements are loaded as 4, 8, 16, 32 or 64 bits");

std::uint64_t clampedInfinity(DType dtype, bool negative) {
    return encode({.category = Exact::Category::Infinite, .negative = negative}, formatOf(dtype), {.saturate = true});
}

}  // namespace

double valueOf(std::uint64_t bits, DType dtype) {
    return toDouble(decode(bits, formatOf(dtype)));
}

std::string valueText(std::uint64_t bits, DType dtype) {
    const Exact value = decode(bits, formatOf(dtype));
    if (dtype == DType::Bool) return value.mantissa != 0 ? "true" : "false";
    if (!isFloat(dtype)) return fmt::format("{}{}", value.negative ? "-" : "", value.mantissa);
    if (dtype == DType::Float64) return fmt::format("{}", toDouble(value));
    return fmt::format("{}", static_cast<float>(toDouble(value)));
}

std::uint64_t lowestBits(DType dtype) {
    return dtype == DType::Bool ? 0 : clampedInfinity(dtype, true);
}

std::uint64_t highestBits(DType dtype) {
    return clampedInfinity(dtype, false);
}

}  // namespace layoutscope
