#include "core/io/formats/ncnn_elements.h"

#include <cmath>

#include "core/base/text.h"

namespace layoutscope {
namespace {

/// Older files put an array under this number less its id, and its length first.
constexpr std::int64_t kCountedArrays = -23300;

double realOf(const NcnnLayer& layer, std::int64_t id, double whenAbsent) {
    return layer.settings.contains(id) ? parseReal(layer.settings.at(id)).value_or(NAN) : whenAbsent;
}

/// The first two numbers of an array.
std::array<double, 2> arrayOf(const NcnnLayer& layer, std::int64_t id, double whenAbsent) {
    const bool isCounted = layer.settings.contains(kCountedArrays - id);
    if (!isCounted && !layer.settings.contains(id)) return {whenAbsent, whenAbsent};
    std::vector<std::string_view> items = split(layer.settings.at(isCounted ? kCountedArrays - id : id), ',');
    items.resize(3);
    const std::size_t first = isCounted ? 1 : 0;
    return {parseReal(items[first]).value_or(NAN), parseReal(items[first + 1]).value_or(NAN)};
}

/// `names` has spaces between them, and starts at the code 0.
Elementwise coded(std::string_view names, std::int64_t code) {
    const std::vector<std::string_view> all = split(names, ' ');
    return code >= 0 && code < std::ssize(all) ? elementwiseNamed(all[code]) : Elementwise{};
}

Elementwise elementwiseOf(const NcnnLayer& layer) {
    const std::string_view type = layer.type;
    if (type == "ReLU") return elementwiseNamed("leakyrelu", realOf(layer, 0, 0));
    if (type == "ELU") return elementwiseNamed(type, realOf(layer, 0, 0.1));
    if (type == "Clip") return elementwiseNamed(type, realOf(layer, 0, -HUGE_VAL), realOf(layer, 1, HUGE_VAL));
    if (type == "HardSigmoid" || type == "HardSwish")
        return elementwiseNamed(type, realOf(layer, 0, 0.2), realOf(layer, 1, 0.5));
    if (type == "UnaryOp")
        return coded("abs neg floor ceil square sqrt rsqrt exp log sin cos tan asin acos atan reciprocal tanh",
                     layer.setting(0));
    if (type == "Eltwise")
        return arrayOf(layer, 1, 1) == std::array{1.0, 1.0} ? coded("mul add max", layer.setting(0)) : Elementwise{};
    // These scale and shift their input first.
    if (type == "Power" || type == "Exp" || type == "Log") return {};
    if (type != "BinaryOp") return elementwiseNamed(type);
    Elementwise binary = coded("add sub mul div max min pow rsub rdiv", layer.setting(0));
    binary.settings = {realOf(layer, 2, 0)};
    return binary;
}

}  // namespace

void describeNcnnElements(const NcnnLayer& layer, GraphNode& node) {
    node.elementwise = elementwiseOf(layer);
    if (layer.type == "Padding" && layer.setting(4) > 0)
        node.settings[layer.setting(4) == 1 ? "mode=edge" : "mode=reflect"];
    if (layer.type.starts_with("Convolution")) {
        const double across = realOf(layer, 2, 1);
        node.settings["dilations"] = {across, realOf(layer, 12, across)};
    }
    const bool mayFuse = layer.type.starts_with("Convolution") || layer.type.starts_with("Deconvolution") ||
                         layer.type == "DeformableConv2D" || layer.type == "InnerProduct";
    const std::int64_t code = mayFuse ? layer.setting(9) : 0;
    if (code == 0) return;
    node.activation = coded("none relu leakyrelu clip sigmoid mish hardswish", code);
    if (code > 1) node.activation.settings = arrayOf(layer, 10, NAN);
    if (!node.activation) node.activation = unknownElementwise();
}

}  // namespace layoutscope
