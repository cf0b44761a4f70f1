#include "core/tensor/dtype.h"

#include <fmt/core.h>

#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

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
