#pragma once

// The operators that treat each element by itself. Formats differ in how they spell them, and in their defaults.

#include <array>
#include <string_view>

namespace layoutscope {

struct Elementwise {
    /// `x` is from the first input. Null if the operator is no such one, or is not known.
    double (*function)(double x, double a, double b) = nullptr;
    /// `a` and `b`, unless the node has a second or a third input.
    std::array<double, 2> settings{};
    char sign = '\0';  ///< One of + - * /, if that is all that it puts between `x` and `a`.

    explicit operator bool() const { return function != nullptr; }
    [[nodiscard]] bool shifts() const { return sign == '+' || sign == '-'; }
    [[nodiscard]] bool scales() const { return sign == '*' || sign == '/'; }
    [[nodiscard]] double operator()(double x) const { return function(x, settings[0], settings[1]); }
};

/// By its name in ONNX, TFLite, OpenVINO or ncnn. The settings are ONNX's defaults.
[[nodiscard]] Elementwise elementwiseNamed(std::string_view op);
[[nodiscard]] Elementwise elementwiseNamed(std::string_view op, double a, double b = 0);
/// For a fused activation that is not known, and so must not pass for none. All its results are NaN.
[[nodiscard]] Elementwise unknownElementwise();

}  // namespace layoutscope
