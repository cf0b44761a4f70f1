// No file records the factors. They are read off both ends of the move, and count only where those agree, so that a
// tensor that is merely scaled wrongly still fails. Under new names, a matrix is found by its signs, and a norm as the
// vector that undoes what its takers show.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/factors.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/audit/sign_index.h"
#include "core/analysis/search/mend_search.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/quantisation.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

using schemes::isAmong;

/// Layers whose outputs others take as they are. The first row that a block has gets each of its takers.
struct Neighbours {
    std::string_view givers;
    std::string_view takers;
    bool sameScope = false;
};

constexpr std::string_view kFeedForward =
    "gate_proj up_proj gate_up_proj w1 w3 gate shared_expert_gate fc1 c_fc fc_in dense_h_to_4h ffn_gate ffn_up "
    "ffn_gate_inp";
constexpr std::string_view kNormsOfBothUnits = "input_layernorm ln_1";
constexpr std::string_view kValueLayers = "v_proj qkv_proj wv attn_v";
constexpr std::array<Neighbours, 8> kNeighbours{{
    {"pre_feedforward_layernorm", kFeedForward},
    {"post_attention_layernorm final_layer_norm ln_2 ffn_norm", kFeedForward},
    {"input_layernorm self_attn_layer_norm ln_1 attention_norm attn_norm",
     "q_proj k_proj v_proj qkv_proj query_key_value c_attn W_pack q_a_proj kv_a_proj_with_mqa wq wk wv wqkv attn_q "
     "attn_k attn_v attn_qkv"},
    {kNormsOfBothUnits, kFeedForward},
    {"encoder_attn_layer_norm ln_cross_attn", "q_proj q_attn"},
    {kValueLayers, "o_proj out_proj dense wo attn_output", true},
    {"up_proj gate_up_proj w3 ffn_up", "down_proj w2 ffn_down", true},
    {"fc1", "fc2", true},
}};
/// Some models, such as BART, run these after their layers. The others end their stack with a further norm.
constexpr std::string_view kNormsOfEitherPlace =
    "self_attn_layer_norm encoder_attn_layer_norm final_layer_norm ln_1 ln_2";

bool hasFittedScales(const TensorEntry& entry) try {
    return entry.use && entry.quantised && entry.quantised->describe && entry.quantised->describe().fitsScales;
} catch (const Error& error) {
    passOnLackOfRoom(error);
    return false;
}

/// Whether its layer is among the givers or the takers of any row.
bool isListed(const std::string& name, std::string_view Neighbours::* side) {
    return std::ranges::any_of(kNeighbours,
                               [&](const Neighbours& row) { return isAmong(leafOf(layerOf(name)), row.*side); });
}

/// So many of a norm's channels tell which vector it became.
constexpr std::int64_t kChannelsShowingNorm = 128;

/// The dense weights that an operator's result goes into, perhaps quantised. Empty if anything else takes it.
Entries weightsFedBy(const Wiring& wiring, std::int64_t order,
                     const std::map<std::int64_t, const TensorEntry*>& denseAt) {
    const auto quantises = [](const Wiring::Read& read) {
        return read.role == ConstantRole::Scale || read.role == ConstantRole::ZeroPoint;
    };
    Entries weights;
    std::set<std::int64_t> reached{order};
    for (auto at = reached.begin(); at != reached.end(); ++at) {
        const Wiring::Operator& step = wiring.operators[*at];
        if (denseAt.contains(*at)) {
            weights.push_back(denseAt.at(*at));
        } else if (*at == order || (!step.constants.empty() && std::ranges::all_of(step.constants, quantises))) {
            reached.insert(step.readers.begin(), step.readers.end());
        } else {
            return {};
        }
    }
    return weights;
}

class ScaleMover {
public:
    ScaleMover(Checkpoint& source, Checkpoint& target, const PartnerValues& partnerOf, const ModelConfig& config,
               LayoutCache& cache)
        : m_source(source),
          m_target(target),
          m_partnerOf(partnerOf),
          m_config(config),
          m_cache(cache),
          m_shown(target, cache),
          m_inputAxis(keepsInputsFirst(*source.listing()) ? 0 : 1) {}

    [[nodiscard]] bool hasChangedNorm(const std::vector<std::string>& weights) {
        return std::ranges::any_of(weights, [&](const std::string& name) {
            if (m_source.find(name)->shape.size() != 1 || !isListed(name, &Neighbours::givers)) return false;
            const Factors gains = gainsIn(name, true);
            return gains.empty() ? !m_shown.shows(*m_source.find(name)) : movesMost(gains);
        });
    }

    /// Where only takers show a move, it counts if another shows at both ends. A graph that folds each norm into its
    /// takers has none.
    void moveWhatTakersShow() {
        for (const auto& move : std::exchange(m_shownByTakers, {})) {
            if (m_hasMoved) move();
        }
    }

    /// A graph may instead multiply the takers' input by the factors as it runs.
    void followMultipliers(const std::set<std::string>& settled, const std::stop_token& stop) {
        std::map<std::int64_t, const TensorEntry*> denseAt;
        for (const TensorEntry& entry : m_target.listing()->tensors) {
            if (entry.use && (entry.use->axes == "oi" || entry.use->axes == "io")) denseAt[entry.use->order] = &entry;
        }
        const Checkpoint before(std::make_shared<const Listing>(*m_source.listing()));
        ShownValues inSource(before, m_cache);
        SignIndex sources(*before.listing());
        for (const TensorEntry& factors : m_target.listing()->tensors) {
            const std::optional<ConstantUse>& use = factors.use;
            if (!use || !use->wiring || use->role != ConstantRole::Weight || !isAmong(use->op, "Mul Multiply MUL"))
                continue;
            if (stop.stop_requested()) throw Cancelled();
            const Entries weights = weightsFedBy(*use->wiring, use->order, denseAt);
            const auto takesAll = [&](const TensorEntry* weight) {
                return weight->use->wiring == use->wiring &&
                       Piece{weight}.shape().at(weight->use->axes.find('i')) == Piece{&factors}.count();
            };
            if (!weights.empty() && std::ranges::all_of(weights, takesAll) && !inSource.shows(factors))
                followMultiplier(factors, weights, sources, settled);
        }
    }

    void moveWithin(const std::vector<std::string>& weights, bool fromNorms, const std::stop_token& stop) {
        std::set<std::string> taken;
        std::map<std::string, std::vector<std::string>> moves;
        for (const auto& [givers, takers, sameScope] : kNeighbours) {
            for (const std::string& giver : sameScope == fromNorms ? std::vector<std::string>{} : weights) {
                if (!isAmong(leafOf(layerOf(giver)), givers) ||
                    !(fromNorms ? precedesLayers(giver) : passesFactorsOn(giver, weights)))
                    continue;
                // Only a block's one norm feeds both of its units.
                const auto isOtherNorm = [&](const std::string& name) {
                    return name != giver && m_source.find(name)->shape.size() == 1 &&
                           blockOf(name) + "." == scopeOf(layerOf(name));
                };
                if (givers == kNormsOfBothUnits && std::ranges::any_of(weights, isOtherNorm)) continue;
                for (const std::string& taker : weights) {
                    const bool near = sameScope ? scopeOf(layerOf(taker)) == scopeOf(layerOf(giver))
                                                : namesCrossAttention(taker) == namesCrossAttention(giver);
                    if (near && isAmong(leafOf(layerOf(taker)), takers) && taken.insert(taker).second)
                        moves[giver].push_back(taker);
                }
            }
        }
        for (auto& [giver, takers] : moves) {
            if (stop.stop_requested()) throw Cancelled();
            if (fromNorms) addUnlistedTakers(giver, takers, weights);
            const std::size_t pending = m_shownByTakers.size();
            if (move(giver, takers) || !fromNorms || !findMends(giver, takers[0], stop)) continue;
            m_shownByTakers.resize(pending);
            move(giver, takers);
        }
    }

private:
    /// Whether only the layers after a norm take its result, and not the residual stream too.
    [[nodiscard]] bool precedesLayers(const std::string& norm) const {
        // Beside a norm after the feed-forward layers, this one belongs to the attention's result.
        if (m_config.text({"apply_residual_connection_post_layernorm"}) == "true" ||
            (norm.ends_with("post_attention_layernorm.weight") &&
             m_source.find(scopeOf(layerOf(norm)) + "post_feedforward_layernorm.weight") != nullptr))
            return false;
        const std::string stack = scopeOf(layerOf(blockOf(norm)));
        const auto endsStack = [&](std::string_view last) {
            return m_source.find(fmt::format("{}{}.weight", stack, last)) != nullptr;
        };
        return !isAmong(leafOf(layerOf(norm)), kNormsOfEitherPlace) ||
               std::ranges::any_of(split("ln_f layer_norm final_layer_norm norm", ' '), endsStack);
    }

    /// Whether factors on a projection's outputs reach the next one: of activations only ReLU lets them, and no norm.
    [[nodiscard]] bool passesFactorsOn(const std::string& giver, const std::vector<std::string>& weights) const {
        const std::string layer = leafOf(layerOf(giver));
        const auto lacks = [&](const char* gate) { return m_source.find(scopeOf(layerOf(giver)) + gate) == nullptr; };
        // Only a gate beside it shows that no activation follows.
        const std::optional<std::string> activation = m_config.text({"activation_function", "hidden_act"});
        const bool isActivated = layer == "fc1" || (layer == "ffn_up" && lacks("ffn_gate.weight")) ||
                                 (layer == "up_proj" && activation && lacks("gate_proj.weight"));
        if (isActivated && activation != "relu") return false;
        return std::ranges::none_of(weights, [&](const std::string& name) {
            return scopeOf(layerOf(name)) == scopeOf(layerOf(giver)) &&
                   isAmong(leafOf(layerOf(name)), "attn_sub_norm ffn_sub_norm inner_attn_ln ffn_layernorm v_norm");
        });
    }

    /// Any other dense layer in a taker's own module reads the norm too, as a router or an attention's gate does.
    void addUnlistedTakers(const std::string& norm, std::vector<std::string>& takers,
                           const std::vector<std::string>& weights) const {
        const std::string block = scopeOf(layerOf(norm));
        const auto moduleOf = [&](const std::string& name) { return name.substr(0, name.find('.', block.size())); };
        std::set<std::string> modules;
        for (const std::string& taker : namesCrossAttention(norm) ? std::vector<std::string>{} : takers)
            modules.insert(moduleOf(taker));
        std::ranges::copy_if(weights, std::back_inserter(takers), [&](const std::string& name) {
            return modules.contains(moduleOf(name)) && !isListed(name, &Neighbours::takers) &&
                   !namesClosingLayer(name) && !isAmong(leafOf(layerOf(name)), "fc_out q_b_proj kv_b_proj");
        });
    }

    /// Whether the target lacks a vector of the source that has this many values.
    bool hasLostVector(std::int64_t count) {
        return std::ranges::any_of(m_source.listing()->tensors, [&](const TensorEntry& entry) {
            return Piece{&entry}.count() == count && !m_source.usedUp.contains(entry.name) && !m_shown.shows(entry);
        });
    }

    void followMultiplier(const TensorEntry& multiplier, const Entries& weights, SignIndex& sources,
                          const std::set<std::string>& settled) {
        const std::optional<Values> values = tryToOpen({&multiplier});
        if (!values) return;
        Factors factors(values->count());
        values->read({0, values->count()}, factors.data());
        std::vector<std::pair<TensorEntry, std::size_t>> takers;
        bool isUndone = false;
        for (const TensorEntry* weight : weights) {
            const std::optional<Values> after = tryToOpen({weight});
            const std::optional<SignIndex::Match> match = after ? sources.find(*after) : std::nullopt;
            if (!match || settled.contains(match->entry.name)) continue;
            const std::size_t axis = (weight->use->axes == "oi") != match->transposed ? 1 : 0;
            takers.emplace_back(match->entry, axis);
            const Values before = Piece{&match->entry}.values();
            isUndone = isUndone ||
                       undoInPart(factors, gainsOf(before, orderedLike(before, *after, match->transposed), axis == 0));
        }
        // It may also be a norm that is too damaged to be known.
        if (takers.empty() || (!isUndone && hasLostVector(values->count()))) return;
        m_target.usedUp.insert(multiplier.name);
        for (auto& [taker, axis] : takers) {
            // A tied head changes, and the embedding does not.
            if (namesEmbedding(taker.name) || (taker.use && taker.use->axes == "ec")) {
                taker.name += " (as the head)";
                m_source.add(taker);
            }
            m_source.compute(taker.name, Computation::Kind::Rescaled,
                             Formula(fmt::format("x / along({}, factors)", axis)), {{"factors", multiplier}}, {});
        }
    }

    static Values orderedLike(const Values& before, const Values& after, bool transposed) {
        return transposed ? after.takenAs(layoutOf({1, 0}, before.shape())) : after;
    }

    /// Empty unless both sides have it in one shape.
    [[nodiscard]] Factors gainsIn(const std::string& name, bool ofOutputs) {
        const std::optional<Values> before = tryToOpen({m_source.find(name)});
        std::optional<Values> after = m_partnerOf(name);
        if (const auto mended = after && !m_mends.empty() ? search::withMends(*after, m_mends) : std::nullopt)
            after = mended;
        if (before && before->shape().size() == 2 && (!after || after->shape() != before->shape())) {
            if (!m_signs) m_signs.emplace(*m_target.listing());
            if (const auto match = m_signs->find(*before))
                after = orderedLike(*before, Piece{&match->entry}.values(), match->transposed);
        }
        if (!before || !after || before->shape() != after->shape() || before->shape().empty()) return {};
        if (before->shape().size() > 1) return gainsOf(*before, *after, ofOutputs == (m_inputAxis == 1));
        return gainsOfNorm(name, *before, *after, before->count());
    }

    /// Of its first `count` channels.
    [[nodiscard]] Factors gainsOfNorm(const std::string& name, const Values& before, const Values& after,
                                      std::int64_t count) const {
        const float offset = hasOneLess(name) ? 1 : 0;
        Factors old(count);
        Factors gains(count);
        before.read({0, count}, old.data());
        after.read({0, count}, gains.data());
        for (std::int64_t i = 0; i < count; ++i) gains[i] = (gains[i] + offset) / (old[i] + offset);
        return gains;
    }

    /// The gains of the vector that comes nearest to undoing a taker's, or else NaN.
    [[nodiscard]] Factors gainsOfRenamedNorm(const std::string& name, const std::vector<TakerGains>& takers) const {
        const std::optional<Values> before = tryToOpen({m_source.find(name)});
        if (!before) return {};
        const std::int64_t count = std::min(before->count(), kChannelsShowingNorm);
        const auto misfitOf = [&](const Values& after) {
            const Factors gains = gainsOfNorm(name, *before, after, count);
            double least = HUGE_VAL;
            for (const TakerGains& taker : takers) least = std::fmin(least, misfitBetween(gains, taker.gains));
            return least;
        };
        // A norm that was folded into its takers is as good as ones, which a vector must clearly beat.
        const TensorEntry ones = entryOf(Factors(count, hasOneLess(name) ? 0 : 1));
        double least = misfitOf(Piece{&ones}.values()) / 2;
        Factors best(before->count(), NAN);
        for (const TensorEntry& entry : m_target.listing()->tensors) {
            const std::optional<Values> after =
                Piece{&entry}.count() == before->count() ? tryToOpen({&entry}) : std::nullopt;
            if (const double misfit = after ? misfitOf(*after) : HUGE_VAL; misfit < least)
                std::tie(best, least) = std::pair(gainsOfNorm(name, *before, *after, before->count()), misfit);
        }
        return best;
    }

    /// Gemma's norms multiply by 1 more than they hold, until a converter adds it.
    [[nodiscard]] bool hasOneLess(const std::string& name) const {
        const std::shared_ptr<const Computation> computation = m_source.computationOf(name);
        return m_source.listing()->format != "gguf" &&
               namesNormAddingOne(name, m_config.text({"model_type"}).value_or("")) &&
               !(computation && computation->has(Computation::Kind::Declared));
    }

    /// For each of a taker's inputs, the giver's output that it is, counted within the part that the taker gets. Under
    /// grouped queries, several heads in a row read one head of values.
    [[nodiscard]] std::vector<std::int64_t> outputsReadBy(const std::string& giver, const std::string& taker) const {
        const Shape& shape = m_source.find(taker)->shape;
        std::vector<std::int64_t> outputs(shape.size() == 2 ? shape[m_inputAxis] : 0);
        const auto headsBy = [&](const char* key) {
            return parseInteger(m_config.text({key}).value_or("")).value_or(0);
        };
        const std::int64_t heads = headsBy("num_attention_heads");
        const std::int64_t valueHeads = headsBy("num_key_value_heads");
        const bool isGrouped = isAmong(leafOf(layerOf(giver)), kValueLayers) && valueHeads > 0 && heads > valueHeads &&
                               heads % valueHeads == 0 && std::ssize(outputs) % heads == 0;
        const std::int64_t width = isGrouped ? std::ssize(outputs) / heads : 1;
        for (std::int64_t i = 0; i < std::ssize(outputs); ++i)
            outputs[i] = isGrouped ? i / width / (heads / valueHeads) * width + i % width : i;
        return outputs;
    }

    /// Codes that were packed wrongly hide their factors, and the factors hide that fault. A norm's factors bring it
    /// out in a taker, and the other weights then have it too.
    bool findMends(const std::string& norm, const std::string& taker, const std::stop_token& stop) {
        const std::optional<Values> after = m_partnerOf(taker);
        const Factors factors = gainsIn(norm, true);
        const Shape shape = m_source.find(taker)->shape;
        if (!m_mends.empty() || !after || !after->weight() || !movesMost(factors) || shape.size() != 2 ||
            shape[m_inputAxis] != std::ssize(factors) || !tryToOpen({m_source.find(taker)}) || m_searchesLeft-- <= 0)
            return false;
        const Values moved = valuesOf(Formula(fmt::format("x / along({}, factors)", m_inputAxis)),
                                      {{"x", *m_source.find(taker)}, {"factors", entryOf(factors)}});
        const auto found =
            search::findMending(moved, *after, std::array{Layout::plain(shape)}, {Tolerance::Kind::Cast}, stop);
        if (found) m_mends = found->mending->mends;
        return found.has_value();
    }

    /// Whether both ends show it.
    bool move(const std::string& giver, std::vector<std::string> takers) {
        const Shape shape = m_source.find(giver)->shape;
        if (shape.size() == 2 && m_inputAxis == 0) return false;
        const bool isFused =
            giver.find("qkv_proj") != std::string::npos || giver.find("gate_up_proj") != std::string::npos;
        std::erase_if(takers, [&](const std::string& taker) {
            const std::vector<std::int64_t> read = outputsReadBy(giver, taker);
            return shape.empty() || read.empty() || read.back() >= shape[0] || (read.back() + 1 < shape[0] && !isFused);
        });
        if (takers.empty()) return false;
        const std::vector<std::int64_t> outputs = outputsReadBy(giver, takers[0]);
        std::vector<TakerGains> gains;
        gains.reserve(takers.size());
        for (const std::string& taker : takers)
            gains.push_back({gainsIn(taker, false), shape.size() == 1 && isListed(taker, &Neighbours::givers)});
        std::erase_if(gains, [&](const TakerGains& each) { return each.gains.size() != outputs.size(); });
        if (std::ranges::none_of(gains, showsMove, &TakerGains::gains)) return false;
        const Factors all =
            shape.size() == 1 && !m_partnerOf(giver) ? gainsOfRenamedNorm(giver, gains) : gainsIn(giver, true);
        if (all.empty()) return false;
        const auto factorsShownBy = [&](const Factors& ofGiver) {
            // Only the last part of a fused giver goes to the taker.
            Factors own;
            for (const std::int64_t output : outputs) own.push_back(ofGiver[shape[0] - outputs.back() - 1 + output]);
            return factorsFrom(own, gains, shape.size() == 2 && m_fitsScales);
        };
        Factors factors = factorsShownBy(all);
        // A damaged layer's bias may still show its move.
        const TensorEntry* bias = factors.empty() && shape.size() == 2 ? m_source.biasBeside(giver) : nullptr;
        if (const Factors ofBias = bias != nullptr ? gainsIn(bias->name, true) : Factors{}; ofBias.size() == all.size())
            factors = factorsShownBy(ofBias);
        if (!factors.empty()) {
            apply(giver, takers, outputs, factors);
            if (shape.size() == 2 && m_isQuantised) allowNoise(giver, takers, misfitBetween(factors, gains[0].gains));
            m_hasMoved = true;
        } else if (const Factors shown = factorsFromTakers(gains); !shown.empty()) {
            m_shownByTakers.emplace_back([=, this] { apply(giver, takers, outputs, shown); });
        }
        return !factors.empty();
    }

    /// Factors that were read off quantised matrices are a little off, which shows where a quantiser clips. The two
    /// ends typically differ by `misfit`.
    void allowNoise(const std::string& giver, const std::vector<std::string>& takers, double misfit) {
        constexpr double kTimesMisfit = 5;
        constexpr double kMostNoise = 0.03;
        if (!(misfit > 0)) return;
        const double noise = std::min(kTimesMisfit * misfit, kMostNoise);
        m_source.allowRelativeError(giver, noise);
        for (const std::string& taker : takers) m_source.allowRelativeError(taker, noise);
    }

    void apply(const std::string& giver, const std::vector<std::string>& takers,
               const std::vector<std::int64_t>& outputs, const Factors& factors) {
        constexpr Computation::Kind kKind = Computation::Kind::Rescaled;
        for (const std::string& taker : takers)
            m_source.compute(taker, kKind, Formula(fmt::format("x / along({}, factors)", m_inputAxis)),
                             {{"factors", entryOf(factors)}}, {});
        Factors all(m_source.find(giver)->shape[0], 1);
        for (std::size_t i = 0; i < outputs.size(); ++i)
            all[std::ssize(all) - outputs.back() - 1 + outputs[i]] = factors[i];
        m_source.compute(giver, kKind, Formula(hasOneLess(giver) ? "(x + 1) * factors - 1" : "x * factors"),
                         {{"factors", entryOf(all)}}, {});
        if (const std::string bias = scopeOf(giver) + "bias"; m_source.find(bias) != nullptr)
            m_source.compute(bias, kKind, Formula("x * factors"), {{"factors", entryOf(all)}}, {});
    }

    Checkpoint& m_source;
    Checkpoint& m_target;
    const PartnerValues& m_partnerOf;
    const ModelConfig& m_config;
    LayoutCache& m_cache;
    ShownValues m_shown;
    std::size_t m_inputAxis;           ///< Of the source's dense weights.
    std::optional<SignIndex> m_signs;  ///< Of the target, once a name has failed.
    std::vector<std::function<void()>> m_shownByTakers;
    bool m_fitsScales = std::ranges::any_of(m_target.listing()->tensors, hasFittedScales);
    bool m_isQuantised = hasQuantisedWeights(*m_target.listing());
    bool m_hasMoved = false;
    std::vector<Mend> m_mends;  ///< Of a fault that all quantised weights are taken to have.
    int m_searchesLeft = 3;
};

}  // namespace

void moveScales(Checkpoint& source, Checkpoint& target, const PartnerValues& partnerOf, const ModelConfig& config,
                const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop) {
    // A block's names agree up to their first number.
    std::map<std::string, std::vector<std::string>> blocks;
    for (const TensorEntry& entry : source.listing()->tensors) {
        const auto number =
            std::ranges::adjacent_find(entry.name, [](char a, char b) { return isDigit(a) && b == '.'; });
        if (entry.name.ends_with(".weight") && !settled.contains(entry.name))
            blocks[std::string(entry.name.begin(), number) + (number == entry.name.end() ? '.' : *number)].push_back(
                entry.name);
    }
    ScaleMover mover(source, target, partnerOf, config, cache);
    // Norms are small, so they are looked at first. Most conversions leave them all as they were.
    const bool changesNorms =
        std::ranges::any_of(blocks, [&](const auto& block) { return mover.hasChangedNorm(block.second); });
    if (!changesNorms && !target.isGraph()) return;
    for (const auto& [block, weights] : blocks) {
        if (changesNorms) mover.moveWithin(weights, true, stop);
    }
    mover.moveWhatTakersShow();
    if (target.isGraph()) mover.followMultipliers(settled, stop);
    for (const auto& [block, weights] : blocks) mover.moveWithin(weights, false, stop);
}

}  // namespace layoutscope::auditing
