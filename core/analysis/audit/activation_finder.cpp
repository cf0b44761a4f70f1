#include "core/analysis/audit/activation_finder.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// No activation is spelled with more operators, or lies further from its layer. It keeps the search linear in any
/// file.
constexpr std::size_t kMostSteps = 24;

using Samples = Activation::Samples;
using Step = Wiring::Operator;

bool cutsInParts(const Step& step) {
    const std::string op = toLower(step.op);
    return op.find("split") != std::string::npos || op.ends_with("slice") || op == "crop";
}

/// A rising function may lie on either side of it.
bool takesLargest(const Step& step) {
    return step.op == "MaxPool" || step.op == "MAX_POOL_2D";
}

/// No activation can be moved past it. Norms do not count, since a layer's activation may follow its norm.
bool averages(const Step& step) {
    const std::string op = toLower(step.op);
    return op.ends_with("mean") || op.find("average") != std::string::npos || op == "avgpool";
}

}  // namespace

/// Follows the result of one layer.
class ActivationFinder::Tracer {
public:
    Tracer(const ActivationFinder& finder, const Wiring& wiring, std::int64_t layer)
        : m_side(finder.m_side),
          m_constants(finder.m_constants),
          m_wiring(wiring),
          m_links(m_constants.linksOf(wiring)),
          m_layer(wiring.operators[layer]) {
        m_isQuantised = m_layer.op.starts_with("QL") || m_layer.op == "QGemm" ||
                        std::ranges::any_of(m_layer.constants, [&](const Wiring::Read& read) {
                            const TensorEntry* entry = m_constants.at(wiring, read);
                            return read.role == ConstantRole::Bias && entry != nullptr && entry->quantised;
                        });
        noteRangeOf(m_layer);
    }

    [[nodiscard]] std::optional<Activation> result() {
        if (m_layer.node.outputs.size() != 1) return std::nullopt;
        const std::vector<Start> starts = startsFrom({m_layer.node.outputs[0], m_layer.node.activation});
        const std::vector<const Step*> readers = readersOf(starts.back().value);
        const bool isCut = !readers.empty() && !starts.back().fused &&
                           std::ranges::all_of(readers, [](const Step* step) { return cutsInParts(*step); });
        return isCut ? activationOfHalves(readers) : activationFrom(starts);
    }

    /// Call result() first.
    [[nodiscard]] Entries nextWeights() const {
        const auto letsFactorPass = [](const Step* step) {
            const std::string op = toLower(step->op);
            return step->node.passing != Passing::Consumed || op == "pad" || op.ends_with("pool") ||
                   op.ends_with("mean");
        };
        Entries weights;
        for (const Step* step : m_takers) {
            for (std::size_t steps = 0; steps < kMostSteps && letsFactorPass(step) && !step->node.outputs.empty();
                 ++steps) {
                const std::vector<const Step*> readers = readersOf(step->node.outputs[0]);
                if (readers.size() == 1) step = readers[0];
            }
            for (const GraphInput& input : step->node.inputs) {
                if (input.meaning.axes.find('o') != std::string_view::npos) weights.push_back(constantAt(input.value));
            }
        }
        std::erase(weights, nullptr);
        return weights;
    }

    struct Twin {
        const GraphNode* node = nullptr;
        const TensorEntry* bias = nullptr;
        double shift = 0;  ///< What its bias adds to the layer's.
    };

    /// TFLite merges a shift and a clamp into a copy of the layer, if its result is also needed as it was.
    [[nodiscard]] std::optional<Twin> twinOfLayer() const {
        constexpr double kRounding = 0x1p-7;
        const auto biasOf = [&](const Step& step) {
            const TensorEntry* bias = step.node.inputs.size() == 3 ? constantAt(step.node.input(2)) : nullptr;
            return bias != nullptr ? tryToOpen({bias}) : std::nullopt;
        };
        for (const Step* step : readersOf(m_layer.node.input(0))) {
            if (step == &m_layer || step->op != m_layer.op || step->node.outputs.size() != 1 ||
                !step->node.activation || step->node.input(1) != m_layer.node.input(1))
                continue;
            const std::optional<Values> own = biasOf(m_layer);
            const std::optional<Values> shifted = biasOf(*step);
            if (!own || !shifted || own->count() != shifted->count()) continue;
            const double shift = shifted->at(0) - own->at(0);
            const auto agrees = [&](std::int64_t i) {
                return std::abs(shifted->at(i) - own->at(i) - shift) <= kRounding;
            };
            if (std::ranges::all_of(std::views::iota(std::int64_t{0}, own->count()), agrees))
                return Twin{&step->node, constantAt(step->node.input(2)), shift};
        }
        return std::nullopt;
    }

private:
    /// A value at which an activation may begin.
    struct Start {
        std::int64_t value = kNoValue;
        Elementwise fused;  ///< What its operator has already done to it.
    };

    [[nodiscard]] std::vector<const Step*> readersOf(std::int64_t value) const {
        std::vector<const Step*> readers;
        if (!m_links.readers.contains(value)) return readers;
        for (const std::int64_t order : m_links.readers.at(value)) readers.push_back(&m_wiring.operators[order]);
        return readers;
    }

    /// Null if it is computed.
    [[nodiscard]] const TensorEntry* constantAt(std::int64_t value) const {
        return m_constants.at(m_wiring, {m_links.originOf(value)});
    }

    /// NaN if it is fixed but in doubt: the graph works it out, or a quantiser may have moved it into its range.
    [[nodiscard]] std::optional<double> numberAt(std::int64_t value) const {
        const TensorEntry* entry = constantAt(value);
        if (entry == nullptr) {
            const auto writer = m_links.writers.find(m_links.originOf(value));
            const bool isFixed =
                writer != m_links.writers.end() && m_wiring.operators[writer->second].turn != writer->second;
            return isFixed ? std::optional<double>(NAN) : std::nullopt;
        }
        if (Piece{entry}.count() != 1) return std::nullopt;
        // Its operator stays as it was, even if the number has been merged with others or turned into its reciprocal.
        const std::shared_ptr<const Computation> computation = m_side.computationOf(entry->name);
        if (computation && computation->has(Computation::Kind::Chained)) entry = &computation->original;
        const std::optional<Values> values = entry->quantised ? std::nullopt : tryToOpen({entry});
        return values ? values->at(0) : NAN;
    }

    /// Whether the codes that an operator makes reach below zero. Empty if it makes none, or there is no telling.
    [[nodiscard]] std::optional<bool> keepsNegatives(const Step& step) const {
        const GraphNode& node = step.node;
        const bool hasLimits = step.op == "FakeQuantize";
        // ONNX gives the zero point of the result last.
        std::int64_t value = hasLimits ? node.input(1) : kNoValue;
        for (const GraphInput& input : node.inputs) {
            if (input.meaning.role == ConstantRole::ZeroPoint) value = input.value;
        }
        const bool quantises = hasLimits || step.op.starts_with("Q");
        const TensorEntry* entry = quantises && value != kNoValue ? constantAt(value) : nullptr;
        if (entry == nullptr) return node.keepsNegatives;
        if (hasLimits) return !isAll({entry}, 0);
        if (entry->dtype != DType::Int8 && entry->dtype != DType::UInt8) return std::nullopt;
        return !isAll({entry}, entry->dtype == DType::Int8 ? INT8_MIN : 0);
    }

    void noteRangeOf(const Step& step) {
        if (const std::optional<bool> keeps = keepsNegatives(step))
            m_keepsNegatives = *keeps && m_keepsNegatives.value_or(true);
    }

    /// Quantisers leave out a clamp that the range of the codes implies.
    [[nodiscard]] Activation::HiddenClamp hiddenClamp() const {
        using enum Activation::HiddenClamp;
        return !m_isQuantised ? None : m_keepsNegatives.value_or(false) ? BelowZero : Any;
    }

    /// kNoValue unless it takes this value and one other.
    [[nodiscard]] static std::int64_t besides(const GraphNode& node, std::int64_t value) {
        const std::int64_t other = node.input(node.input(0) == value ? 1 : 0);
        return node.inputs.size() == 2 && other != value ? other : kNoValue;
    }

    /// Passes what only scales and shifts the value. The starts are where it has changed by single numbers at most.
    [[nodiscard]] std::vector<Start> startsFrom(const Start& first) {
        std::vector<Start> starts{first};
        bool hasJoined = false;
        bool lacksScale = m_layer.op.ends_with("Integer") && first.value == m_layer.node.outputs[0];
        for (std::size_t steps = 0; steps < kMostSteps && !starts.back().fused; ++steps) {
            const std::int64_t value = starts.back().value;
            const std::vector<const Step*> readers = readersOf(value);
            if (readers.size() != 1 || readers[0]->node.outputs.size() != 1) break;
            const GraphNode& node = readers[0]->node;
            const bool isArithmetic = node.elementwise.sign != '\0';
            const std::int64_t other = besides(node, value);
            const bool isFirst = node.input(0) == value;
            const bool keepsStarts = (isFirst && (node.passing != Passing::Consumed || takesLargest(*readers[0]))) ||
                                     (isArithmetic && (node.inputs.size() == 1 || numberAt(other)));
            // The first product after a layer of integers is its scale.
            const bool byChannel = (isFirst && node.epsilon) ||
                                   (node.elementwise.scales() && std::exchange(lacksScale, false)) ||
                                   (isArithmetic && constantAt(other) != nullptr);
            const bool joins = !keepsStarts && !byChannel && node.elementwise.shifts() && other != kNoValue;
            // A BatchNorm after a sum is no part of the layer, and may become a layer of its own.
            if (!keepsStarts && !joins && (!byChannel || hasJoined)) break;
            hasJoined = hasJoined || joins;
            if (!keepsStarts) starts.clear();
            m_isQuantised = m_isQuantised || toLower(readers[0]->op).find("quant") != std::string::npos;
            noteRangeOf(*readers[0]);
            starts.push_back({node.outputs[0], node.activation});
        }
        return starts;
    }

    [[nodiscard]] std::optional<Activation> activationFrom(const std::vector<Start>& starts) {
        std::optional<Activation> activation = evaluatedFrom(starts.back(), &m_takers);
        if (!activation) return std::nullopt;
        if (activation->isLinear()) {
            activation->hiddenClamp = hiddenClamp();
            return surelyHasNone(starts.back().value) ? activation : std::nullopt;
        }
        for (const Start& start : starts | std::views::reverse | std::views::drop(1)) {
            if (const std::optional<Activation> variant = evaluatedFrom(start)) activation->addVariant(*variant);
        }
        const Start rectified{starts.back().value, elementwiseNamed("relu")};
        const bool mayHideRelu = hiddenClamp() == Activation::HiddenClamp::Any && !starts.back().fused;
        if (const auto variant = mayHideRelu ? evaluatedFrom(rectified) : std::nullopt)
            activation->addVariant(*variant);
        return activation;
    }

    /// A fused gate and `up` have one activation between them.
    [[nodiscard]] std::optional<Activation> activationOfHalves(const std::vector<const Step*>& cuts) {
        std::vector<std::int64_t> halves;
        for (const Step* cut : cuts) halves.insert(halves.end(), cut->node.outputs.begin(), cut->node.outputs.end());
        if (halves.size() != 2) return std::nullopt;
        const auto startsAtZero = [&](const Step* cut) {
            return cut->op == "Slice" && numberAt(cut->node.input(1)) == 0;
        };
        if (cuts.size() == 2 && startsAtZero(cuts[1])) std::swap(halves[0], halves[1]);
        const std::array starts{startsFrom({halves[0]}), startsFrom({halves[1]})};
        std::array found{activationFrom(starts[0]), activationFrom(starts[1])};
        const auto bends = [](const std::optional<Activation>& each) { return each && !each->isLinear(); };
        if (bends(found[0]) == bends(found[1])) {
            const std::vector<const Step*> readers = readersOf(starts[0].back().value);
            const bool areMultiplied = readers.size() == 1 && readers == readersOf(starts[1].back().value) &&
                                       readers[0]->node.elementwise.scales();
            return areMultiplied ? found[0] : std::nullopt;
        }
        std::optional<Activation>& activation = bends(found[0]) ? found[0] : found[1];
        if (activation && (cuts.size() == 1 || startsAtZero(cuts[0]) != startsAtZero(cuts[1])))
            activation->half = bends(found[0]) ? 0 : 1;
        return activation;
    }

    [[nodiscard]] bool surelyHasNone(std::int64_t value) const {
        const std::vector<const Step*> readers = readersOf(value);
        const auto takesItAsItIs = [&](const Step* step) {
            const GraphNode& node = step->node;
            if (step->op == "DynamicQuantizeLinear" || (averages(*step) && readers.size() == 1)) return true;
            if (besides(node, value) != kNoValue && node.elementwise)
                return constantAt(besides(node, value)) == nullptr &&
                       (node.elementwise.shifts() || (node.elementwise.scales() && readers.size() == 1));
            // TFLite's transposed convolution takes its input third.
            return node.input(step->op == "TRANSPOSE_CONV" ? 2 : 0) == value &&
                   std::ranges::any_of(node.inputs, [&](const GraphInput& input) {
                       return input.meaning.axes.find('o') != std::string_view::npos &&
                              constantAt(input.value) != nullptr;
                   });
        };
        return std::ranges::all_of(readers, takesItAsItIs);
    }

    /// Empty unless the node needs nothing but known values and single numbers.
    [[nodiscard]] std::optional<Samples> resultOf(const GraphNode& node,
                                                  const std::map<std::int64_t, Samples>& known) const {
        if (node.outputs.size() != 1) return std::nullopt;
        if (node.passing != Passing::Consumed)
            return known.contains(node.input(0)) ? std::optional(known.at(node.input(0))) : std::nullopt;
        std::array<Samples, 3> operands{};
        if (!node.elementwise || node.inputs.size() > operands.size()) return std::nullopt;
        for (std::size_t place = 0; place < operands.size(); ++place) {
            const std::int64_t value = node.input(place);
            if (known.contains(value)) {
                operands.at(place) = known.at(value);
                continue;
            }
            const std::optional<double> number =
                value == kNoValue && place > 0 ? node.elementwise.settings.at(place - 1) : numberAt(value);
            if (!number) return std::nullopt;
            operands.at(place).fill(*number);
        }
        Samples result{};
        for (std::size_t i = 0; i < result.size(); ++i) {
            result.at(i) = node.elementwise.function(operands[0].at(i), operands[1].at(i), operands[2].at(i));
            if (node.activation) result.at(i) = node.activation(result.at(i));
            if (std::isnan(operands[0].at(i)) || std::isnan(operands[1].at(i)) || std::isnan(operands[2].at(i)))
                result.at(i) = NAN;
        }
        return result;
    }

    /// Runs all that depends on the start alone. Empty unless whatever goes on from there is one function of it.
    /// Adds the operators that take it to `takers`.
    [[nodiscard]] std::optional<Activation> evaluatedFrom(const Start& start,
                                                          std::vector<const Step*>* takers = nullptr) const {
        std::map<std::int64_t, Samples> known;
        std::set<const Step*> waiting;  // By their addresses, which is their order.
        std::vector<Samples> leaving;
        const auto learn = [&](std::int64_t value, const Samples& samples) {
            known[value] = samples;
            const std::vector<const Step*> readers = readersOf(value);
            waiting.insert(readers.begin(), readers.end());
            if (readers.empty()) leaving.push_back(samples);
        };
        Samples inputs = Activation::inputs();
        if (start.fused) std::ranges::transform(inputs, inputs.begin(), start.fused);
        learn(start.value, inputs);
        if (const auto twin = start.value == m_layer.node.outputs[0] && !start.fused ? twinOfLayer() : std::nullopt) {
            const GraphNode& node = *twin->node;
            for (double& each : inputs) each = node.activation(each + twin->shift);
            learn(node.outputs[0], inputs);
        }
        for (std::size_t steps = 0; !waiting.empty(); ++steps) {
            if (steps == kMostSteps) return std::nullopt;
            const Step* step = waiting.extract(waiting.begin()).value();
            const GraphNode& node = step->node;
            if (const std::optional<Samples> result = resultOf(node, known)) {
                learn(node.outputs[0], *result);
                continue;
            }
            if (takers != nullptr) takers->push_back(step);
            for (const auto& [value, samples] : known) {
                if (std::ranges::count(node.inputs, value, &GraphInput::value) > 0) leaving.push_back(samples);
            }
        }
        std::optional<Activation> activation;
        for (const Samples& samples : leaving) {
            const std::optional<Activation> each = Activation::giving(samples);
            if (!each || (activation && !activation->isLike(*each))) return std::nullopt;
            activation = each;
        }
        return activation;
    }

    const Checkpoint& m_side;
    const GraphConstants& m_constants;
    const Wiring& m_wiring;
    const ValueLinks& m_links;
    const Step& m_layer;
    std::vector<const Step*> m_takers;
    bool m_isQuantised = false;            ///< Its result is.
    std::optional<bool> m_keepsNegatives;  ///< Through all the quantisers after it whose ranges are known.
};

ActivationFinder::ActivationFinder(const Checkpoint& side) : m_side(side), m_constants(entriesOf(*side.listing())) {}

std::optional<Activation> ActivationFinder::after(const TensorEntry& weight) const {
    const std::span<const Wiring::Use> uses = usesOf(weight.use);
    if (!weight.use || uses.empty() || Piece{&weight}.count() == 1) return std::nullopt;
    const Wiring& wiring = *weight.use->wiring;
    // The experts that a router picked are gathered from their stack, and then multiplied.
    const Step& reader = wiring.operators[weight.use->order];
    const bool isPicked = weight.shape.size() == 3 && toLower(reader.op).starts_with("gather") &&
                          reader.readers.size() == 1 &&
                          toLower(wiring.operators[reader.readers[0]].op).ends_with("matmul");
    if (!isPicked && weight.use->role != ConstantRole::Weight) return std::nullopt;
    return Tracer(*this, wiring, isPicked ? reader.readers[0] : weight.use->order).result();
}

const TensorEntry* ActivationFinder::biasOfTwin(const TensorEntry& weight) const {
    if (usesOf(weight.use).size() != 2 || weight.use->role != ConstantRole::Weight) return nullptr;
    const Tracer tracer(*this, *weight.use->wiring, weight.use->order);
    const auto twin = tracer.twinOfLayer();
    return twin ? twin->bias : nullptr;
}

std::map<const TensorEntry*, Activation> ActivationFinder::beforeLayers() const {
    std::map<const TensorEntry*, Activation> layers;
    for (const Wiring* wiring : m_constants.graphs()) {
        for (std::int64_t order = 0; order < std::ssize(wiring->operators); ++order) {
            if (std::ranges::count(wiring->operators[order].constants, ConstantRole::Weight, &Wiring::Read::role) == 0)
                continue;
            Tracer tracer(*this, *wiring, order);
            const std::optional<Activation> activation = tracer.result();
            if (!activation || activation->isLinear()) continue;
            for (const TensorEntry* weight : tracer.nextWeights()) layers.emplace(weight, *activation);
        }
    }
    return layers;
}

}  // namespace layoutscope::auditing
