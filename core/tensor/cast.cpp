#include "core/tensor/cast.h"

#include <cmath>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {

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

    // Integers past 2^53 would not survive the float64.
    const std::optional<std::int64_t> integer = isFloat(dtype) ? std::nullopt : parseInteger(text);
    const Exact wanted = integer ? decode(*integer, formatOf(DType::Int64)) : fromDouble(*real);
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
    if (held != *real && !rounds) {
        fail("the fill {} does not fit {}, which holds {} from {} to {}", text, nameOf(dtype),
             isFloat(dtype) ? "values" : "whole numbers", valueText(lowestBits(dtype), dtype),
             valueText(highestBits(dtype), dtype));
    }
    return bits;
}

}  // namespace layoutscope
