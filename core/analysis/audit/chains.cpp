#include "core/analysis/audit/chains.h"

#include <algorithm>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Keeps the formulas short.
constexpr std::size_t kMostLinks = 8;

/// Of an operator that only combines its two inputs, element by element; else 0.
char signOf(const Wiring::Operator& step) {
    static const std::map<std::string, char> kSigns{{"add", '+'},      {"sub", '-'}, {"subtract", '-'}, {"mul", '*'},
                                                    {"multiply", '*'}, {"div", '/'}, {"divide", '/'}};
    const auto sign = kSigns.find(toLower(step.op));
    return sign == kSigns.end() || step.node.inputs.size() != 2 ? '\0' : sign->second;
}

class ChainFinder {
public:
    explicit ChainFinder(const Checkpoint& graph) : m_graph(graph) {
        for (const TensorEntry& entry : graph.listing()->tensors) {
            if (entry.use && entry.use->wiring) m_constants[entry.use->wiring.get()][entry.use->constant] = &entry;
        }
    }

    std::vector<Chain> run() && {
        for (const auto& [wiring, constants] : m_constants) {
            std::vector<bool> taken(wiring->operators.size());
            std::map<std::int64_t, ChainLink> factors;
            for (std::int64_t order = 0; order < std::ssize(taken); ++order) {
                if (taken[order]) continue;
                std::optional<Chain> chain = startAt(*wiring, order);
                if (!chain) continue;
                if (factors.contains(order) && !chain->weight.empty()) chain->before = factors.at(order);
                const Wiring::Operator* last = &wiring->operators[order];
                while (last->readers.size() == 1 && chain->links.size() < kMostLinks &&
                       extend(*chain, *wiring, last->readers[0])) {
                    taken[last->readers[0]] = true;
                    last = &wiring->operators[last->readers[0]];
                }
                if (last->readers.size() == 1 && chain->weight.empty() && chain->links.size() == 1 &&
                    chain->links[0].scales() && Piece{m_graph.find(chain->links[0].name)}.count() == 1)
                    factors[last->readers[0]] = chain->links[0];
                m_chains.push_back(*std::move(chain));
            }
        }
        return std::move(m_chains);
    }

private:
    /// Null if it is not listed, as a quantised weight's scales are not.
    [[nodiscard]] const TensorEntry* entryOf(const Wiring& wiring, const Wiring::Read& read) const {
        const auto found = m_constants.at(&wiring).find(read.constant);
        return found == m_constants.at(&wiring).end() ? nullptr : found->second;
    }

    /// Adds an operator's own weights and biases, less those that went into others.
    void addOwn(Chain& chain, const Wiring& wiring, const Wiring::Operator& step) const {
        for (const Wiring::Read& read : step.constants) {
            const TensorEntry* entry = entryOf(wiring, read);
            if (entry != nullptr && read.role <= ConstantRole::Bias && entry->name != chain.weight &&
                !m_graph.usedUp.contains(entry->name))
                chain.links.push_back({read.role == ConstantRole::Bias ? '+' : '*', entry->name});
        }
    }

    [[nodiscard]] std::optional<Chain> startAt(const Wiring& wiring, std::int64_t order) const {
        Chain chain;
        if (extend(chain, wiring, order)) return chain;
        const Wiring::Operator& step = wiring.operators[order];
        const auto isWeight = [](const Wiring::Read& read) { return read.role == ConstantRole::Weight; };
        if (std::ranges::count_if(step.constants, isWeight) != 1) return std::nullopt;
        const TensorEntry* weight = entryOf(wiring, *std::ranges::find_if(step.constants, isWeight));
        const auto hasOutputs = [](const GraphInput& input) {
            return input.meaning.axes.find('o') != std::string::npos;
        };
        if (weight == nullptr || std::ranges::none_of(step.node.inputs, hasOutputs)) return std::nullopt;
        const std::size_t axis = weight->use->axes.find('o');
        chain = {weight->name, axis == std::string::npos ? 0 : axis};
        addOwn(chain, wiring, step);
        return chain;
    }

    /// False unless the operator only scales or shifts its input.
    bool extend(Chain& chain, const Wiring& wiring, std::int64_t order) const {
        const Wiring::Operator& step = wiring.operators[order];
        const auto isFolded = [&](const Wiring::Read& read) {
            const TensorEntry* entry = entryOf(wiring, read);
            return read.role == ConstantRole::Variance && entry != nullptr && m_graph.usedUp.contains(entry->name);
        };
        if (std::ranges::any_of(step.constants, isFolded)) {
            addOwn(chain, wiring, step);
            return true;
        }
        const char sign = signOf(step);
        const TensorEntry* entry = step.constants.size() == 1 ? entryOf(wiring, step.constants[0]) : nullptr;
        const bool needsOrder = sign == '-' || sign == '/';
        if (sign == '\0' || entry == nullptr || (needsOrder && step.node.input(1) != step.constants[0].constant))
            return false;
        const ChainLink link{sign, entry->name};
        if (Piece{entry}.count() > 1 || !isAll({entry}, link.scales() ? 1 : 0)) chain.links.push_back(link);
        return true;
    }

    const Checkpoint& m_graph;
    std::map<const Wiring*, std::map<std::int64_t, const TensorEntry*>> m_constants;
    std::vector<Chain> m_chains;
};

/// The chain of one of a rule's layers, if the checkpoint has that.
std::optional<Chain> chainOf(const Checkpoint& checkpoint, const ScaledLayer& rule, const TensorEntry& scale,
                             const Captures& captures) {
    for (const NamePattern& pattern : rule.layers) {
        const std::string layer = pattern.filled(captures).value_or("");
        const TensorEntry* weight = checkpoint.find(layer + ".weight");
        if (weight == nullptr || weight->shape.size() < 2 || elementCount(scale.shape) != weight->shape[0]) continue;
        Chain chain{weight->name};
        const auto folded = checkpoint.foldedBiases.find(weight->name);
        const std::string bias = folded != checkpoint.foldedBiases.end() ? folded->second : layer + ".bias";
        const std::string shift = rule.shift ? rule.shift->filled(captures).value_or("") : "";
        for (const ChainLink& link : {ChainLink{'+', bias}, {'*', scale.name}, {'+', shift}}) {
            if (!link.name.empty() && checkpoint.find(link.name) != nullptr) chain.links.push_back(link);
        }
        return chain;
    }
    return std::nullopt;
}

}  // namespace

std::vector<Chain> chainsInGraph(const Checkpoint& graph) {
    return ChainFinder(graph).run();
}

std::vector<Chain> chainsByNames(const Checkpoint& checkpoint, const Convention& convention) {
    std::vector<Chain> chains;
    for (const TensorEntry& entry : checkpoint.listing()->tensors) {
        for (const ScaledLayer& rule : convention.scaledLayers) {
            for (const NamePattern& scale : rule.scales) {
                const auto captures = scale.hasItsTextsIn(entry.name) ? scale.match(entry.name) : std::nullopt;
                if (auto chain = captures ? chainOf(checkpoint, rule, entry, *captures) : std::nullopt)
                    chains.push_back(*std::move(chain));
            }
        }
    }
    return chains;
}

bool leadsStraightTo(const ConstantUse& from, const ConstantUse& to) {
    const auto reaches = [&](std::int64_t order) {
        return std::ranges::count(from.wiring->operators[order].readers, to.order) > 0;
    };
    const auto addsBias = [&](std::int64_t order) {
        const std::vector<Wiring::Read>& constants = from.wiring->operators[order].constants;
        return constants.size() == 1 && constants[0].role == ConstantRole::Bias && reaches(order);
    };
    return from.wiring && from.wiring == to.wiring &&
           std::ranges::any_of(from.wiring->uses[from.constant], [&](const Wiring::Use& use) {
               return reaches(use.order) || std::ranges::any_of(from.wiring->operators[use.order].readers, addsBias);
           });
}

bool changesNothing(const TensorEntry& constant) {
    if (usesOf(constant.use).empty()) return false;
    const ConstantUse& use = *constant.use;
    const char sign = signOf(use.wiring->operators[use.order]);
    const bool scales = sign == '*' || (use.role == ConstantRole::Weight && roleInNorm(constant));
    return (scales || sign == '+' || use.role == ConstantRole::Bias) && isAll({&constant}, scales ? 1 : 0);
}

}  // namespace layoutscope::auditing
