#include "core/analysis/audit/activation_finder.h"

#include <algorithm>
#include <ranges>
#include <set>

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

}  // namespace

/// Follows the result of one layer.
class ActivationFinder::Tracer {
public:
    Tracer(const ActivationFinder& finder, const TensorEntry& weight, const Wiring& wiring)
        : m_constants(finder.m_constants),
          m_wiring(wiring),
          m_links(finder.m_links.at(&wiring)),
          m_isQuantised(weight.quantised != nullptr) {}

    [[nodiscard]] std::optional<Activation> after(const Step& layer) {
        if (layer.node.outputs.size() != 1) return std::nullopt;
        const std::vector<Start> starts = startsFrom({layer.node.outputs[0], layer.node.activation});
        const std::vector<const Step*> readers = readersOf(starts.back().value);
        if (readers.empty() || starts.back().fused ||
            !std::ranges::all_of(readers, [](const Step* step) { return cutsInParts(*step); }))
            return activationFrom(starts);
        // A fused gate and `up` have one activation between them.
        std::vector<Activation> found;
        for (const Step* cut : readers) {
            for (const std::int64_t part :
                 std::span(cut->node.outputs).first(std::min(cut->node.outputs.size(), kMostSteps))) {
                const std::optional<Activation> activation = activationFrom(startsFrom({part}));
                if (activation && !activation->isLinear()) found.push_back(*activation);
            }
        }
        return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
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
        for (std::size_t steps = 0; steps < kMostSteps && m_links.writers.contains(value); ++steps) {
            const GraphNode& writer = m_wiring.operators[m_links.writers.at(value)].node;
            if (writer.passing == Passing::Consumed) return nullptr;
            value = writer.input(0);
        }
        return m_constants.at(m_wiring, {value});
    }

    [[nodiscard]] std::optional<double> numberAt(std::int64_t value) const {
        const TensorEntry* entry = constantAt(value);
        const auto values = entry != nullptr && Piece{entry}.count() == 1 ? tryToOpen({entry}) : std::nullopt;
        return values ? std::optional(values->at(0)) : std::nullopt;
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
        for (std::size_t steps = 0; steps < kMostSteps && !starts.back().fused; ++steps) {
            const std::int64_t value = starts.back().value;
            const std::vector<const Step*> readers = readersOf(value);
            if (readers.size() != 1 || readers[0]->node.outputs.size() != 1) break;
            const GraphNode& node = readers[0]->node;
            const Elementwise::Kind kind = node.elementwise.kind;
            const std::int64_t other = besides(node, value);
            const bool isFirst = node.input(0) == value;
            const bool keepsStarts = (isFirst && node.passing != Passing::Consumed) ||
                                     (kind != Elementwise::Kind::Other && (node.inputs.size() == 1 || numberAt(other)));
            const bool byChannel =
                (isFirst && node.epsilon) || (kind != Elementwise::Kind::Other && constantAt(other) != nullptr);
            const bool joins = !keepsStarts && !byChannel && kind == Elementwise::Kind::Sum && other != kNoValue;
            // A BatchNorm after a sum is no part of the layer, and may become a layer of its own.
            if (!keepsStarts && !joins && (!byChannel || hasJoined)) break;
            hasJoined = hasJoined || joins;
            if (!keepsStarts) starts.clear();
            m_isQuantised = m_isQuantised || toLower(readers[0]->op).find("quant") != std::string::npos;
            starts.push_back({node.outputs[0], node.activation});
        }
        return starts;
    }

    [[nodiscard]] std::optional<Activation> activationFrom(const std::vector<Start>& starts) const {
        std::optional<Activation> activation = evaluatedFrom(starts.back());
        if (!activation) return std::nullopt;
        if (activation->isLinear()) return surelyHasNone(starts.back().value) ? activation : std::nullopt;
        for (const Start& start : starts | std::views::reverse | std::views::drop(1)) {
            if (const std::optional<Activation> variant = evaluatedFrom(start)) activation->addVariant(*variant);
        }
        const Start rectified{starts.back().value, elementwiseNamed("relu")};
        if (const auto variant = m_isQuantised && !starts.back().fused ? evaluatedFrom(rectified) : std::nullopt)
            activation->addVariant(*variant);
        return activation;
    }

    [[nodiscard]] bool surelyHasNone(std::int64_t value) const {
        const std::vector<const Step*> readers = readersOf(value);
        const auto takesItAsItIs = [&](const Step* step) {
            const GraphNode& node = step->node;
            if (besides(node, value) != kNoValue && node.elementwise)
                return constantAt(besides(node, value)) == nullptr &&
                       (node.elementwise.kind == Elementwise::Kind::Sum ||
                        (node.elementwise.kind == Elementwise::Kind::Product && readers.size() == 1));
            return node.input(0) == value && std::ranges::any_of(node.inputs, [&](const GraphInput& input) {
                       return input.meaning.axes.find('o') != std::string_view::npos &&
                              constantAt(input.value) != nullptr;
                   });
        };
        return !m_isQuantised && !readers.empty() && std::ranges::all_of(readers, takesItAsItIs);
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
        }
        return result;
    }

    /// Runs all that depends on the start alone. Empty unless whatever goes on from there is one function of it.
    [[nodiscard]] std::optional<Activation> evaluatedFrom(const Start& start) const {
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
        for (std::size_t steps = 0; !waiting.empty(); ++steps) {
            if (steps == kMostSteps) return std::nullopt;
            const GraphNode& node = waiting.extract(waiting.begin()).value()->node;
            if (const std::optional<Samples> result = resultOf(node, known)) {
                learn(node.outputs[0], *result);
                continue;
            }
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

    const GraphConstants& m_constants;
    const Wiring& m_wiring;
    const Links& m_links;
    bool m_isQuantised;  ///< Quantisers leave out a ReLU that the range of the codes already implies.
};

ActivationFinder::ActivationFinder(const Listing& listing) : m_constants(entriesOf(listing)) {
    for (const Wiring* wiring : m_constants.graphs()) {
        Links& links = m_links[wiring];
        for (std::int64_t order = 0; order < std::ssize(wiring->operators); ++order) {
            const Step& step = wiring->operators[order];
            for (const std::int64_t output : step.node.outputs) links.writers.emplace(output, order);
            if (toLower(step.op).starts_with("shape")) continue;
            for (const GraphInput& input : step.node.inputs) {
                std::vector<std::int64_t>& readers = links.readers[input.value];
                // One more than the limit shows that there are too many.
                if ((readers.empty() || readers.back() != order) && readers.size() <= kMostSteps)
                    readers.push_back(order);
            }
        }
    }
}

std::optional<Activation> ActivationFinder::after(const TensorEntry& weight) const {
    const std::span<const Wiring::Use> uses = usesOf(weight.use);
    if (!weight.use || uses.empty() || weight.use->role != ConstantRole::Weight || Piece{&weight}.count() == 1)
        return std::nullopt;
    const Wiring& wiring = *weight.use->wiring;
    return Tracer(*this, weight, wiring).after(wiring.operators[weight.use->order]);
}

}  // namespace layoutscope::auditing
