#pragma once

#include <cmath>
#include <numbers>

namespace layoutscope {

[[nodiscard]] inline double sigmoid(double x) {
    return 1 / (1 + std::exp(-x));
}

[[nodiscard]] inline double gelu(double x) {
    return x * std::erfc(-x / std::numbers::sqrt2) / 2;
}

}  // namespace layoutscope
