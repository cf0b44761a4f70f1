#include "core/analysis/search/changes/change.h"
#include "core/base/activations.h"

namespace layoutscope {

double Function::of(double x) const {
    switch (kind) {
        case Kind::Relu:
            return std::max(x, 0.0);
        case Kind::Sigmoid:
            return sigmoid(x);
        case Kind::Tanh:
            return std::tanh(x);
        case Kind::Exp:
            return std::exp(x);
        case Kind::Gelu:
            return gelu(x);
        case Kind::Silu:
            return x * sigmoid(x);
        case Kind::HardSwish:
            return x * std::clamp(x + 3, 0.0, 6.0) / 6;
        case Kind::Abs:
            return std::abs(x);
        case Kind::Clamp:
            return std::clamp(x, first, second);
        case Kind::LeakyRelu:
            return x < 0 ? x * first : x;
        case Kind::Power:
            break;
    }
    return std::pow(x, first);
}

double Function::lowestDip() const {
    return kind == Kind::Gelu ? -0.171 : kind == Kind::Silu ? -0.28 : kind == Kind::HardSwish ? -0.376 : 0;
}

double Function::inverseOf(double y) const {
    constexpr int kHalvings = 30;
    switch (kind) {
        case Kind::Relu:
        case Kind::Abs:
            return y <= 0 ? -HUGE_VAL : y;
        case Kind::Sigmoid:
            return y <= 0 ? -HUGE_VAL : y >= 1 ? HUGE_VAL : std::log(y / (1 - y));
        case Kind::Tanh:
            return std::atanh(std::clamp(y, -1.0, 1.0));
        case Kind::Exp:
            return std::log(std::max(y, 0.0));
        case Kind::Clamp:
            return y <= first ? -HUGE_VAL : y >= second ? HUGE_VAL : y;
        case Kind::LeakyRelu:
            return y < 0 ? y / first : y;
        case Kind::Power:
            return std::pow(std::max(y, 0.0), 1 / first);
        case Kind::Gelu:
        case Kind::Silu:
        case Kind::HardSwish:
            break;
    }
    // Above zero, each of these keeps between half and all of a value.
    double below = y;
    double above = 2 * y;
    for (int i = 0; y > 0 && i < kHalvings; ++i) (of((below + above) / 2) < y ? below : above) = (below + above) / 2;
    return y <= 0 ? -HUGE_VAL : below;
}

}  // namespace layoutscope
