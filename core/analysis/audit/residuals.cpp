#include "core/analysis/audit/residuals.h"

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"

namespace layoutscope::auditing {
namespace {

/// What becomes of a layer's result before the next layers read it.
enum class Sum { Unknown, None, WithItsInput };

class SumFinder {
public:
    explicit SumFinder(const Checkpoint& side) : m_constants(entriesOf(*side.listing())) {}

    [[nodiscard]] Sum after(const Piece& weight) const {
        const std::optional<ConstantUse>& use = weight.entry->use;
        if (!use || weight.part || usesOf(use).size() != 1 || use->axes.find('o') == std::string::npos)
            return Sum::Unknown;
        const Wiring& wiring = *use->wiring;
        const ValueLinks& links = m_constants.linksOf(wiring);
        const Wiring::Operator& layer = wiring.operators[use->order];
        // An optimiser may have fused the sum into the layer.
        if (layer.turn != use->order || layer.node.outputs.empty() || !hasOneInput(*use)) return Sum::Unknown;
        std::set<std::int64_t> own;
        std::set<std::int64_t> waiting{use->order};
        bool isAffine = true;
        auto shifts = std::ranges::count(layer.constants, ConstantRole::Bias, &Wiring::Read::role);
        for (std::size_t steps = 0; !waiting.empty(); ++steps) {
            if (steps == kMostFollowed) return Sum::Unknown;
            const Wiring::Operator& step = wiring.operators[waiting.extract(waiting.begin()).value()];
            // Its scale goes round the layer that follows.
            if (step.op == "DynamicQuantizeLinear") continue;
            if (steps > 0 && isLayer(step)) {
                if (foreignInputsOf(wiring, step, own).empty()) continue;
                return Sum::Unknown;
            }
            const std::vector<std::int64_t> foreign = steps > 0 ? foreignInputsOf(wiring, step, own) : Numbers{};
            const bool appliesConstant = step.node.elementwise.sign != '\0' && !step.constants.empty();
            isAffine = isAffine && (steps == 0 || appliesConstant || step.node.passing != Passing::Consumed);
            // Besides the bias, that may be a class token, which is the stream of a block that has no other.
            if (isAffine && appliesConstant && adds(step) && ++shifts > 1) return Sum::Unknown;
            if (!foreign.empty() && adds(step)) {
                const std::int64_t summand = links.originOf(foreign[0]);
                if (m_constants.at(wiring, {summand}) == nullptr && leadsTo(wiring, summand, use->order))
                    return Sum::WithItsInput;
                // The next unit's sum, where the result is itself the stream.
                const auto writer = links.writers.find(summand);
                if (writer != links.writers.end() && leadsTo(wiring, layer.node.outputs[0], writer->second)) continue;
            }
            if (!foreign.empty() && step.node.passing == Passing::Consumed && !step.node.elementwise.scales())
                return Sum::Unknown;
            own.insert(step.node.outputs.begin(), step.node.outputs.end());
            links.addReadersOf(step, waiting);
        }
        return Sum::None;
    }

    /// Of two weights that are read once each. Empty if one operator reads both, or if they lie too far apart.
    [[nodiscard]] std::optional<bool> areInSeries(const ConstantUse& a, const ConstantUse& b) const {
        const auto [first, last] = std::minmax(a.order, b.order);
        if (a.wiring != b.wiring || first == last || last - first >= std::int64_t{kLongestUnit} / 2)
            return std::nullopt;
        return std::ranges::any_of(a.wiring->operators[first].node.outputs,
                                   [&, end = last](std::int64_t result) { return leadsTo(*a.wiring, result, end); });
    }

    /// False if an optimiser has fused a sum into its operator.
    [[nodiscard]] bool hasOneInput(const ConstantUse& layer) const {
        return foreignInputsOf(*layer.wiring, layer.wiring->operators[layer.order], {}).size() == 1;
    }

private:
    /// A norm, an activation and their casts take fewer operators, and a unit fewer than the second.
    static constexpr std::size_t kMostFollowed = 64;
    static constexpr std::size_t kLongestUnit = 1024;

    [[nodiscard]] static bool adds(const Wiring::Operator& step) {
        return step.node.elementwise.shifts() || step.op.starts_with("Skip");
    }

    [[nodiscard]] static bool isLayer(const Wiring::Operator& step) {
        return multipliesMatrices(step) &&
               std::ranges::count(step.constants, ConstantRole::Weight, &Wiring::Read::role) > 0;
    }

    /// Those that are not `own`, nor a parameter. A table that is added may be a stream that was worked out in advance.
    [[nodiscard]] std::vector<std::int64_t> foreignInputsOf(const Wiring& wiring, const Wiring::Operator& step,
                                                            const std::set<std::int64_t>& own) const {
        std::vector<std::int64_t> foreign;
        for (const GraphInput& input : step.node.inputs) {
            if (input.value != kNoValue && !own.contains(input.value) && !isParameter(wiring, input))
                foreign.push_back(input.value);
        }
        return foreign;
    }

    [[nodiscard]] bool isParameter(const Wiring& wiring, const GraphInput& input) const {
        const ValueLinks& links = m_constants.linksOf(wiring);
        const ConstantRole role = input.meaning.role;
        if (role == ConstantRole::Scale || role == ConstantRole::ZeroPoint || role == ConstantRole::Setting)
            return true;
        const TensorEntry* constant = m_constants.at(wiring, {links.originOf(input.value)});
        const auto isLong = [](std::int64_t extent) { return extent > 1; };
        return constant != nullptr &&
               (!input.meaning.axes.empty() || std::ranges::count_if(constant->shape, isLong) <= 1);
    }

    /// Whether the operator of that order depends on the value.
    [[nodiscard]] bool leadsTo(const Wiring& wiring, std::int64_t value, std::int64_t order) const {
        const ValueLinks& links = m_constants.linksOf(wiring);
        if (!links.readers.contains(value)) return false;
        std::set<std::int64_t> reached(links.readers.at(value).begin(), links.readers.at(value).end());
        for (auto at = reached.begin(); at != reached.end() && *at < order && reached.size() < kLongestUnit; ++at)
            links.addReadersOf(wiring.operators[*at], reached);
        return reached.contains(order);
    }

    GraphConstants m_constants;
};

}  // namespace

std::vector<CheckedSetting> checkResiduals(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                           const Checkpoint& other) {
    if (!other.isGraph()) return {};
    const SumFinder before(reference);
    const SumFinder after(other);
    const auto kindOf = [](const std::string& name) { return std::pair(roleOf(name), leafOf(layerOf(name))); };
    std::set<std::pair<Words, std::string>> summed;
    std::vector<const Pair*> lone;
    for (const Pair& pair : pairs) {
        const TensorEntry& entry = *pair.reference.entry;
        if (isGuess(pair) || (!entry.use && (!namesClosingLayer(entry.name) || blockOf(entry.name).empty()))) continue;
        const Sum sum = after.after(pair.other);
        if (sum == Sum::WithItsInput) summed.insert(kindOf(entry.name));
        if (sum == Sum::None) lone.push_back(&pair);
    }
    std::vector<CheckedSetting> failures;
    for (const Pair* pair : lone) {
        const TensorEntry& entry = *pair->reference.entry;
        if (entry.use ? before.after(pair->reference) != Sum::WithItsInput : !summed.contains(kindOf(entry.name)))
            continue;
        const std::string layer = entry.use && !entry.use->node.empty() ? entry.use->node : layerOf(entry.name);
        failures.push_back({{entry.use ? "layer" : "sibling in another block", "followed by a residual sum"},
                            {layer + ".residual", "missing"}});
        failures.back().isWithinOther = !entry.use;
    }
    return failures;
}

std::vector<CheckedSetting> checkSuccession(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                            const Checkpoint& other) {
    const auto isLayer = [](const Piece& piece) {
        const std::optional<ConstantUse>& use = piece.entry->use;
        return usesOf(use).size() == 1 && piece.shape().size() > 1 &&
               multipliesMatrices(use->wiring->operators[use->order]) &&
               use->wiring->operators[use->order].turn == use->order;
    };
    const SumFinder before(reference);
    const SumFinder after(other);
    std::vector<const Pair*> layers;
    for (const Pair& pair : pairs) {
        if (isLayer(pair.reference) && isLayer(pair.other) && !isGuess(pair) && !isConstant(pair.reference) &&
            before.hasOneInput(*pair.reference.entry->use) && after.hasOneInput(*pair.other.entry->use))
            layers.push_back(&pair);
    }
    std::map<std::string, CheckedSetting> failures;
    for (Piece Pair::* side : {&Pair::reference, &Pair::other}) {
        std::ranges::stable_sort(layers, {}, [&](const Pair* pair) { return (pair->*side).entry->use->order; });
        for (std::size_t i = 1; i < layers.size(); ++i) {
            const ConstantUse& earlier = *layers[i - 1]->reference.entry->use;
            const ConstantUse& later = *layers[i]->reference.entry->use;
            const std::optional<bool> was = before.areInSeries(earlier, later);
            const std::optional<bool> is =
                after.areInSeries(*layers[i - 1]->other.entry->use, *layers[i]->other.entry->use);
            if (!was || !is || was == is) continue;
            const auto textOf = [&](bool inSeries) {
                return (inSeries ? "in series with " : "beside ") + earlier.node;
            };
            failures[later.node] = {{"layer", textOf(*was)}, {later.node + ".residual", textOf(*is)}};
        }
    }
    std::vector<CheckedSetting> settings;
    settings.reserve(failures.size());
    for (const auto& [layer, failure] : failures) settings.push_back(failure);
    return settings;
}

std::vector<CheckedSetting> checkPlacesOfNorms(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                               const Checkpoint& other) {
    const auto isPlaced = [](const Piece& piece, const Checkpoint& side) {
        const std::optional<ConstantUse>& use = piece.entry->use;
        return usesOf(use).size() == 1 && use->role == ConstantRole::Weight &&
               use->wiring->operators[use->order].turn == use->order &&
               (use->axes.empty() ? !side.computationOf(piece.entry->name) : use->axes != "ec");
    };
    std::vector<const Pair*> weights;
    for (const Pair& pair : pairs) {
        if (isPlaced(pair.reference, reference) && isPlaced(pair.other, other) && !isGuess(pair) &&
            !isConstant(pair.reference))
            weights.push_back(&pair);
    }
    std::ranges::stable_sort(weights, {}, [](const Pair* pair) { return pair->reference.entry->use->order; });
    std::vector<CheckedSetting> failures;
    for (std::size_t i = 1; i < weights.size(); ++i) {
        const ConstantUse& first = *weights[i - 1]->reference.entry->use;
        const ConstantUse& second = *weights[i]->reference.entry->use;
        if (first.axes.empty() == second.axes.empty() || !feeds(first, second) ||
            !feeds(*weights[i]->other.entry->use, *weights[i - 1]->other.entry->use))
            continue;
        const bool wasFirst = first.axes.empty();
        const auto textOf = [&](bool isFirst) {
            return (isFirst ? "before " : "after ") + (wasFirst ? second : first).node;
        };
        failures.push_back({{"norm", textOf(wasFirst)},
                            {weights[wasFirst ? i - 1 : i]->reference.entry->name + ".place", textOf(!wasFirst)}});
    }
    return failures;
}

std::vector<CheckedSetting> checkParallelUnits(const std::vector<Pair>& pairs, const ModelConfig& config,
                                               const Checkpoint& other) {
    const std::optional<std::string> key = config.firstKey({"use_parallel_residual", "parallel_attn"});
    if (!key || config.text({"new_decoder_architecture"}) == "true") return {};
    std::map<std::string, std::vector<const ConstantUse*>> closingLayers;
    for (const Pair& pair : pairs) {
        const TensorEntry& entry = *pair.reference.entry;
        if (usesOf(pair.other.entry->use).size() == 1 && entry.shape.size() == 2 && namesClosingLayer(entry.name))
            closingLayers[blockOf(entry.name)].push_back(&*pair.other.entry->use);
    }
    const SumFinder finder(other);
    const std::string stated = config.text({*key}).value_or("");
    std::vector<CheckedSetting> settings;
    for (const auto& [block, layers] : closingLayers) {
        const std::optional<bool> inSeries =
            layers.size() == 2 ? finder.areInSeries(*layers[0], *layers[1]) : std::nullopt;
        if (!inSeries) continue;
        const bool areParallel = !*inSeries;
        settings.push_back(
            {{*key, stated}, {"residual.parallel", areParallel ? "true" : "false"}, areParallel == (stated == "true")});
    }
    return settings;
}

}  // namespace layoutscope::auditing
