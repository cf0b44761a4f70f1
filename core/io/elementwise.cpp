#include "core/io/elementwise.h"

#include <algorithm>
#include <functional>
#include <map>

#include "core/base/activations.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

template <auto Function>
constexpr double ofOne(double x, double /*a*/, double /*b*/) {
    return Function(x);
}

template <auto Function>
constexpr double ofTwo(double x, double a, double /*b*/) {
    return Function(x, a);
}

/// A file may have its limits in either order.
double clip(double x, double low, double high) {
    return std::min(std::max(x, low), high);
}

double ramp(double x, double slope, double offset) {
    return clip(slope * x + offset, 0, 1);
}

double leak(double x, double slope) {
    return x < 0 ? slope * x : x;
}

double swish(double x, double steepness) {
    return x * sigmoid(steepness * x);
}

double softplus(double x) {
    return std::log1p(std::exp(x));
}

/// The names are in lower case, with no underscores.
std::map<std::string_view, Elementwise> byName() {
    const auto rows = std::to_array<std::pair<std::string_view, Elementwise>>({
        {"add", {ofTwo<std::plus{}>, {}, '+'}},
        {"sub subtract", {ofTwo<std::minus{}>, {}, '-'}},
        {"rsub", {ofTwo<[](double x, double a) { return a - x; }>}},
        {"mul multiply", {ofTwo<std::multiplies{}>, {}, '*'}},
        {"div divide", {ofTwo<std::divides{}>, {}, '/'}},
        {"rdiv", {ofTwo<[](double x, double a) { return a / x; }>}},
        {"pow power", {ofTwo<[](double x, double a) { return std::pow(x, a); }>}},
        {"max maximum", {ofTwo<[](double x, double a) { return std::max(x, a); }>}},
        {"min minimum", {ofTwo<[](double x, double a) { return std::min(x, a); }>}},
        {"greater", {ofTwo<std::greater{}>}},
        {"less", {ofTwo<std::less{}>}},
        {"select selectv2", {[](double x, double a, double b) { return x != 0 ? a : b; }}},
        {"neg negative", {ofOne<std::negate{}>}},
        {"abs absval", {ofOne<[](double x) { return std::abs(x); }>}},
        {"square", {ofOne<[](double x) { return x * x; }>}},
        {"sqrt", {ofOne<[](double x) { return std::sqrt(x); }>}},
        {"reciprocal", {ofOne<[](double x) { return 1 / x; }>}},
        // A softmax is that, but for a factor.
        {"exp softmax", {ofOne<[](double x) { return std::exp(x); }>}},
        {"log", {ofOne<[](double x) { return std::log(x); }>}},
        {"erf", {ofOne<[](double x) { return std::erf(x); }>}},
        {"tanh", {ofOne<[](double x) { return std::tanh(x); }>}},
        {"sigmoid logistic", {ofOne<sigmoid>}},
        {"softplus", {ofOne<softplus>}},
        {"mish", {ofOne<[](double x) { return x * std::tanh(softplus(x)); }>}},
        {"gelu", {ofOne<gelu>}},
        {"swish", {ofTwo<swish>, {1}}},
        {"quickgelu", {ofTwo<swish>, {1.702}}},
        {"elu", {ofTwo<[](double x, double a) { return x < 0 ? a * std::expm1(x) : x; }>, {1}}},
        {"selu",
         {[](double x, double a, double b) { return b * (x < 0 ? a * std::expm1(x) : x); }, {1.6732632, 1.050701}}},
        {"leakyrelu prelu", {ofTwo<leak>, {0.01}}},
        {"relu", {clip, {0, HUGE_VAL}}},
        {"relu6", {clip, {0, 6}}},
        {"relu0to1", {clip, {0, 1}}},
        {"relun1to1", {clip, {-1, 1}}},
        {"clip clamp", {clip, {-HUGE_VAL, HUGE_VAL}}},
        {"hardsigmoid", {ramp, {0.2, 0.5}}},
        {"hsigmoid", {ramp, {1.0 / 6, 0.5}}},
        {"hardswish hswish", {[](double x, double a, double b) { return x * ramp(x, a, b); }, {1.0 / 6, 0.5}}},
    });
    std::map<std::string_view, Elementwise> table;
    for (const auto& [names, row] : rows) {
        for (const std::string_view name : split(names, ' ')) table.emplace(name, row);
    }
    return table;
}

}  // namespace

Elementwise elementwiseNamed(std::string_view op) {
    static const std::map<std::string_view, Elementwise> kTable = byName();
    constexpr std::size_t kLongerThanAny = 32;
    std::string name = toLower(op.substr(0, kLongerThanAny));
    std::erase(name, '_');
    const auto found = kTable.find(name);
    return found == kTable.end() ? Elementwise{} : found->second;
}

Elementwise elementwiseNamed(std::string_view op, double a, double b) {
    Elementwise result = elementwiseNamed(op);
    result.settings = {a, b};
    return result;
}

Elementwise unknownElementwise() {
    return elementwiseNamed("add", NAN);
}

}  // namespace layoutscope
