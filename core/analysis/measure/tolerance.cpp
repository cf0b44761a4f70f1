#include "core/analysis/measure/tolerance.h"

namespace layoutscope {

DType narrowerOf(DType a, DType b) {
    if (isFloat(a) != isFloat(b)) return isFloat(a) ? a : b;
    if (isFloat(a)) return formatOf(a).fractionBits < formatOf(b).fractionBits ? a : b;
    return bitsOf(a) < bitsOf(b) ? a : b;
}

Tolerance defaultTolerance(DType dtype) {
    if (!isFloat(dtype)) return {};
    // Down to 16 bits these are the tolerances of torch.testing.assert_close, which people already test against.
    if (dtype == DType::Float64) return {.relative = 1e-7, .absolute = 1e-7};
    if (dtype == DType::Float32) return {.relative = 1.3e-6, .absolute = 1e-5};
    if (dtype == DType::Float16) return {.relative = 1e-3, .absolute = 1e-5};
    if (dtype == DType::BFloat16) return {.relative = 1.6e-2, .absolute = 1e-5};
    const Spacing spacing(dtype);
    return {.relative = std::ldexp(0.5, -formatOf(dtype).fractionBits), .absolute = spacing.at(0) / 2};
}

Spacing::Spacing(DType dtype) {
    if (!isFloat(dtype)) return;
    const NumberFormat format = formatOf(dtype);
    m_relative = std::ldexp(1.0, -format.fractionBits);
    m_least = std::ldexp(m_relative, 1 - format.bias);
}

}  // namespace layoutscope
