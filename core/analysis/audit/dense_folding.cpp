// TFLite's converter turns (n * gamma + beta) W + b into n (gamma W) + (beta W + b), and drops the norm unless
// something else reads it. No checkpoint says which norm a layer follows, so those of its own block, of the block
// before and of none are tried. A graph does say. What most of its siblings show holds for all, so that one wrong
// folding fails.
//
// It also moves the 1 / sqrt(head width) of an attention into the queries, or its root into both queries and keys.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/dense_layer.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/number_paths.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/fail.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

constexpr std::size_t kMostNormsTried = 16;
/// Keras names no blocks.
constexpr std::size_t kMostLooseNormsTried = 64;
/// Three bits keep more likeness than this. Under two, a weight that is merely larger may look nearer.
constexpr double kLeastShown = 1.7;

/// The scope of parallel layers, and whether they are an attention's.
std::string unitNamedBy(const std::string& weight) {
    if (!namesOpeningLayer(weight) && branchNamedBy(weight) == Branch::Unknown) return "";
    return scopeOf(layerOf(weight)) + (isAttention(branchNamedBy(weight)) ? " attention" : " other");
}

std::string withGamma(const DenseLayer& layer) {
    return fmt::format("x * along({}, gamma)", layer.inputAxis);
}

std::string withBeta(const DenseLayer& layer) {
    const std::string product = layer.inputAxis == 1 ? "weight @ beta" : "transpose(beta) @ weight";
    return layer.gain == 1 ? "x + " + product : fmt::format("x + ({:.9g}) * ({})", layer.gain, product);
}

/// Only then can the scale of the scores have gone into weights.
bool leavesScoresUnscaled(const Checkpoint& graph) {
    return std::ranges::any_of(graph.listing()->tensors, [](const TensorEntry& entry) {
        return entry.use && entry.use->wiring && entry.use->wiring->operators[entry.use->order].leavesScoresUnscaled;
    });
}

/// The head widths of the attentions that apply only the root of the usual scale, by the size of their queries' weight.
/// One that applies none may never have had a scale, as in T5.
std::map<std::int64_t, double> halfScaledHeadsIn(const Checkpoint& graph) {
    std::map<std::int64_t, double> widths;
    for (const SpelledAttention& attention : NumberPaths(graph).attentions()) {
        const auto width = static_cast<double>(attention.headWidth.value_or(0));
        if (attention.scale && width > 1 && areSameFactor(*attention.scale, std::pow(width, -0.25)))
            widths.emplace(Piece{attention.weights[0]}.count(), width);
    }
    return widths;
}

bool isKeras(const Checkpoint& side) {
    return std::ranges::any_of(side.listing()->tensors, namesKerasWeight, &TensorEntry::name);
}

class DenseFolder {
public:
    DenseFolder(Checkpoint& source, const Checkpoint& target, const ModelConfig& config,
                const std::set<std::string>& settled, LayoutCache& cache)
        : m_source(source),
          m_shown(target, cache),
          m_config(config),
          m_isGraph(source.isGraph()),
          m_halfScaled(halfScaledHeadsIn(target)),
          m_mayBeScaled(leavesScoresUnscaled(target)) {
        if (m_isGraph) {
            m_layers = layersInGraph(source, m_mayBeScaled || !m_halfScaled.empty());
        } else {
            findByNames(settled);
        }
    }

    void run(const std::stop_token& stop) && {
        if (!showsFolding(stop)) return;
        for (DenseLayer& layer : m_layers) locate(layer, stop);
        findKept();
        followSiblings();
        followParallelLayers();
        settleRoots();
        for (DenseLayer& layer : m_layers) {
            if (layer.folded && layer.isTied) layer.weight = addHeadTiedTo(m_source, entry(layer.weight));
            if (layer.folded) fold(layer, *layer.folded);
            if (layer.roots == 0) continue;
            m_source.foldedScales[layer.weight] = std::pow(layer.headWidth, -0.25 * layer.roots);
            constexpr Computation::Kind kKind = Computation::Kind::AttentionScale;
            m_source.compute(layer.weight, kKind, Formula(scaled("x", layer, layer.roots)), {}, {});
            if (!layer.bias.empty()) m_source.compute(layer.bias, kKind, Formula(scaledBias("x", layer)), {}, {});
        }
    }

private:
    void addTiedHead(const TensorEntry& table) {
        DenseLayer& head = m_layers.emplace_back(DenseLayer{.weight = table.name, .kin = {table.name}, .isTied = true});
        for (const TensorEntry& bias : m_source.listing()->tensors) {
            if (elementCount(bias.shape) == table.shape[0] &&
                (namesVocabulary(bias.name) || bias.name == "decoder.bias"))
                head.bias = bias.name;
        }
    }

    void findByNames(const std::set<std::string>& settled) {
        const bool hasHead = std::ranges::any_of(m_source.listing()->tensors, namesHead, &TensorEntry::name);
        const std::size_t inputAxis = keepsInputsFirst(*m_source.listing()) || isKeras(m_source) ? 0 : 1;
        for (const TensorEntry& entry : m_source.listing()->tensors) {
            const bool ofKeras = namesKerasWeight(entry.name);
            if ((leafOf(entry.name) != "weight" && !ofKeras) || m_source.usedUp.contains(entry.name) ||
                settled.contains(entry.name))
                continue;
            if ((entry.shape.size() == 2 || (ofKeras && namesOpeningLayer(entry.name))) &&
                (!namesVocabulary(entry.name) || namesHead(entry.name)))
                m_layers.push_back({entry.name, nameOrNone(m_source.biasBeside(entry.name)), inputAxis,
                                    kinOf(entry.name), unitNamedBy(entry.name)});
            if (entry.shape.size() == 2 && namesEmbedding(entry.name) && !hasHead) addTiedHead(entry);
            if (ofKeras && entry.shape.size() == 3 && branchNamedBy(entry.name) == Branch::Query)
                m_kerasHeadWidth = static_cast<double>(entry.shape[2]);
            // A BatchNorm counts once it is a scale and a shift.
            const bool hasStatistics = std::ranges::any_of(
                std::array{"running_var", "2", "moving_variance", "moving_variance:0"},
                [&](const char* leaf) { return m_source.find(scopeOf(entry.name) + leaf) != nullptr; });
            if (entry.shape.size() == 1 && (!hasStatistics || m_source.foldedBiases.contains(entry.name)))
                m_norms[blockOf(entry.name)].push_back(entry.name);
        }
        for (const auto& [block, norms] : m_norms) {
            if (block.find("encoder") != std::string::npos && numbersOf(block) > numbersOf(m_lastEncoderBlock))
                m_lastEncoderBlock = block;
        }
    }

    [[nodiscard]] TensorEntry entry(const std::string& name) const { return *m_source.find(name); }
    /// A graph may give a norm's constants further axes of one place.
    [[nodiscard]] TensorEntry vectorNamed(const std::string& name) const {
        const TensorEntry& own = *m_source.find(name);
        return own.shape.size() == 1 ? own : formulaEntry(Formula("x"), {{"x", own}}, {Piece{&own}.count()});
    }
    [[nodiscard]] static std::string scaled(const std::string& formula, const DenseLayer& layer, int roots) {
        return roots == 0 ? formula : fmt::format("{} * {:.9g}", formula, std::pow(layer.headWidth, -0.25 * roots));
    }

    [[nodiscard]] static std::string scaledBias(const std::string& formula, const DenseLayer& layer) {
        const std::string whole = scaled(formula, layer, layer.roots);
        return layer.roots == 0 || layer.gain == 1 ? whole : fmt::format("{} / ({:.9g})", whole, layer.gain);
    }

    [[nodiscard]] double headWidthAt(const std::string& weight) const {
        const double own = m_config.partHolding(weight).headWidth();
        return own > 0 ? own : m_config.headWidth();
    }

    [[nodiscard]] std::vector<Feeder> feedersOf(const DenseLayer& layer) {
        const std::string& weight = layer.weight;
        const std::string block = blockOf(weight);
        std::vector<std::pair<std::string, std::string>> places{{block, "own"}};
        if (block.empty() && !m_lastEncoderBlock.empty()) places.emplace_back(m_lastEncoderBlock, "encoder");
        if (!block.empty()) {
            places.emplace_back(scopeOf(block) + std::to_string(numbersOf(block).back() - 1), "before");
            places.emplace_back("", namesCrossAttention(weight) ? "encoder's end" : "outside");
            if (namesCrossAttention(weight)) places.emplace_back(m_lastEncoderBlock, "encoder");
        }
        std::vector<Feeder> feeders;
        for (const auto& [place, relation] : places) {
            for (const std::string& gamma : m_norms[place]) {
                if (m_source.find(weight)->shape[layer.inputAxis] != m_source.find(gamma)->shape[0]) continue;
                feeders.push_back(
                    {gamma, nameOrNone(m_source.biasBeside(gamma)), {relation, gamma.substr(place.size())}});
                if (feeders.size() == (block.empty() ? kMostLooseNormsTried : kMostNormsTried)) return feeders;
            }
        }
        return feeders;
    }

    /// Most graphs fold nothing, so the first and the last layer of each role are looked at first. The names of
    /// Keras and of graphs show no roles.
    bool showsFolding(const std::stop_token& stop) {
        std::map<Words, std::array<DenseLayer, 2>> ends;
        for (const DenseLayer& layer : m_layers) {
            const Words role = m_isGraph || namesKerasWeight(layer.weight) ? Words{layer.weight} : roleOf(layer.weight);
            ends.try_emplace(role, std::array{layer, layer}).first->second[1] = layer;
        }
        for (auto& [role, layers] : ends) {
            for (DenseLayer& layer : layers) {
                locate(layer, stop);
                if (layer.folded || layer.roots > 0) return true;
            }
        }
        return false;
    }

    void placeByName(DenseLayer& layer) {
        layer.feeders = feedersOf(layer);
        const Branch branch = branchNamedBy(layer.weight);
        if (branch != Branch::Query && branch != Branch::Key) return;
        layer.attention = layer.unit;
        if (m_mayBeScaled) layer.headWidth = m_kerasHeadWidth > 0 ? m_kerasHeadWidth : headWidthAt(layer.weight);
        const auto shown = m_halfScaled.find(Piece{m_source.find(layer.weight)}.count());
        if (layer.headWidth == 0 && shown != m_halfScaled.end())
            std::tie(layer.headWidth, layer.rootsWanted) = std::pair(shown->second, 1);
    }

    void locate(DenseLayer& layer, const std::stop_token& stop) {
        if (stop.stop_requested()) throw Cancelled();
        if (!m_isGraph) placeByName(layer);
        const int mostRoots = layer.headWidth > 1 ? 2 : 0;
        if (layer.feeders.empty() && mostRoots == 0) return;
        double best = 0;
        const auto mayBeIt = [&](const TensorEntry* each) {
            return !layer.isTied || !each->use || each->use->axes != "ec";
        };
        const auto isBetter = [&](const std::string& formula, int roots, Checkpoint::Operands operands) {
            if (best > kUnchanged) return false;
            operands["x"] = entry(layer.weight);
            const auto [partner, likeness] =
                m_shown.likeliest(Formula(scaled(formula, layer, roots)), operands, mayBeIt);
            const double rival =
                partner != nullptr && formula != "x" ? m_shown.likenessBetween(operands["x"], *partner) : 0;
            // It must account for most of the distance that is left, which a quantiser's noise cannot do by chance.
            if (likeness < std::max(kLeastShown, (2 + std::max(best, rival)) / 2)) return false;
            std::tie(best, layer.roots) = std::pair(likeness, roots);
            return true;
        };
        for (int roots = 0; roots <= mostRoots; ++roots) isBetter("x", roots, {});
        for (int roots = 0; roots <= mostRoots; ++roots) {
            for (const Feeder& feeder : layer.feeders) {
                if (isBetter(withGamma(layer), roots, {{"gamma", entry(feeder.gamma)}})) layer.folded = feeder;
            }
        }
        if (!layer.folded) layer.folded = feederShownByBias(layer);
        layer.unchanged = !layer.folded && best >= kSurelyShown;
    }

    /// A bias that took in a norm's shift shows that its weight should have taken in the scale.
    std::optional<Feeder> feederShownByBias(const DenseLayer& layer) {
        const TensorEntry* bias = m_source.find(layer.bias);
        const auto likenessOf = [&](const std::string& formula, Checkpoint::Operands operands) {
            operands["x"] = *bias;
            return m_shown.likenessTo(Formula(scaledBias(formula, layer)), operands);
        };
        const double asItWas = bias != nullptr ? likenessOf("x", {}) : 2;
        if (asItWas >= kSurelyShown) return std::nullopt;
        for (const Feeder& feeder : layer.feeders) {
            const TensorEntry* beta = m_source.find(feeder.beta);
            if (beta != nullptr && likenessOf("(" + withBeta(layer) + ")",
                                              {{"weight", entry(layer.weight)}, {"beta", vectorNamed(feeder.beta)}}) >=
                                       std::max(kSurelyShown, (2 + asItWas) / 2))
                return feeder;
        }
        return std::nullopt;
    }

    /// Each layer is scaled like most of its siblings, if its attention then has the whole scale once. Between
    /// two graphs, the rest of the scale is checked among the settings.
    void settleRoots() {
        std::map<Words, std::array<int, 3>> votes;
        for (const DenseLayer& layer : m_layers) ++votes[layer.kin].at(layer.roots);
        std::map<std::string, int> sums;
        for (DenseLayer& layer : m_layers) {
            const std::array<int, 3>& counts = votes[layer.kin];
            const auto usual = static_cast<int>(std::max_element(counts.begin(), counts.end()) - counts.begin());
            if (counts.at(usual) > counts.at(layer.roots)) layer.roots = usual;
            sums[layer.attention] += layer.roots;
        }
        for (DenseLayer& layer : m_layers)
            layer.roots =
                layer.headWidth > 1 && (m_isGraph || sums[layer.attention] == layer.rootsWanted) ? layer.roots : 0;
    }

    /// A norm that is too damaged to be known was kept if most of those were that feed the same kinds of layers.
    void findKept() {
        std::map<std::string, std::set<Words>> kinds;
        for (const DenseLayer& layer : m_layers) {
            if (layer.folded) kinds[layer.folded->gamma].insert({kinOf(layer.folded->gamma), layer.kin});
        }
        std::map<std::set<Words>, int> votes;
        std::map<std::string, std::string> betas;
        for (const DenseLayer& layer : m_layers) {
            for (const Feeder& feeder : layer.feeders) betas.emplace(feeder.gamma, feeder.beta);
        }
        for (const auto& [gamma, name] : betas) {
            const TensorEntry* beta = m_source.find(name);
            if (m_shown.shows(entry(gamma)) || (beta != nullptr && !isConstant({beta}) && m_shown.shows(*beta)))
                m_kept.insert(gamma);
            votes[kinds[gamma]] += m_kept.contains(gamma) ? 1 : -1;
        }
        for (const auto& [gamma, kind] : kinds) {
            if (!kind.empty() && votes[kind] > 0) m_kept.insert(gamma);
        }
    }

    void followSiblings() {
        // No label stands for a layer that is as it was.
        std::map<Words, std::map<Words, int>> votes;
        for (const DenseLayer& layer : m_layers) {
            if (layer.folded || layer.unchanged) ++votes[layer.kin][layer.folded ? layer.folded->label : Words{}];
        }
        for (DenseLayer& layer : m_layers) {
            std::map<Words, int>& counts = votes[layer.kin];
            int most = layer.folded ? counts[layer.folded->label] : layer.unchanged ? counts[{}] : 0;
            if (counts[{}] > most) std::tie(most, layer.folded) = std::pair(counts[{}], std::nullopt);
            for (const Feeder& feeder : layer.feeders) {
                // Only the first block can follow a norm outside the blocks.
                if (counts[feeder.label] > most && feeder.label[0] != "outside")
                    std::tie(most, layer.folded) = std::pair(counts[feeder.label], feeder);
            }
        }
    }

    /// Queries, keys and values follow one norm. If that is gone, none of them can have been left as it was.
    void followParallelLayers() {
        std::map<std::string, std::string> norms;
        for (const DenseLayer& layer : m_layers) {
            if (layer.folded && !layer.unit.empty() && !namesCrossAttention(layer.weight))
                norms.emplace(layer.unit, layer.folded->gamma);
        }
        for (DenseLayer& layer : m_layers) {
            const auto norm = norms.find(layer.unit);
            if (layer.folded || (!m_isGraph && branchNamedBy(layer.weight) == Branch::Unknown) || norm == norms.end() ||
                (layer.unchanged && m_kept.contains(norm->second)))
                continue;
            const auto feeder = std::ranges::find(layer.feeders, norm->second, &Feeder::gamma);
            if (feeder != layer.feeders.end()) layer.folded = *feeder;
        }
    }

    /// Whether the target's layer reads the norm's result between its scale and its shift. Only that went into it then.
    bool readsScaled(const std::string& weight, const Feeder& feeder) {
        const auto partnerOf = [&](const TensorEntry* own) {
            const ShownValues::Match match =
                own != nullptr ? m_shown.likeliest(Formula("x"), {{"x", *own}}) : ShownValues::Match{};
            return match.likeness >= kSurelyShown && match.entry->use ? &*match.entry->use : nullptr;
        };
        const ConstantUse* scale = partnerOf(m_source.find(feeder.gamma));
        const ConstantUse* shift = partnerOf(m_source.find(feeder.beta));
        const auto liesBetween = [&](const TensorEntry* each) {
            return each->use && feeds(*scale, *each->use) && (shift == nullptr || !feeds(*shift, *each->use));
        };
        return scale != nullptr &&
               m_shown.likenessTo(Formula("x"), {{"x", entry(weight)}}, liesBetween) >= kSurelyShown;
    }

    /// Whether one operator alone reads the result of the target's scale, so that no shift is left for others.
    bool hasOneReader(const Feeder& feeder) {
        const auto [scale, likeness] = m_shown.likeliest(Formula("x"), {{"x", entry(feeder.gamma)}});
        return likeness >= kSurelyShown &&
               isReadOnlyBy(scale->use, [](const auto& step) { return step.readers.size() == 1; });
    }

    void fold(const DenseLayer& layer, const Feeder& feeder) {
        const std::string& weight = layer.weight;
        const bool keepsWeight = readsScaled(weight, feeder);
        const bool isSpent = !m_kept.contains(feeder.gamma) || (keepsWeight && hasOneReader(feeder));
        const auto compute = [&](const std::string& name, const Formula& formula, const Checkpoint::Operands& operands,
                                 const std::string& input) {
            // A norm that was kept has a partner of its own.
            std::vector<std::string> inputs;
            if (isSpent) m_source.usedUp.insert(inputs.emplace_back(input));
            m_source.compute(name, Computation::Kind::AfterNorm, formula, operands, inputs);
        };
        if (!feeder.beta.empty() && !layer.bias.empty())
            compute(layer.bias, Formula(withBeta(layer)),
                    {{"weight", entry(weight)}, {"beta", vectorNamed(feeder.beta)}}, feeder.beta);
        if (!keepsWeight) compute(weight, Formula(withGamma(layer)), {{"gamma", entry(feeder.gamma)}}, feeder.gamma);
    }

    Checkpoint& m_source;
    ShownValues m_shown;
    const ModelConfig& m_config;
    bool m_isGraph;  ///< The source is.
    std::map<std::int64_t, double> m_halfScaled;
    bool m_mayBeScaled;
    double m_kerasHeadWidth = 0;
    std::vector<DenseLayer> m_layers;
    std::map<std::string, std::vector<std::string>> m_norms;  ///< Their gammas, by block.
    std::string m_lastEncoderBlock;
    std::set<std::string> m_kept;
};

}  // namespace

void foldIntoDenseLayers(Checkpoint& source, const Checkpoint& target, const ModelConfig& config,
                         const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop) {
    if (target.isGraph()) DenseFolder(source, target, config, settled, cache).run(stop);
}

}  // namespace layoutscope::auditing
