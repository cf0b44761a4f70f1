#include "core/analysis/audit/constant_operators.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/operator_call.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::auditing {
namespace {

using Call = OperatorCall;
using Runner = std::function<HeldArray(const Call&)>;

Runner unary(const std::function<double(double)>& function) {
    return [=](const Call& call) { return mappedBy(call[0], function); };
}

template <typename Function>
Runner binary(Function function) {
    return [=](const Call& call) {
        if (call.inputs.size() != 2) fail("it needs two inputs");
        HeldArray result = combined(call[0], call[1], function);
        result.isWhole = result.isWhole || std::is_same_v<decltype(function(0.0, 0.0)), bool>;
        return result;
    };
}

HeldArray runCast(const Call& call) {
    const std::optional<DType> dtype = dtypeFromCode(Framework::Onnx, call.integer("to", 0));
    if (!dtype) fail("its type is unknown");
    HeldArray result = call[0];
    result.isWhole = !isFloat(*dtype);
    if (dtype == DType::Bool) return mappedBy(result, [](double value) { return value != 0 ? 1 : 0; });
    return result;
}

HeldArray runReshape(const Call& call) {
    Shape shape = call[1].integers();
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        if (shape[axis] == 0 && call.integer("allowzero", 0) == 0) shape[axis] = call[0].shape[call[0].axis(axis)];
    }
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
        *open = 1;
        *open = elementCount(call[0].shape) / std::max<std::int64_t>(elementCount(HeldArray::hollow(shape).shape), 1);
    }
    return reshaped(call[0], shape);
}

HeldArray withoutAxes(const HeldArray& array, const Integers& axes) {
    Shape shape = array.shape;
    for (const std::int64_t axis : axes) shape[array.axis(axis)] = -1;
    std::erase(shape, axes.empty() ? 1 : -1);
    return reshaped(array, shape);
}

HeldArray runUnsqueeze(const Call& call) {
    const Integers axes = call.list(1, "axes");
    const HeldArray wider(Shape(call[0].shape.size() + axes.size(), 1));
    Shape shape(wider.shape.size(), -1);
    for (const std::int64_t axis : axes) shape[wider.axis(axis)] = 1;
    for (const std::int64_t extent : call[0].shape) *std::ranges::find(shape, -1) = extent;
    return reshaped(call[0], shape);
}

HeldArray runTranspose(const Call& call) {
    Integers axes = call.list(1, "perm");
    if (axes.empty()) std::ranges::reverse(axes = firstIntegers(call[0].rank()));
    return permuted(call[0], axes);
}

HeldArray runSlice(const Call& call) {
    const Integers starts = call[1].integers();
    const Integers ends = call[2].integers();
    const Integers axes = call.has(3) ? call.list(3) : firstIntegers(std::ssize(starts));
    const Integers steps = call.has(4) ? call.list(4) : Integers(starts.size(), 1);
    if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size() ||
        std::ssize(starts) > call[0].rank() || std::ranges::count(steps, 0) > 0)
        fail("its bounds are malformed");
    HeldArray result = call[0];
    for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::size_t axis = result.axis(axes[i]);
        const std::int64_t extent = result.shape[axis];
        const std::int64_t before = steps[i] < 0 ? -1 : 0;
        const auto bound = [&](std::int64_t place) {
            return std::clamp(place < 0 ? place + extent : place, before, extent + before);
        };
        Integers places;
        for (std::int64_t at = bound(starts[i]); steps[i] > 0 ? at < bound(ends[i]) : at > bound(ends[i]);
             at += steps[i])
            places.push_back(at);
        result = gathered(result, axis, places, {std::ssize(places)});
    }
    return result;
}

HeldArray runTile(const Call& call) {
    HeldArray result = call[0];
    for (std::int64_t axis = 0; const std::int64_t times : call[1].integers()) {
        const std::int64_t extent = result.shape[result.axis(axis)];
        Integers places = firstIntegers(std::ssize(HeldArray({times, extent}).values));
        for (std::int64_t& place : places) place %= extent;
        result = gathered(result, axis++, places, {std::ssize(places)});
    }
    return result;
}

HeldArray runShape(const Call& call) {
    const HeldArray extents = vectorOf({call[0].shape.begin(), call[0].shape.end()});
    const HeldArray start = vectorOf({call.number("start", 0)});
    const HeldArray end = vectorOf({call.number("end", HUGE_VAL)});
    return runSlice({call.settings, std::array{&extents, &start, &end}});
}

HeldArray runConstantOfShape(const Call& call) {
    const auto fill = call.settings.find("value");
    if (fill != call.settings.end() && fill->second.empty()) fail("its value cannot be read");
    const bool isWhole = fill != call.settings.end() && fill->second.back() != 0;
    return broadcast(reshaped(vectorOf({call.number("value", 0)}, isWhole), {}), call[0].integers());
}

HeldArray runRange(const Call& call) {
    const double first = call.scalar(0);
    const double step = call.scalar(2);
    HeldArray result(vectorOf({std::fmax(std::ceil((call.scalar(1) - first) / step), 0)}).integers(), call[0].isWhole);
    for (double i = 0; double& value : result.values) value = first + step * i++;
    return result;
}

HeldArray runWhere(const Call& call) {
    HeldArray result = broadcast(call[2], commonShape(call[0].shape, commonShape(call[1].shape, call[2].shape)));
    if (call[0].isHollow || call[1].isHollow) return HeldArray::hollow(result.shape);
    const HeldArray conditions = broadcast(call[0], result.shape);
    const HeldArray chosen = broadcast(call[1], result.shape);
    for (std::size_t i = 0; i < result.values.size(); ++i) {
        if (conditions.values[i] != 0) result.values[i] = chosen.values[i];
    }
    return result;
}

HeldArray runTrilu(const Call& call) {
    HeldArray result = call[0];
    const std::int64_t rows = result.shape[result.axis(-2)];
    const std::int64_t columns = result.shape.back();
    const double diagonal = call.has(1) ? call.scalar(1) : 0;
    const double side = call.integer("upper", 1) != 0 ? 1 : -1;
    for (std::int64_t i = 0; i < std::ssize(result.values); ++i) {
        const std::int64_t ahead = i % columns - i / columns % rows;
        if (side * (static_cast<double>(ahead) - diagonal) < 0) result.values[i] = 0;
    }
    return result;
}

/// An array as the slices that some coordinates on its first axes pick, which each row of `coordinates` holds.
struct Slices {
    Slices(const HeldArray& array, const HeldArray& coordinates) {
        const std::int64_t depth = coordinates.shape[coordinates.axis(-1)];
        if (depth < 1 || depth > array.rank()) fail("its coordinates do not suit it");
        shape.assign(array.shape.begin() + depth - 1, array.shape.end());
        shape[0] = elementCount({array.shape.begin(), array.shape.begin() + depth});
        for (std::int64_t i = 0; const std::int64_t place : coordinates.integers()) {
            const std::int64_t extent = array.shape[i % depth];
            if (place < -extent || place >= extent) fail("a coordinate is out of range");
            if (i++ % depth == 0) picked.push_back(0);
            picked.back() = picked.back() * extent + (place + extent) % extent;
        }
    }

    Shape shape;  ///< Of the array, with those axes merged.
    Integers picked;
};

HeldArray runGatherNd(const Call& call) {
    if (call.integer("batch_dims", 0) != 0) fail("it has batches");
    const Slices slices(call[0], call[1]);
    return gathered(reshaped(call[0], slices.shape), 0, slices.picked,
                    {call[1].shape.begin(), call[1].shape.end() - 1});
}

HeldArray runScatterNd(const Call& call) {
    if (call[0].isHollow || call[1].isHollow || call[2].isHollow) return HeldArray::hollow(call[0].shape);
    const Slices slices(call[0], call[1]);
    const std::int64_t run = elementCount({slices.shape.begin() + 1, slices.shape.end()});
    if (std::ssize(call[2].values) != std::ssize(slices.picked) * run) fail("its updates do not suit its coordinates");
    HeldArray result = call[0];
    for (std::int64_t update = 0; const std::int64_t slice : slices.picked)
        std::copy_n(call[2].values.begin() + run * update++, run, result.values.begin() + slice * run);
    return result;
}

HeldArray runFlatten(const Call& call) {
    const std::int64_t axis = call.integer("axis", 1);
    const auto first = call[0].shape.begin();
    const auto middle = first + (axis == call[0].rank() ? axis : static_cast<std::int64_t>(call[0].axis(axis)));
    return reshaped(call[0], {elementCount({first, middle}), elementCount({middle, call[0].shape.end()})});
}

HeldArray runSplit(const Call& call) {
    const std::size_t axis = call[0].axis(call.integer("axis", 0));
    const auto parts = static_cast<std::int64_t>(call.outputs);
    const Integers sizes = call.has(1) ? call.list(1) : Integers(parts, (call[0].shape[axis] + parts - 1) / parts);
    if (sizes.size() != call.outputs || call.settings.contains("split")) fail("its sizes are malformed");
    const double first = std::accumulate(sizes.begin(), sizes.begin() + static_cast<std::ptrdiff_t>(call.output), 0.0);
    const std::array bounds{vectorOf({first}), vectorOf({first + static_cast<double>(sizes[call.output])}),
                            vectorOf({static_cast<double>(axis)})};
    return runSlice({call.settings, std::array{&call[0], bounds.data(), &bounds[1], &bounds[2]}});
}

HeldArray runGather(const Call& call) {
    const std::size_t axis = call[0].axis(call.integer("axis", 0));
    if (call[1].isHollow) return gathered(HeldArray::hollow(call[0].shape), axis, {}, call[1].shape);
    return gathered(call[0], axis, call[1].integers(), call[1].shape);
}

HeldArray runCumSum(const Call& call) {
    if (call.integer("exclusive", 0) != 0 || call.integer("reverse", 0) != 0) fail("it sums unusually");
    HeldArray result = call[0];
    const std::size_t axis = result.axis(vectorOf({call.scalar(1)}).integers()[0]);
    const std::int64_t stride = denseStrides(result.shape)[axis];
    for (std::int64_t i = 0; i < std::ssize(result.values); ++i) {
        if (i / stride % result.shape[axis] > 0) result.values[i] += result.values[i - stride];
    }
    return result;
}

HeldArray runMod(const Call& call) {
    return combined(call[0], call[1], [truncates = call.integer("fmod", 0) != 0](double a, double b) {
        return truncates ? std::fmod(a, b) : a - b * std::floor(a / b);
    });
}

/// Only its shape.
HeldArray runEinsum(const Call& call) {
    const std::string equation = equationIn(call.settings);
    const std::size_t arrow = equation.find("->");
    if (arrow == std::string::npos) fail("its equation names no result");
    std::map<char, std::int64_t> extents;
    for (std::size_t place = 0;
         const std::string_view letters : split(std::string_view(equation).substr(0, arrow), ',')) {
        const Shape& shape = call[place++].shape;
        if (letters.size() != shape.size()) fail("its equation does not suit its inputs");
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            extents[letters[axis]] = std::max(extents[letters[axis]], shape[axis]);
    }
    Shape shape;
    for (const char letter : equation.substr(arrow + 2)) shape.push_back(extents[letter]);
    return HeldArray::hollow(shape);
}

HeldArray runSoftmax(const Call& call) {
    const HeldArray powers = mappedBy(call[0], [](double x) { return std::exp(x); });
    return combined(powers, reduced(powers, {call.integer("axis", -1)}), std::divides{});
}

/// The axes stay, with an extent of 1.
HeldArray meanOf(const HeldArray& array, const Integers& axes) {
    const HeldArray sums = reduced(array, axes);
    const double share = static_cast<double>(elementCount(sums.shape)) / static_cast<double>(elementCount(array.shape));
    return mappedBy(sums, [=](double sum) { return sum * share; });
}

Integers axesFrom(const HeldArray& array, std::int64_t first) {
    Integers axes = firstIntegers(array.rank());
    axes.erase(axes.begin(), axes.begin() + static_cast<std::ptrdiff_t>(array.axis(first)));
    return axes;
}

HeldArray runLayerNormalization(const Call& call) {
    const Integers axes = axesFrom(call[0], call.integer("axis", -1));
    const HeldArray centred = combined(call[0], meanOf(call[0], axes), std::minus{});
    const HeldArray normed = combined(centred, meanOf(combined(centred, centred, std::multiplies{}), axes),
                                      [epsilon = call.number("epsilon", 1e-5)](double x, double variance) {
                                          return x / std::sqrt(variance + epsilon);
                                      });
    return combined(combined(normed, call[1], std::multiplies{}), call.has(2) ? call[2] : HeldArray(), std::plus{});
}

HeldArray runClip(const Call& call) {
    const double lowest = call.has(1) ? call.scalar(1) : call.number("min", -HUGE_VAL);
    const double highest = call.has(2) ? call.scalar(2) : call.number("max", HUGE_VAL);
    return mappedBy(call[0], [=](double value) { return std::min(std::max(value, lowest), highest); });
}

HeldArray runGemm(const Call& call) {
    const auto operand = [&](std::size_t place, std::string_view flag) {
        return permuted(call[place], call.integer(flag, 0) != 0 ? Integers{1, 0} : Integers{0, 1});
    };
    return combined(matrixProduct(operand(0, "transA"), operand(1, "transB")), call.has(2) ? call[2] : HeldArray(),
                    [alpha = call.number("alpha", 1), beta = call.number("beta", 1)](double product, double bias) {
                        return alpha * product + beta * bias;
                    });
}

using Reducer = std::function<HeldArray(const HeldArray&, const Integers& axes)>;

Runner reduction(const Reducer& reduce) {
    return [=](const Call& call) {
        Integers axes = call.list(1, "axes");
        if (axes.empty() && call.integer("noop_with_empty_axes", 0) != 0) return call[0];
        if (axes.empty()) axes = firstIntegers(call[0].rank());
        const HeldArray result = reduce(call[0], axes);
        return call.integer("keepdims", 1) != 0 ? result : withoutAxes(result, axes);
    };
}

Runner reduction(const std::function<double(double, double)>& function, double start) {
    return reduction(
        [=](const HeldArray& array, const Integers& axes) { return reduced(array, axes, function, start); });
}

HeldArray lengthOf(const HeldArray& array, const Integers& axes) {
    return reduced(array, axes, [](double a, double b) { return std::hypot(a, b); });
}

HeldArray runBatchNormalization(const Call& call) {
    Shape byChannel(call[0].shape.size(), 1);
    byChannel[call[0].axis(1)] = call[0].shape[1];
    // In training it takes the statistics of its input, which is how PyTorch standardises a filter.
    const bool trains = call.integer("training_mode", 0) != 0;
    Integers others = firstIntegers(call[0].rank());
    std::erase(others, 1);
    const HeldArray centred =
        combined(call[0], trains ? meanOf(call[0], others) : reshaped(call[3], byChannel), std::minus{});
    const HeldArray scale =
        combined(reshaped(call[1], byChannel),
                 trains ? meanOf(combined(centred, centred, std::multiplies{}), others) : reshaped(call[4], byChannel),
                 [epsilon = call.number("epsilon", 1e-5)](double gamma, double variance) {
                     return gamma / std::sqrt(variance + epsilon);
                 });
    return combined(combined(centred, scale, std::multiplies{}), reshaped(call[2], byChannel), std::plus{});
}

const std::map<std::string_view, Runner>& runners() {
    static const std::map<std::string_view, Runner> kRunners{
        {"Identity", unary([](double x) { return x; })},
        {"Not", unary([](double x) { return 1 - x; })},
        {"Floor", unary([](double x) { return std::floor(x); })},
        {"Ceil", unary([](double x) { return std::ceil(x); })},
        {"IsNaN", unary([](double x) { return std::isnan(x) ? 1 : 0; })},
        {"Cos", unary([](double x) { return std::cos(x); })},
        {"Sin", unary([](double x) { return std::sin(x); })},
        {"Add", binary(std::plus{})},
        {"Sub", binary(std::minus{})},
        {"Mul", binary(std::multiplies{})},
        {"Div", binary(std::divides{})},
        {"Pow", binary([](double a, double b) { return std::pow(a, b); })},
        {"Min", binary([](double a, double b) { return std::min(a, b); })},
        {"Max", binary([](double a, double b) { return std::max(a, b); })},
        {"And", binary(std::logical_and{})},
        {"Or", binary(std::logical_or{})},
        {"Equal", binary(std::equal_to{})},
        {"Less", binary(std::less{})},
        {"LessOrEqual", binary(std::less_equal{})},
        {"Greater", binary(std::greater{})},
        {"GreaterOrEqual", binary(std::greater_equal{})},
        {"ReduceSum", reduction(std::plus{}, 0)},
        {"ReduceProd", reduction(std::multiplies{}, 1)},
        {"ReduceMin", reduction([](double a, double b) { return std::min(a, b); }, HUGE_VAL)},
        {"ReduceMax", reduction([](double a, double b) { return std::max(a, b); }, -HUGE_VAL)},
        {"ReduceMean", reduction(meanOf)},
        {"ReduceL2", reduction(lengthOf)},
        {"MatMul", [](const Call& call) { return matrixProduct(call[0], call[1]); }},
        {"Squeeze", [](const Call& call) { return withoutAxes(call[0], call.list(1, "axes")); }},
        {"Expand", [](const Call& call) { return broadcast(call[0], commonShape(call[0].shape, call[1].integers())); }},
        {"GlobalAveragePool", [](const Call& call) { return meanOf(call[0], axesFrom(call[0], 2)); }},
        {"InstanceNormalization", [](const Call& call) { return HeldArray::hollow(call[0].shape); }},
        {"Concat",
         [](const Call& call) {
             if (std::ranges::count(call.inputs, nullptr) > 0) fail("an input is missing");
             return concatenated(call.inputs, call[0].axis(call.integer("axis", 0)));
         }},
        {"AveragePool", runWindows},
        {"BatchNormalization", runBatchNormalization},
        {"Cast", runCast},
        {"Clip", runClip},
        {"ConstantOfShape", runConstantOfShape},
        {"Conv", runWindows},
        {"CumSum", runCumSum},
        {"Einsum", runEinsum},
        {"Flatten", runFlatten},
        {"Gather", runGather},
        {"GatherND", runGatherNd},
        {"Gemm", runGemm},
        {"LayerNormalization", runLayerNormalization},
        {"MaxPool", runWindows},
        {"Mod", runMod},
        {"Pad", runPad},
        {"Range", runRange},
        {"Reshape", runReshape},
        {"Resize", runResize},
        {"ScatterND", runScatterNd},
        {"Shape", runShape},
        {"Slice", runSlice},
        {"Softmax", runSoftmax},
        {"Split", runSplit},
        {"Tile", runTile},
        {"Transpose", runTranspose},
        {"Trilu", runTrilu},
        {"Unsqueeze", runUnsqueeze},
        {"Where", runWhere},
    };
    return kRunners;
}

}  // namespace

std::string equationIn(const OperatorSettings& settings) {
    constexpr std::string_view kKey = "equation=";
    const auto setting = settings.lower_bound(kKey);
    std::string equation =
        setting != settings.end() && setting->first.starts_with(kKey) ? setting->first.substr(kKey.size()) : "";
    std::erase(equation, ' ');
    return equation;
}

bool canRun(const Wiring::Operator& step) {
    return !step.node.outputs.empty() &&
           (runners().contains(step.op) || (step.node.elementwise && step.node.inputs.size() == 1));
}

HeldArray resultOf(const Wiring::Operator& step, std::span<const HeldArray* const> inputs, std::size_t output) {
    if (output > 0 && step.op != "Split") fail("only its first result is known");
    const Call call{step.node.settings, inputs, output, step.node.outputs.size()};
    HeldArray result =
        runners().contains(step.op) ? runners().at(step.op)(call) : mappedBy(call[0], step.node.elementwise);
    for (double& value : result.values) value = result.isWhole ? std::trunc(value) : static_cast<float>(value);
    return result;
}

}  // namespace layoutscope::auditing
