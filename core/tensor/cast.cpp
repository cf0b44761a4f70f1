#include "core/tensor/cast.h"

#include <charconv>
#include <cmath>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/tensor/scalar_cast.h"

namespace layoutscope {
namespace {

/// Plain digits of up to 64 bits, which a float64 would round past 2^53.
std::optional<Exact> parseExactInteger(std::string_view text) {
    Exact value{.negative = text.starts_with('-')};
    if (value.negative || text.starts_with('+')) text.remove_prefix(1);
    const auto result = std::from_chars(text.data(), text.data() + text.size(), value.mantissa);
    if (result.ec != std::errc{} || result.ptr != text.data() + text.size()) return std::nullopt;
    return value;
}

}  // namespace

ScalarCast makeScalarCast(DType from, DType to, const CastOptions& options) {
    const bool rescales = options.rescale.has_value();
    const Rescale rescale = options.rescale.value_or(Rescale{});
    return {
        .from = formatOf(from),
        .to = formatOf(to),
        .rounding = {.saturate = options.saturate,
                     .nearestInteger = rescales,
                     .wrap = !isFloat(from) && !rescales && !options.saturate},
        .copiesBits = from == to && !rescales,
        .rescales = rescales,
        .scale = rescale.scale,
        .bias = rescale.bias,
    };
}

std::uint64_t parseFill(std::string_view text, DType dtype) {
    text = trim(text);
    if (equalsIgnoringCase(text, "lowest")) return lowestBits(dtype);
    const std::optional<double> real = parseReal(text);
    if (!real) fail("the fill '{}' is not a number, nan or lowest", text);

    const std::optional<Exact> integer = isFloat(dtype) ? std::nullopt : parseExactInteger(text);
    const Exact wanted = integer.value_or(fromDouble(*real));
    const std::uint64_t bits = encode(wanted, formatOf(dtype), {});
    const double held = valueOf(bits, dtype);
    if (std::isnan(*real)) {
        if (!std::isnan(held)) fail("the fill is NaN, but {} has no NaN", nameOf(dtype));
        return bits;
    }
    const double lowest = valueOf(lowestBits(dtype), dtype);
    const double highest = valueOf(highestBits(dtype), dtype);
    const bool rounds =
        isFloat(dtype) && (formatOf(dtype).specials == Specials::None ? *real >= lowest && *real <= highest
                                                                      : std::isfinite(held) && std::isfinite(*real));
    // Just past the ends of a 64-bit integer, the clamped value is still the same float64.
    const bool clamped =
        !isFloat(dtype) && (bits != encode(wanted, formatOf(dtype), {.wrap = true}) || (!integer && *real >= 0x1p64));
    if ((held != *real && !rounds) || clamped) {
        fail("the fill {} does not fit {}, which holds {} from {} to {}", text, nameOf(dtype),
             isFloat(dtype) ? "values" : "whole numbers", valueText(lowestBits(dtype), dtype),
             valueText(highestBits(dtype), dtype));
    }
    return bits;
}

}  // namespace layoutscope
