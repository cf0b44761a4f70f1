#include "core/analysis/audit/chains.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Keeps the formulas short.
constexpr std::size_t kMostLinks = 8;

/// Of an operator that only combines its two inputs, element by element; else 0.
char signOf(const Wiring::Operator& step) {
    return step.node.inputs.size() == 2 ? step.node.elementwise.sign : '\0';
}

class ChainFinder {
public:
    explicit ChainFinder(const Checkpoint& graph) : m_graph(graph), m_constants(entriesOf(*graph.listing())) {}

    std::vector<Chain> run() && {
        for (const Wiring* wiring : m_constants.graphs()) {
            std::vector<bool> taken(wiring->operators.size());
            for (std::int64_t order = 0; order < std::ssize(taken); ++order) {
                if (taken[order]) continue;
                std::optional<Chain> chain = startAt(*wiring, order);
                if (!chain) continue;
                if (!chain->weight.empty()) addFactorsBefore(*chain, *wiring, wiring->operators[order]);
                const Wiring::Operator* last = &wiring->operators[order];
                while (last->readers.size() == 1 && !last->node.activation && chain->links.size() < kMostLinks &&
                       extend(*chain, *wiring, last->readers[0])) {
                    taken[last->readers[0]] = true;
                    last = &wiring->operators[last->readers[0]];
                }
                m_chains.push_back(*std::move(chain));
            }
        }
        return std::move(m_chains);
    }

private:
    /// The operators that make its inputs, without those that make a constant. Casts and rearrangements are looked
    /// through, and so are padding and pooling, which a factor may pass.
    [[nodiscard]] std::vector<const Wiring::Operator*> sourcesOf(const Wiring& wiring,
                                                                 const Wiring::Operator& step) const {
        const auto passes = [](const Wiring::Operator* each) {
            const std::string op = toLower(each->op);
            return each->node.passing != Passing::Consumed || op == "pad" || op.ends_with("pool");
        };
        const auto makerOf = [&](std::int64_t value, const Wiring::Operator* reader) {
            const Wiring::Operator* maker = m_constants.linksOf(wiring).writerOf(value);
            return maker != nullptr && maker < reader ? maker : nullptr;
        };
        std::vector<const Wiring::Operator*> sources;
        for (const GraphInput& input : step.node.inputs) {
            const Wiring::Operator* maker = makerOf(input.value, &step);
            for (std::size_t i = 0; i < kMostLinks && maker != nullptr && passes(maker); ++i)
                maker = makerOf(maker->node.input(0), maker);
            if (maker != nullptr) sources.push_back(maker);
        }
        return sources;
    }

    void addFactorsBefore(Chain& chain, const Wiring& wiring, const Wiring::Operator& layer) const {
        std::vector<const Wiring::Operator*> sources = sourcesOf(wiring, layer);
        for (; sources.size() == 1 && chain.before.size() < kMostLinks; sources = sourcesOf(wiring, *sources[0])) {
            const std::optional<ChainLink> link = linkOf(wiring, *sources[0]);
            if (!link || !link->scales() || Piece{m_graph.find(link->name)}.count() != 1) break;
            chain.before.push_back(*link);
        }
    }

    /// Empty unless the operator only scales or shifts its input by a constant.
    [[nodiscard]] std::optional<ChainLink> linkOf(const Wiring& wiring, const Wiring::Operator& step) const {
        const char sign = signOf(step);
        const TensorEntry* entry = step.constants.size() == 1 ? m_constants.at(wiring, step.constants[0]) : nullptr;
        const bool needsOrder = sign == '-' || sign == '/';
        // Whole numbers count positions and extents.
        if (sign == '\0' || entry == nullptr || (!entry->quantised && entry->dtype && !isFloat(*entry->dtype)) ||
            (needsOrder && m_constants.linksOf(wiring).originOf(step.node.input(1)) != step.constants[0].constant))
            return std::nullopt;
        return ChainLink{sign, entry->name};
    }

    /// Adds an operator's own weights and biases, less those that went into others.
    void addOwn(Chain& chain, const Wiring& wiring, const Wiring::Operator& step) const {
        for (const Wiring::Read& read : step.constants) {
            const TensorEntry* entry = m_constants.at(wiring, read);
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
        const TensorEntry* weight = m_constants.at(wiring, *std::ranges::find_if(step.constants, isWeight));
        if (weight == nullptr || !multipliesMatrices(step)) return std::nullopt;
        const std::size_t axis = weight->use->axes.find('o');
        chain = {weight->name, axis == std::string::npos ? 0 : axis};
        addOwn(chain, wiring, step);
        return chain;
    }

    /// False unless the operator only scales or shifts its input.
    bool extend(Chain& chain, const Wiring& wiring, std::int64_t order) const {
        const Wiring::Operator& step = wiring.operators[order];
        const auto isFolded = [&](const Wiring::Read& read) {
            const TensorEntry* entry = m_constants.at(wiring, read);
            return read.role == ConstantRole::Variance && entry != nullptr && m_graph.usedUp.contains(entry->name);
        };
        if (std::ranges::any_of(step.constants, isFolded)) {
            addOwn(chain, wiring, step);
            return true;
        }
        const std::optional<ChainLink> link = linkOf(wiring, step);
        if (!link) return false;
        const Piece constant{m_graph.find(link->name)};
        if (constant.count() > 1 || !isAll(constant, link->scales() ? 1 : 0)) chain.links.push_back(*link);
        return true;
    }

    const Checkpoint& m_graph;
    GraphConstants m_constants;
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

std::vector<Chain> chainsEndingIn(const Checkpoint& checkpoint, const TensorEntry& scale) {
    constexpr std::size_t kMostLayersTried = 16;
    std::string block = layerOf(scale.name);
    while (!block.empty() && !parseInteger(leafOf(block))) block = layerOf(block);
    const Words words = roleOf(scale.name.substr(block.size()));
    const auto saysScale = [](const std::string& word) {
        return word == "gamma" || word == "lambda" || word == "ls" || word.ends_with("scale");
    };
    std::vector<Chain> chains;
    if (block.empty() || elementCount(scale.shape) < 2 || std::ranges::none_of(words, saysScale) ||
        checkpoint.find(scopeOf(scale.name) + "beta") != nullptr || leafOf(scale.name) == "bias" ||
        checkpoint.find(scopeOf(scale.name) + "running_var") != nullptr)
        return chains;
    for (const TensorEntry& entry : checkpoint.listing()->tensors) {
        if (!entry.name.starts_with(block + ".") || leafOf(entry.name) != "weight" || chains.size() == kMostLayersTried)
            continue;
        if (auto chain = chainOf(checkpoint, {{NamePattern::exactly(layerOf(entry.name))}}, scale, {}))
            chains.push_back(*std::move(chain));
    }
    return chains;
}

std::vector<double> productsOf(std::span<const ChainLink> links, const Checkpoint& side) {
    std::vector<double> products{1};
    for (const ChainLink& link : links) {
        const double number = numberIn(side.find(link.name)).value_or(NAN);
        products.push_back(products.back() * std::pow(number, link.sign == '/' ? -1 : 1));
    }
    return products;
}

bool areSameFactor(double a, double b) {
    constexpr double kRounding = 2e-3;
    return std::abs(a - b) <= kRounding * std::abs(b);
}

std::set<std::string> lostFactors(const Checkpoint& source, const Checkpoint& target) {
    const auto isLearned = [&](const ChainLink& link) {
        return namesParameterOfBlock(link.name) && !source.usedUp.contains(link.name);
    };
    const auto runsIn = [](const Checkpoint& side) {
        std::vector<std::vector<ChainLink>> runs;
        for (const Chain& chain : chainsInGraph(side)) {
            for (bool isInRun = false; const ChainLink& link : chain.links) {
                const bool isFactor = link.scales() && Piece{side.find(link.name)}.count() == 1;
                if (isFactor && !isInRun) runs.emplace_back();
                if (isFactor && !side.usedUp.contains(link.name)) runs.back().push_back(link);
                isInRun = isFactor;
            }
        }
        return runs;
    };
    std::vector<double> shown{1};
    for (const std::vector<ChainLink>& run : runsIn(target)) {
        for (const ChainLink& link : run) shown.push_back(productsOf({&link, 1}, target).back());
    }
    for (const TensorEntry& entry : target.listing()->tensors) {
        if (entry.quantised && Piece{&entry}.count() == 1)
            shown.push_back(productsOf({{{'*', entry.name}}}, target).back());
    }
    std::set<std::string> lost;
    for (const std::vector<ChainLink>& run : runsIn(source)) {
        for (std::size_t own = 0; own < run.size(); ++own) {
            bool isLost = isLearned(run[own]);
            for (std::size_t first = 0; isLost && first <= own; ++first) {
                const std::vector<double> products = productsOf(std::span(run).subspan(first), source);
                isLost = std::ranges::find_first_of(std::span(products).subspan(own - first + 1), shown,
                                                    areSameFactor) == std::span(products).end();
            }
            if (isLost) lost.insert(run[own].name);
        }
    }
    return lost;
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
    if (const std::optional<double> neutral = constant.use ? std::nullopt : neutralValueOf(constant.name))
        return isAll({&constant}, *neutral);
    if (usesOf(constant.use).empty()) return false;
    const ConstantUse& use = *constant.use;
    const char sign = signOf(use.wiring->operators[use.order]);
    const bool scales = sign == '*' || (use.role == ConstantRole::Weight && roleInNorm(constant));
    return (scales || sign == '+' || use.role == ConstantRole::Bias) && isAll({&constant}, scales ? 1 : 0);
}

}  // namespace layoutscope::auditing
