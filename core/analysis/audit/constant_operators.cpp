#include "core/analysis/audit/constant_operators.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/fail.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::auditing {
namespace {

using Integers = std::vector<std::int64_t>;

HeldArray arrayOf(const std::vector<double>& numbers, bool isWhole = true) {
    HeldArray array({std::ssize(numbers)}, isWhole);
    array.values.assign(numbers.begin(), numbers.end());
    return array;
}

Integers firstIntegers(std::int64_t count) {
    Integers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

/// An operator with its inputs.
struct Call {
    [[nodiscard]] bool has(std::size_t place) const { return place < inputs.size() && inputs[place] != nullptr; }
    [[nodiscard]] const HeldArray& operator[](std::size_t place) const {
        if (!has(place)) fail("an input is missing");
        return *inputs[place];
    }
    [[nodiscard]] double number(std::string_view name, double whenAbsent) const {
        const auto found = settings.find(name);
        // A writer may leave a zero out.
        return found == settings.end() ? whenAbsent : found->second.empty() ? 0 : found->second[0];
    }
    [[nodiscard]] std::int64_t integer(std::string_view name, double whenAbsent) const {
        return arrayOf({number(name, whenAbsent)}).integers()[0];
    }
    /// Later versions of ONNX take as an input what earlier ones had as an attribute.
    [[nodiscard]] Integers list(std::size_t place, std::string_view name = "") const {
        const auto found = settings.find(name);
        return has(place)                ? inputs[place]->integers()
               : found == settings.end() ? Integers{}
                                         : arrayOf(found->second).integers();
    }
    [[nodiscard]] double scalar(std::size_t place) const { return reshaped((*this)[place], {}).values[0]; }

    const OperatorSettings& settings;
    std::span<const HeldArray* const> inputs;
};

using Runner = std::function<HeldArray(const Call&)>;

HeldArray mappedBy(HeldArray array, const std::function<double(double)>& function) {
    std::ranges::transform(array.values, array.values.begin(), function);
    return array;
}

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
        *open = std::ssize(call[0].values) / std::max<std::int64_t>(std::ssize(HeldArray(shape).values), 1);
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
    const HeldArray extents = arrayOf({call[0].shape.begin(), call[0].shape.end()});
    const HeldArray start = arrayOf({call.number("start", 0)});
    const HeldArray end = arrayOf({call.number("end", HUGE_VAL)});
    return runSlice({call.settings, std::array{&extents, &start, &end}});
}

HeldArray runConstantOfShape(const Call& call) {
    const auto fill = call.settings.find("value");
    if (fill != call.settings.end() && fill->second.empty()) fail("its value cannot be read");
    const bool isWhole = fill != call.settings.end() && fill->second.back() != 0;
    return broadcast(reshaped(arrayOf({call.number("value", 0)}, isWhole), {}), call[0].integers());
}

HeldArray runRange(const Call& call) {
    const double first = call.scalar(0);
    const double step = call.scalar(2);
    HeldArray result(arrayOf({std::fmax(std::ceil((call.scalar(1) - first) / step), 0)}).integers(), call[0].isWhole);
    for (double i = 0; double& value : result.values) value = first + step * i++;
    return result;
}

HeldArray runWhere(const Call& call) {
    HeldArray result = broadcast(call[2], commonShape(call[0].shape, commonShape(call[1].shape, call[2].shape)));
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

/// Models resize their tables for any size of picture, which at the usual one changes nothing.
HeldArray runResize(const Call& call) {
    if (call[3].integers() != call[0].shape) fail("it changes the size");
    return call[0];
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

/// Sums `term` of each value, and gives `finish` that sum and the number of its terms.
Runner reduction(double (*term)(double), double (*finish)(double, double)) {
    return [=](const Call& call) {
        Integers axes = call.list(1, "axes");
        if (axes.empty() && call.integer("noop_with_empty_axes", 0) != 0) return call[0];
        if (axes.empty()) axes = firstIntegers(call[0].rank());
        const HeldArray sums = summed(mappedBy(call[0], term), axes);
        const double count = static_cast<double>(call[0].values.size()) / static_cast<double>(sums.values.size());
        HeldArray result = mappedBy(sums, [=](double sum) { return finish(sum, count); });
        return call.integer("keepdims", 1) != 0 ? result : withoutAxes(result, axes);
    };
}

HeldArray runBatchNormalization(const Call& call) {
    Shape byChannel(call[0].shape.size(), 1);
    byChannel[call[0].axis(1)] = call[0].shape[1];
    // In training it takes the statistics of its input, which is how PyTorch standardises a filter.
    const bool trains = call.integer("training_mode", 0) != 0;
    const auto meanOf = [&](const HeldArray& array) {
        Integers others = firstIntegers(array.rank());
        std::erase(others, 1);
        const double share = static_cast<double>(array.shape[1]) / static_cast<double>(array.values.size());
        return mappedBy(summed(array, others), [=](double sum) { return sum * share; });
    };
    const HeldArray centred = combined(call[0], trains ? meanOf(call[0]) : reshaped(call[3], byChannel), std::minus{});
    const HeldArray scale =
        combined(reshaped(call[1], byChannel),
                 trains ? meanOf(combined(centred, centred, std::multiplies{})) : reshaped(call[4], byChannel),
                 [epsilon = call.number("epsilon", 1e-5)](double gamma, double variance) {
                     return gamma / std::sqrt(variance + epsilon);
                 });
    return combined(combined(centred, scale, std::multiplies{}), reshaped(call[2], byChannel), std::plus{});
}

const std::map<std::string_view, Runner>& runners() {
    static const std::map<std::string_view, Runner> kRunners{
        {"Identity", unary([](double x) { return x; })},
        {"Neg", unary(elementwiseNamed("Neg"))},
        {"Not", unary([](double x) { return 1 - x; })},
        {"Abs", unary(elementwiseNamed("Abs"))},
        {"Floor", unary([](double x) { return std::floor(x); })},
        {"Reciprocal", unary(elementwiseNamed("Reciprocal"))},
        {"Sqrt", unary(elementwiseNamed("Sqrt"))},
        {"Exp", unary(elementwiseNamed("Exp"))},
        {"Log", unary(elementwiseNamed("Log"))},
        {"Cos", unary([](double x) { return std::cos(x); })},
        {"Sin", unary([](double x) { return std::sin(x); })},
        {"Tanh", unary(elementwiseNamed("Tanh"))},
        {"Sigmoid", unary(elementwiseNamed("Sigmoid"))},
        {"Relu", unary(elementwiseNamed("Relu"))},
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
        {"ReduceSum", reduction([](double x) { return x; }, [](double sum, double) { return sum; })},
        {"ReduceMean", reduction([](double x) { return x; }, [](double sum, double count) { return sum / count; })},
        {"ReduceL2", reduction([](double x) { return x * x; }, [](double sum, double) { return std::sqrt(sum); })},
        {"MatMul", [](const Call& call) { return matrixProduct(call[0], call[1]); }},
        {"Squeeze", [](const Call& call) { return withoutAxes(call[0], call.list(1, "axes")); }},
        {"Expand", [](const Call& call) { return broadcast(call[0], commonShape(call[0].shape, call[1].integers())); }},
        {"Gather",
         [](const Call& call) {
             return gathered(call[0], call[0].axis(call.integer("axis", 0)), call[1].integers(), call[1].shape);
         }},
        {"Concat",
         [](const Call& call) {
             if (std::ranges::count(call.inputs, nullptr) > 0) fail("an input is missing");
             return concatenated(call.inputs, call[0].axis(call.integer("axis", 0)));
         }},
        {"BatchNormalization", runBatchNormalization},
        {"Cast", runCast},
        {"Clip", runClip},
        {"ConstantOfShape", runConstantOfShape},
        {"Flatten", runFlatten},
        {"GatherND", runGatherNd},
        {"Gemm", runGemm},
        {"Range", runRange},
        {"Reshape", runReshape},
        {"Resize", runResize},
        {"ScatterND", runScatterNd},
        {"Shape", runShape},
        {"Slice", runSlice},
        {"Tile", runTile},
        {"Transpose", runTranspose},
        {"Trilu", runTrilu},
        {"Unsqueeze", runUnsqueeze},
        {"Where", runWhere},
    };
    return kRunners;
}

}  // namespace

bool canRun(const Wiring::Operator& step) {
    return !step.node.outputs.empty() && runners().contains(step.op);
}

HeldArray resultOf(const Wiring::Operator& step, std::span<const HeldArray* const> inputs) {
    HeldArray result = runners().at(step.op)({step.node.settings, inputs});
    for (double& value : result.values) value = result.isWhole ? std::trunc(value) : static_cast<float>(value);
    return result;
}

}  // namespace layoutscope::auditing
