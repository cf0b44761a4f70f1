#include "core/analysis/audit/number_paths.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/constant_operators.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {
namespace {

/// A rope, a cache and repeated heads take fewer operators.
constexpr int kLongestPath = 48;
constexpr int kDeepestNumber = 4;
/// Of OpenVINO's ScaledDotProductAttention.
constexpr std::size_t kMaskInput = 3;
constexpr std::size_t kScaleInput = 4;

bool isCalled(const Wiring::Operator& step, std::string_view word) {
    return toLower(step.op).find(word) != std::string::npos;
}

bool looksUp(const Wiring::Operator& step) {
    return (isCalled(step, "gather") || isCalled(step, "lookup")) &&
           std::ranges::count(step.constants, ConstantRole::Weight, &Wiring::Read::role) > 0;
}

bool addsBias(const Wiring::Operator& step) {
    return step.node.elementwise.sign == '+' && !step.constants.empty();
}

/// Its result is next multiplied by scales that the graph works out.
bool multipliesCodes(const Wiring::Operator* step) {
    return step != nullptr && step->op == "MatMulInteger";
}

/// Whether an axis other than the last may become the last.
bool turns(const Wiring::Operator& step) {
    const std::vector<std::int64_t>& axes = step.node.permutation;
    if (!axes.empty()) return axes.back() != std::ssize(axes) - 1;
    return isCalled(step, "transpose") || isCalled(step, "permute") || isCalled(step, "einsum");
}

void addNumberOf(const Wiring::Operator& step, const Wiring& wiring, const GraphConstants& constants,
                 Entries& numbers) {
    if (const TensorEntry* number = constants.numberOf(wiring, step)) numbers.push_back(number);
}

/// Of the first input of a product.
bool sumsLastAxis(const GraphNode& product) {
    const std::string equation = equationIn(product.settings);
    const std::size_t comma = equation.find(',');
    if (comma == 0 || comma == std::string::npos) return product.inputs[0].meaning.axes == "oi";
    return equation.find(equation[comma - 1], equation.find("->")) == std::string::npos;
}

/// ONNX's own Attention, unless it is to cut its inputs into heads itself.
bool takesHeadsApart(const Wiring::Operator& step) {
    const OperatorSettings& settings = step.node.settings;
    return step.op == "Attention" && step.node.inputs.size() > 2 && !settings.contains("q_num_heads") &&
           !settings.contains("num_heads");
}

/// Of a fused attention's keys.
std::optional<std::int64_t> tokensOf(const GraphNode& attention) {
    const Shape keys = attention.inputs[1].shape.value_or(Shape{});
    return keys.size() > 1 && keys[keys.size() - 2] > 0 ? std::optional(keys[keys.size() - 2]) : std::nullopt;
}

bool masks(const Wiring::Operator& step) {
    return step.node.elementwise.sign == '+' || isCalled(step, "where") || isCalled(step, "select");
}

}  // namespace

/// Follows values back to the weights that they last went through.
class NumberPaths::Origins {
public:
    struct Origin {
        const TensorEntry* weight = nullptr;  ///< Null for a shape, a cache or a rope's table.
        std::optional<double> factor = 1;     ///< Since then, without its sign.
        /// It was multiplied by something else. That is a rope's table if two such products are then added.
        bool hasOtherFactor = false;
        std::optional<std::int64_t> headWidth;
        bool wasTurned = false;
        bool wasRotated = false;
        Entries numbers;
    };

    Origins(const NumberPaths& paths, const Wiring& wiring)
        : m_paths(paths), m_wiring(wiring), m_links(paths.m_constants.linksOf(wiring)) {}

    Origin of(std::int64_t value, int depth = 0) {
        const Wiring::Operator* writer = m_links.writerOf(value);
        if (writer == nullptr || asksForShape(*writer) || depth == kLongestPath) return {};
        // Entered first, since a damaged file may have a cycle.
        const auto [known, isNew] = m_known.try_emplace(value);
        if (isNew) known->second = madeBy(*writer, depth + 1);
        return known->second;
    }

    /// Whether a product sums over the rows of a dense layer's result, which a reshape alone has given several columns.
    bool lacksTurn(const GraphNode& product) {
        const Origin right = of(product.input(1));
        return right.weight != nullptr && right.weight->shape.size() == 2 && !right.wasTurned &&
               product.inputs[1].meaning.axes == "io" && lastExtentAskedOf(product.input(1)) > 1;
    }

private:
    Origin madeBy(const Wiring::Operator& step, int depth) {
        // A rope's frequencies and its table count as weights too.
        const std::string op = toLower(step.op);
        if (op == "sin" || op == "cos" || looksUp(step)) return {};
        for (const Wiring::Read& read : step.constants) {
            const TensorEntry* entry = m_paths.m_constants.at(m_wiring, read);
            if (read.role == ConstantRole::Weight && entry != nullptr && Piece{entry}.count() > 1) return {entry};
        }
        if (multipliesMatrices(step)) return {};
        const GraphNode& node = step.node;
        for (const GraphInput& input : node.inputs) {
            if (node.elementwise.scales() && multipliesCodes(m_links.writerOf(m_links.originOf(input.value))))
                return of(input.value, depth);
        }
        Origin joined;
        for (std::size_t place = 0; place < (node.passing == Passing::Consumed ? node.inputs.size() : 1); ++place) {
            const Origin each = scaled(of(node.input(place), depth), node, place);
            if (each.weight == nullptr) continue;
            if (joined.weight == nullptr) {
                joined = each;
                continue;
            }
            joined.wasTurned = joined.wasTurned || each.wasTurned;
            joined.wasRotated = joined.wasRotated || each.wasRotated ||
                                (node.elementwise.shifts() && joined.hasOtherFactor && each.hasOtherFactor);
            if (node.elementwise.scales() || !joined.factor || !each.factor ||
                !areSameFactor(*joined.factor, *each.factor))
                joined.factor.reset();
            joined.hasOtherFactor = node.elementwise.shifts() ? joined.hasOtherFactor != each.hasOtherFactor
                                                              : joined.hasOtherFactor || each.hasOtherFactor;
        }
        if (!joined.headWidth && node.permutation.size() >= 4 && !turns(step))
            joined.headWidth = lastExtentAskedOf(node.input(0));
        joined.wasTurned = joined.wasTurned || turns(step);
        joined.wasRotated = joined.wasRotated || isCalled(step, "rotary");
        if (node.elementwise.scales()) addNumberOf(step, m_wiring, m_paths.m_constants, joined.numbers);
        return joined;
    }

    [[nodiscard]] Origin scaled(Origin origin, const GraphNode& node, std::size_t place) const {
        if (origin.weight == nullptr || !origin.factor || !node.elementwise.scales()) return origin;
        const std::optional<double> factor = m_paths.factorOn(m_wiring, node, place);
        origin.factor = *origin.factor * std::abs(factor.value_or(1));
        origin.hasOtherFactor = origin.hasOtherFactor || !factor;
        return origin;
    }

    /// Of what a reshape made. Its shape is a constant, or is joined from several values.
    [[nodiscard]] std::optional<std::int64_t> lastExtentAskedOf(std::int64_t value) const {
        const Wiring::Operator* reshape = m_links.writerOf(value);
        if (reshape == nullptr || !isCalled(*reshape, "reshape")) return std::nullopt;
        std::int64_t shape = m_links.originOf(reshape->node.input(1));
        if (const Wiring::Operator* join = m_links.writerOf(shape); join != nullptr && isCalled(*join, "concat"))
            shape = m_links.originOf(join->node.input(join->node.inputs.size() - 1));
        const TensorEntry* entry = m_paths.m_constants.at(m_wiring, {shape});
        const std::optional<Values> extents = entry != nullptr ? tryToOpen({entry}) : std::nullopt;
        const double last = extents && extents->count() > 0 ? extents->at(extents->count() - 1) : 0;
        return last >= 1 && last <= INT32_MAX ? std::optional(static_cast<std::int64_t>(last)) : std::nullopt;
    }

    const NumberPaths& m_paths;
    const Wiring& m_wiring;
    const ValueLinks& m_links;
    std::map<std::int64_t, Origin> m_known;
};

std::optional<double> NumberPaths::numberAt(const Wiring& wiring, std::int64_t value, int depth) const {
    const ValueLinks& links = m_constants.linksOf(wiring);
    value = links.originOf(value);
    if (const TensorEntry* entry = m_constants.at(wiring, {value})) {
        // Merging numbers leaves their operators as they were.
        const std::shared_ptr<const Computation> computation = m_graph.computationOf(entry->name);
        if (computation && computation->has(Computation::Kind::Chained)) {
            if (computation->has(Computation::Kind::Evaluated)) return std::nullopt;
            entry = &computation->original;
        }
        return entry->quantised ? std::nullopt : numberIn(entry);
    }
    const Wiring::Operator* writer = links.writerOf(value);
    if (writer == nullptr || depth == kDeepestNumber) return std::nullopt;
    if (!writer->node.elementwise) {
        // A scale takes an extent through a root or a division, so the costly search waits for one of those.
        const SteadySizes* sizes = depth > 0 ? sizesIn(wiring) : nullptr;
        return sizes != nullptr ? sizes->numberAt(value) : std::nullopt;
    }
    const Elementwise& operation = writer->node.elementwise;
    std::array operands{0.0, operation.settings[0], operation.settings[1]};
    for (std::size_t place = 0; place < std::min(operands.size(), writer->node.inputs.size()); ++place) {
        const std::optional<double> number = numberAt(wiring, writer->node.input(place), depth + 1);
        if (!number) return std::nullopt;
        operands.at(place) = *number;
    }
    return operation.function(operands[0], operands[1], operands[2]);
}

const SteadySizes* NumberPaths::sizesIn(const Wiring& wiring) const {
    if (m_graph.listing()->format != "onnx") return nullptr;
    return &m_sizes.try_emplace(&wiring, wiring, m_constants.of(wiring)).first->second;
}

std::optional<std::int64_t> NumberPaths::lastExtentOf(const Wiring& wiring, const GraphInput& input) const {
    if (input.shape && input.shape->back() > 0) return input.shape->back();
    const SteadySizes* sizes = sizesIn(wiring);
    return sizes != nullptr ? sizes->lastExtentOf(input.value) : std::nullopt;
}

std::optional<double> NumberPaths::scaleOf(const Wiring& wiring, const GraphNode& attention) const {
    if (const double stated = attention.number("scale").value_or(0); stated != 0) return stated;
    if (m_graph.listing()->format != "onnx" && attention.input(kScaleInput) != kNoValue)
        return numberAt(wiring, attention.input(kScaleInput));
    const std::optional<std::int64_t> width = lastExtentOf(wiring, attention.inputs[0]);
    return width ? std::optional(1 / std::sqrt(static_cast<double>(*width))) : std::nullopt;
}

std::optional<double> NumberPaths::factorOn(const Wiring& wiring, const GraphNode& node, std::size_t place) const {
    const bool divides = node.elementwise.sign == '/';
    if (node.inputs.size() != 2 || (divides && place != 0)) return std::nullopt;
    const std::optional<double> number = numberAt(wiring, node.input(1 - place));
    return number && divides ? 1 / *number : number;
}

std::optional<Curve> NumberPaths::curveAfter(const Wiring& wiring, std::int64_t order, bool isMasked) const {
    const ValueLinks& links = m_constants.linksOf(wiring);
    Curve curve;
    const Wiring::Operator* step = &wiring.operators[order];
    for (int length = 0; length < kLongestPath && !step->node.outputs.empty() && !step->node.activation; ++length) {
        const std::int64_t value = step->node.outputs[0];
        const auto readers = links.readers.find(value);
        if (readers == links.readers.end()) return curve;
        if (readers->second.size() > 1) break;
        step = &wiring.operators[readers->second[0]];
        if (step->node.elementwise.scales()) {
            if (multipliesCodes(links.writerOf(links.originOf(value)))) continue;
            const std::optional<double> factor = factorOn(wiring, step->node, step->node.input(0) == value ? 0 : 1);
            if (!factor) break;
            curve.factor *= *factor;
            curve.cap *= *factor;
            addNumberOf(*step, wiring, m_constants, curve.numbers);
        } else if (isCalled(*step, "tanh") && curve.cap == 0) {
            curve.cap = 1;
        } else if (isMasked && masks(*step)) {
            for (const GraphInput& input : step->node.inputs) {
                if (input.value != value) curve.masks.push_back(input.value);
            }
        } else if (step->node.passing == Passing::Consumed && !addsBias(*step)) {
            curve.end = step;
            return curve;
        }
    }
    return std::nullopt;
}

std::vector<SpelledAttention> NumberPaths::attentions() const {
    std::vector<SpelledAttention> found;
    for (const Wiring* wiring : m_constants.graphs()) {
        Origins origins(*this, *wiring);
        AttentionMasks attentionMasks(m_constants, *wiring);
        for (std::int64_t order = 0; const Wiring::Operator& step : wiring->operators) {
            const bool isProduct = (multipliesMatrices(step) || step.op == "Einsum") && step.constants.empty();
            const std::optional<Curve> curve = isProduct ? curveAfter(*wiring, order, true) : std::nullopt;
            ++order;
            const bool isFused = step.op == "ScaledDotProductAttention" || takesHeadsApart(step);
            const bool givesScores = curve && curve->end != nullptr && isCalled(*curve->end, "softmax");
            if (!isFused && !givesScores) continue;
            const Origins::Origin queries = origins.of(step.node.input(0));
            const Origins::Origin keys = origins.of(step.node.input(1));
            if (queries.weight == nullptr || keys.weight == nullptr) continue;
            const std::optional<double> last = isFused ? scaleOf(*wiring, step.node) : curve->factor;
            // Attention between channels sums over the tokens instead.
            const bool sumsOverHead = !queries.wasTurned && (isFused || sumsLastAxis(step.node));
            const auto width = sumsOverHead ? lastExtentOf(*wiring, step.node.inputs[0]) : std::nullopt;
            const bool isKnown =
                last && queries.factor && keys.factor && !queries.hasOtherFactor && !keys.hasOtherFactor;
            Entries numbers = isFused ? Entries{} : curve->numbers;
            for (const Origins::Origin* side : {&queries, &keys})
                std::ranges::copy(side->numbers, std::back_inserter(numbers));
            found.push_back(
                {.weights = {queries.weight, keys.weight},
                 .scale = isKnown ? std::optional(*last * *queries.factor * *keys.factor) : std::nullopt,
                 .cap = isFused ? step.node.number("softcap").value_or(0) : curve->cap,
                 .headWidth = width ? width : queries.headWidth,
                 .mask = attentionMasks.madeOf(isFused ? std::vector{step.node.input(kMaskInput)} : curve->masks),
                 .isRotated = queries.wasRotated,
                 .tokens = isFused ? tokensOf(step.node) : lastExtentOf(*wiring, curve->end->node.inputs[0]),
                 .numbers = std::move(numbers),
                 .hasUnturnedKeys = !isFused && origins.lacksTurn(step.node)});
            found.back().mask.mayBeCausal |= step.node.number("is_causal").value_or(0) != 0;
        }
    }
    return found;
}

}  // namespace layoutscope::auditing
