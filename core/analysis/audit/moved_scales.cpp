// No file records the factors. They are read off both ends of the move, and count only where those agree, so that a
// tensor that is merely scaled wrongly still fails.

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

using schemes::isAmong;
using Factors = std::vector<float>;

/// Layers whose outputs others take as they are. The first row that a block has gets each of its takers.
struct Neighbours {
    std::string_view givers;
    std::string_view takers;
    bool sameScope = false;
};

constexpr std::string_view kFeedForward =
    "gate_proj up_proj gate_up_proj w1 w3 gate shared_expert_gate fc1 c_fc dense_h_to_4h";
constexpr std::string_view kValueLayers = "v_proj qkv_proj wv";
constexpr std::array<Neighbours, 7> kNeighbours{{
    {"pre_feedforward_layernorm", kFeedForward},
    {"post_attention_layernorm final_layer_norm ln_2 ffn_norm", kFeedForward},
    {"input_layernorm self_attn_layer_norm ln_1 attention_norm",
     "q_proj k_proj v_proj qkv_proj query_key_value W_pack q_a_proj kv_a_proj_with_mqa wq wk wv wqkv"},
    {"input_layernorm ln_1", kFeedForward},
    {kValueLayers, "o_proj out_proj dense wo", true},
    {"up_proj gate_up_proj w3", "down_proj w2", true},
    {"fc1", "fc2", true},
}};

/// These are sizes of a factor's logarithm. Rounding and quantisers' gains stay below the first.
constexpr double kLeastMove = 0.02;
constexpr double kLeastGainError = 0.06;
/// Two readings agree if they differ by no more than this share of the move.
constexpr double kMostMisfit = 0.3;
/// A move is measured at this quantile of its factors.
constexpr double kMost = 0.75;
constexpr std::int64_t kRowsShowingColumns = 256;

/// By least squares, what each row or each column was multiplied by. NaN where the source is zero.
Factors gainsOf(const Values& before, const Values& after, bool byRow, float offset) {
    const std::int64_t rows = before.shape()[0];
    const std::int64_t columns = before.count() / rows;
    std::vector<double> products(byRow ? rows : columns);
    std::vector<double> squares(products.size());
    Factors a(columns);
    Factors b(columns);
    for (std::int64_t row = 0; row < rows; row += byRow ? 1 : rows / kRowsShowingColumns + 1) {
        before.read({row * columns, (row + 1) * columns}, a.data());
        after.read({row * columns, (row + 1) * columns}, b.data());
        for (std::int64_t column = 0; column < columns; ++column) {
            products[byRow ? row : column] += double{a[column] + offset} * (b[column] + offset);
            squares[byRow ? row : column] += double{a[column] + offset} * (a[column] + offset);
        }
    }
    Factors gains(products.size());
    std::ranges::transform(products, squares, gains.begin(),
                           [](double x, double y) { return static_cast<float>(x / y); });
    return gains;
}

bool isUsable(float factor) {
    return std::isfinite(factor) && factor > 0;
}

/// The value that this share of the logarithms of a[i] * b[i] lie below, less `centre`, as magnitudes if it is given.
double logQuantile(const Factors& a, const Factors& b, double share, std::optional<double> centre = {}) {
    std::vector<double> logs;
    for (std::size_t i = 0; i < a.size(); ++i) {
        const float product = a[i] * (b.empty() ? 1 : b[i]);
        if (isUsable(product)) logs.push_back(centre ? std::abs(std::log(product) - *centre) : std::log(product));
    }
    if (2 * logs.size() <= a.size()) return NAN;
    const auto at = logs.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(logs.size() - 1));
    std::ranges::nth_element(logs, at);
    return *at;
}

/// Whether the factors undo each other, once each side's own gain is taken out unless `exactly` is set.
bool undoEachOther(const Factors& a, const Factors& b, bool exactly) {
    const double move = logQuantile(a, {}, kMost, exactly ? 0 : logQuantile(a, {}, 0.5));
    const double gain = logQuantile(a, b, 0.5);
    return move >= kLeastMove && logQuantile(a, b, 0.5, gain) <= kMostMisfit * move &&
           (!exactly || std::abs(gain) <= std::min(kLeastGainError, kMostMisfit * move));
}

Factors reciprocalsOf(Factors factors) {
    for (float& factor : factors) factor = 1 / factor;
    return factors;
}

/// What the giver's outputs were multiplied by, from its own gains and its takers'. Empty if nothing was moved.
Factors factorsFrom(Factors own, const std::vector<Factors>& takers) {
    for (const bool exactly : {true, false}) {
        for (const Factors& taker : takers) {
            if (!undoEachOther(own, taker, exactly)) continue;
            // If one is off by a gain, it is the taker when another undoes the giver exactly. Else AWQ's habit decides:
            // its largest and smallest factors undo each other.
            const auto imbalance = [](const Factors& each) {
                return std::abs(logQuantile(each, {}, 0) + logQuantile(each, {}, 1));
            };
            const bool blamesGiver = !exactly && (takers.size() > 1 || imbalance(own) > imbalance(taker));
            const auto gain = static_cast<float>(blamesGiver ? std::exp(logQuantile(own, taker, 0.5)) : 1);
            for (std::size_t i = 0; i < own.size(); ++i)
                own[i] = isUsable(own[i]) ? own[i] / gain : isUsable(taker[i]) ? 1 / taker[i] : 1;
            return own;
        }
    }
    // Takers that agree with each other show a giver that was left as it was.
    if (takers.size() < 2 || !undoEachOther(reciprocalsOf(takers[0]), takers[1], true)) return {};
    Factors factors = reciprocalsOf(takers[0]);
    std::ranges::replace_if(factors, std::not_fn(isUsable), 1);
    return factors;
}

class ScaleMover {
public:
    ScaleMover(Checkpoint& source, const PartnerValues& partnerOf, const ModelConfig& config)
        : m_source(source), m_partnerOf(partnerOf), m_config(config) {}

    [[nodiscard]] bool hasChangedNorm(const std::vector<std::string>& weights) const {
        return std::ranges::any_of(weights, [&](const std::string& name) {
            const auto gives = [&](const Neighbours& row) { return isAmong(leafOf(layerOf(name)), row.givers); };
            return m_source.find(name)->shape.size() == 1 && std::ranges::any_of(kNeighbours, gives) &&
                   logQuantile(gainsIn(name, true), {}, kMost, 0) >= kLeastMove;
        });
    }

    void moveWithin(const std::vector<std::string>& weights, bool fromNorms, const std::stop_token& stop) {
        std::set<std::string> taken;
        for (const auto& [givers, takers, sameScope] : kNeighbours) {
            for (const std::string& giver : sameScope == fromNorms ? std::vector<std::string>{} : weights) {
                if (!isAmong(leafOf(layerOf(giver)), givers)) continue;
                // Beside a norm after the feed-forward layers, this one belongs to the attention's result.
                if (giver.ends_with("post_attention_layernorm.weight") &&
                    m_source.find(scopeOf(layerOf(giver)) + "post_feedforward_layernorm.weight") != nullptr)
                    continue;
                if (stop.stop_requested()) throw Cancelled();
                std::vector<std::string> names;
                for (const std::string& taker : weights) {
                    const bool near = !sameScope || scopeOf(layerOf(taker)) == scopeOf(layerOf(giver));
                    if (near && isAmong(leafOf(layerOf(taker)), takers) && taken.insert(taker).second)
                        names.push_back(taker);
                }
                move(giver, names);
            }
        }
    }

private:
    /// Empty unless both sides have it in one shape.
    [[nodiscard]] Factors gainsIn(const std::string& name, bool byRow) const {
        const std::optional<Values> after = m_partnerOf(name);
        const std::optional<Values> before = after ? tryToOpen({m_source.find(name)}) : std::nullopt;
        if (!before || before->shape() != after->shape() || before->shape().empty()) return {};
        if (before->shape().size() > 1) return gainsOf(*before, *after, byRow, 0);
        const Shape row{1, before->count()};
        const Layout plain = Layout::plain(before->shape());
        return gainsOf(before->laidOut(plain, row), after->laidOut(plain, row), false, hasOneLess(name) ? 1 : 0);
    }

    /// Gemma's norms multiply by 1 more than they hold, until a converter adds it.
    [[nodiscard]] bool hasOneLess(const std::string& name) const {
        const std::shared_ptr<const Computation> computation = m_source.computationOf(name);
        return m_source.find(name)->shape.size() == 1 &&
               m_config.text({"model_type"}).value_or("").starts_with("gemma") &&
               !(computation && computation->has(Computation::Kind::Declared));
    }

    /// For each of a taker's inputs, the giver's output that it is, counted within the part that the taker gets. Under
    /// grouped queries, several heads in a row read one head of values.
    [[nodiscard]] std::vector<std::int64_t> outputsReadBy(const std::string& giver, const std::string& taker) const {
        const Shape& shape = m_source.find(taker)->shape;
        std::vector<std::int64_t> outputs(shape.size() == 2 ? shape[1] : 0);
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

    void move(const std::string& giver, std::vector<std::string> takers) {
        const Shape shape = m_source.find(giver)->shape;
        const bool isFused =
            giver.find("qkv_proj") != std::string::npos || giver.find("gate_up_proj") != std::string::npos;
        std::erase_if(takers, [&](const std::string& taker) {
            const std::vector<std::int64_t> read = outputsReadBy(giver, taker);
            return shape.empty() || read.empty() || read.back() >= shape[0] || (read.back() + 1 < shape[0] && !isFused);
        });
        Factors all = takers.empty() ? Factors{} : gainsIn(giver, true);
        if (all.empty()) return;
        const std::vector<std::int64_t> outputs = outputsReadBy(giver, takers[0]);
        // Only the last part of a fused giver goes to the taker.
        const std::int64_t first = std::ssize(all) - outputs.back() - 1;
        Factors own;
        for (const std::int64_t output : outputs) own.push_back(all[first + output]);
        std::vector<Factors> gains;
        gains.reserve(takers.size());
        for (const std::string& taker : takers) gains.push_back(gainsIn(taker, false));
        std::erase_if(gains, [&](const Factors& each) { return each.size() != own.size(); });
        const Factors factors = factorsFrom(own, gains);
        if (factors.empty()) return;

        constexpr Computation::Kind kKind = Computation::Kind::Rescaled;
        for (const std::string& taker : takers)
            m_source.compute(taker, kKind, Formula("x / along(1, factors)"), {{"factors", entryOf(factors)}}, {});
        std::ranges::fill(all, 1);
        for (std::size_t i = 0; i < outputs.size(); ++i) all[first + outputs[i]] = factors[i];
        m_source.compute(giver, kKind, Formula(hasOneLess(giver) ? "(x + 1) * factors - 1" : "x * factors"),
                         {{"factors", entryOf(all)}}, {});
        if (const std::string bias = scopeOf(giver) + "bias"; m_source.find(bias) != nullptr)
            m_source.compute(bias, kKind, Formula("x * factors"), {{"factors", entryOf(all)}}, {});
    }

    Checkpoint& m_source;
    const PartnerValues& m_partnerOf;
    const ModelConfig& m_config;
};

}  // namespace

void moveScales(Checkpoint& source, const PartnerValues& partnerOf, const ModelConfig& config,
                const std::set<std::string>& settled, const std::stop_token& stop) {
    // A block's names agree up to their first number.
    std::map<std::string, std::vector<std::string>> blocks;
    for (const TensorEntry& entry : source.listing()->tensors) {
        const auto number =
            std::ranges::adjacent_find(entry.name, [](char a, char b) { return isDigit(a) && b == '.'; });
        if (entry.name.ends_with(".weight") && !settled.contains(entry.name))
            blocks[std::string(entry.name.begin(), number) + (number == entry.name.end() ? '.' : *number)].push_back(
                entry.name);
    }
    ScaleMover mover(source, partnerOf, config);
    // Norms are small, so they are looked at first. Most conversions leave them all as they were.
    const auto showsMove = [&](const auto& block) { return mover.hasChangedNorm(block.second); };
    if (std::ranges::none_of(blocks, showsMove)) return;
    for (const bool fromNorms : {true, false}) {
        for (const auto& [block, weights] : blocks) mover.moveWithin(weights, fromNorms, stop);
    }
}

}  // namespace layoutscope::auditing
