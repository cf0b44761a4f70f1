#include "core/analysis/audit/rope.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kWidestHead = 1 << 16;
/// Fewer frequencies cannot be told from other numbers.
constexpr std::size_t kFewestFrequencies = 3;
/// From the frequencies to their cosines: an expansion, a product with the positions, and a join.
constexpr int kMostStepsToCosine = 4;
/// A model that was cast to bfloat16 has its frequencies rounded, and then their sines. float16 loses the least ones.
constexpr double kFrequencyShare = 0x1p-7;
constexpr double kFrequencyFloor = 0x1p-23;

/// In radians for each position, the fastest first.
using Frequencies = std::vector<double>;

/// One rope of a config. Gemma 3 has one for each kind of layer.
class Rope {
public:
    /// `scopes` are where its keys may lie, each with its final dot.
    Rope(const ModelConfig& config, std::vector<std::string> scopes, std::string baseKey)
        : m_config(&config), m_scopes(std::move(scopes)), m_baseKey(std::move(baseKey)) {}

    [[nodiscard]] const std::string& baseKey() const { return m_baseKey; }
    [[nodiscard]] double base() const { return m_config->number({m_baseKey}).value_or(1e4); }
    [[nodiscard]] std::string type() const {
        const std::string type =
            m_config->text(keysFor("rope_type")).value_or(m_config->text(keysFor("type")).value_or(""));
        // Dynamic scaling starts past the context that was trained on.
        if (type == "default" || type == "dynamic" || type == "mrope") return "";
        return type == "su" ? "longrope" : type;
    }
    /// How many values of a head it turns. Empty unless the config says that they are only some, since the models of
    /// pictures share a head among two ropes.
    [[nodiscard]] std::optional<double> partialWidth() const {
        const double share = setting("partial_rotary_factor", m_config->number({"rotary_pct"}).value_or(1));
        if (const std::optional<double> stated = m_config->number({"qk_rope_head_dim"})) return stated;
        return share < 1 && m_config->headWidth() > 0 ? std::optional(std::floor(share * m_config->headWidth()))
                                                      : std::nullopt;
    }
    [[nodiscard]] std::vector<float> list(const std::string& key) const { return m_config->numbers(keysFor(key)); }

    /// What each frequency is divided by; empty for an unknown type.
    [[nodiscard]] std::vector<float> factors(double width) const {
        const std::string kind = type();
        if (kind == "longrope") return list("short_factor");
        std::vector<float> factors;
        if (!kind.empty() && kind != "linear" && kind != "llama3" && kind != "yarn") return factors;
        for (int place = 0; place < std::min<double>(width, kWidestHead); place += 2) {
            const double kept = kind == "llama3" ? keptByLlama3(place, width)
                                : kind == "yarn" ? keptByYarn(place, width)
                                                 : static_cast<double>(kind.empty());
            factors.push_back(static_cast<float>(1 / (kept + (1 - kept) / slowing())));
        }
        return factors;
    }

    [[nodiscard]] Frequencies frequencies(double width, const std::vector<float>& factors) const {
        Frequencies all;
        for (double place = 0; const float factor : factors)
            all.push_back(std::pow(base(), -std::exchange(place, place + 2) / width) / factor);
        std::ranges::sort(all, [](double a, double b) { return std::is_gt(std::strong_order(a, b)); });
        return all;
    }

private:
    [[nodiscard]] ModelConfig::Keys keysFor(const std::string& key) const {
        ModelConfig::Keys keys;
        for (const std::string& scope : m_scopes) keys.push_back(scope + key);
        return keys;
    }
    [[nodiscard]] double setting(const std::string& key, double usual) const {
        return m_config->number(keysFor(key)).value_or(m_config->number({key}).value_or(usual));
    }
    [[nodiscard]] double firstContext() const {
        return setting("original_max_position_embeddings", setting("max_position_embeddings", 8192));
    }
    [[nodiscard]] double slowing() const {
        return setting("factor", type() == "yarn" ? setting("max_position_embeddings", 0) / firstContext() : 8);
    }

    /// Both slow the long waves by a factor, keep the short ones, and blend those between. Llama 3 blends by how often
    /// a wave turns in the first context.
    [[nodiscard]] double keptByLlama3(double place, double width) const {
        const double low = setting("low_freq_factor", 1);
        const double turns = firstContext() / (2 * std::numbers::pi * std::pow(base(), place / width));
        return turns <= low ? 0 : std::min(1.0, (turns - low) / (setting("high_freq_factor", 4) - low));
    }

    /// YaRN blends by a wave's place between the two that turn so often.
    [[nodiscard]] double keptByYarn(double place, double width) const {
        const auto placeTurning = [&](double turns) {
            return width / 2 * std::log(firstContext() / (2 * std::numbers::pi * turns)) / std::log(base());
        };
        double first = placeTurning(setting("beta_fast", 32));
        double last = placeTurning(setting("beta_slow", 1));
        if (m_config->text(keysFor("truncate")) != "false")
            std::tie(first, last) = std::pair(std::floor(first), std::ceil(last));
        first = std::max(first, 0.0);
        last = std::min(last, width - 1);
        return 1 - std::clamp((place / 2 - first) / (last == first ? 1e-3 : last - first), 0.0, 1.0);
    }

    const ModelConfig* m_config;
    std::vector<std::string> m_scopes;
    std::string m_baseKey;
};

Rope mainRopeOf(const ModelConfig& config) {
    const ModelConfig::Keys bases{"rope_parameters.rope_theta", "rope_theta", "rotary_emb_base", "global_rope_theta"};
    return {config, {"rope_parameters.", "rope_scaling."}, config.firstKey(bases).value_or("")};
}

/// Those whose base it states, and that some layer uses.
std::vector<Rope> ropesOf(const ModelConfig& config) {
    const std::optional<std::string> layers = config.text({"layer_types"});
    const auto isUsed = [&](const std::string& kind) { return !layers || layers->find(kind) != std::string::npos; };
    std::vector<Rope> ropes;
    for (const std::string kind : {"full_attention", "sliding_attention"}) {
        const std::string scope = "rope_parameters." + kind + ".";
        if (config.number({scope + "rope_theta"}) && isUsed(kind))
            ropes.emplace_back(config, std::vector{scope}, scope + "rope_theta");
    }
    if (!ropes.empty()) return ropes;
    const std::optional<std::string> local = config.firstKey({"rope_local_base_freq", "local_rope_theta"});
    if (local && isUsed("sliding_attention")) ropes.emplace_back(config, std::vector<std::string>{}, *local);
    if (!mainRopeOf(config).baseKey().empty() && (!local || isUsed("full_attention")))
        ropes.push_back(mainRopeOf(config));
    return ropes;
}

bool leadsToCosine(const ConstantUse& use) {
    std::vector<std::int64_t> reached{use.order};
    for (int steps = 0; steps <= kMostStepsToCosine && reached.size() <= kMostStepsToCosine; ++steps) {
        for (const std::int64_t order : std::exchange(reached, {})) {
            const Wiring::Operator& step = use.wiring->operators[order];
            if (equalsIgnoringCase(step.op, "cos")) return true;
            reached.insert(reached.end(), step.readers.begin(), step.readers.end());
        }
    }
    return false;
}

/// The first and the second half of a head turn alike, so a graph may hold each frequency twice.
Frequencies withoutRepeats(Frequencies all) {
    if (std::ranges::any_of(all, [](double each) { return !std::isfinite(each); })) return {};
    std::ranges::sort(all, std::greater{});
    Frequencies once;
    for (std::size_t i = 0; i + 1 < all.size() && all[i] == all[i + 1]; i += 2) once.push_back(all[i]);
    return 2 * once.size() == all.size() ? once : all;
}

/// The row for position 1. Empty unless the rows are angles or their sines, for the positions 0, 1, 2 and so on.
Frequencies firstTurnsIn(const Values& table) {
    constexpr std::int64_t kRowsRead = 3;
    constexpr double kMostMisfit = 0.05;
    const std::int64_t width = table.shape().back();
    if (table.count() < kRowsRead * width) return {};
    std::vector<double> rows(kRowsRead * width);
    table.read({0, std::ssize(rows)}, rows.data());
    const std::span ones = std::span(rows).subspan(width, width);
    if (std::ranges::count(rows.begin(), rows.begin() + width, 0.0) < width) return {};
    // sin 2x = 2 sin x cos x, and no wave turns by more than a radian.
    Frequencies sines;
    for (std::int64_t i = 0; i < width; ++i) {
        const double cosine = ones[i] == 0 ? 1 : rows[2 * width + i] / (2 * ones[i]);
        if (!(cosine > 0.5 && cosine < 1 + kMostMisfit)) return {};
        sines.push_back(std::abs(ones[i]));
    }
    return withoutRepeats(sines);
}

/// What a graph holds of one rope.
struct Found {
    Frequencies values;
    bool areSines = false;
    const TensorEntry* holder = nullptr;

    /// YaRN and LongRoPE multiply the sines by a factor of at least 1, which the fastest wave then shows.
    [[nodiscard]] bool agreesWith(const Frequencies& wanted, bool mayBeAmplified) const {
        if (wanted.size() != values.size()) return false;
        const double gain = areSines && mayBeAmplified ? values[0] / std::sin(wanted[0]) : 1;
        return std::ranges::equal(values, wanted, [&](double value, double frequency) {
            const double right = areSines ? gain * std::sin(frequency) : frequency;
            return std::abs(value - right) <= kFrequencyShare * right + kFrequencyFloor;
        });
    }

    [[nodiscard]] bool is(const Rope& rope) const {
        const double width = rope.partialWidth().value_or(2 * values.size());
        const bool mayBeAmplified = rope.type() == "yarn" || rope.type() == "longrope";
        return agreesWith(rope.frequencies(width, rope.factors(width)), mayBeAmplified) ||
               agreesWith(rope.frequencies(width, rope.list("long_factor")), mayBeAmplified);
    }

    /// "about 10000, unscaled".
    [[nodiscard]] std::string text() const {
        const auto frequencyAt = [&](std::size_t i) {
            return areSines ? std::asin(std::min(values[i], 1.0)) : values[i];
        };
        const std::size_t middle = values.size() / 2;
        const double first = frequencyAt(0);
        const double step = std::pow(frequencyAt(middle) / first, 1 / static_cast<double>(middle));
        Frequencies even;
        for (double each = first; even.size() < values.size(); each *= step) even.push_back(each);
        if (!agreesWith(even, false))
            return fmt::format("scaled in some other way, from {:.3g} down to {:.3g} radians a position", first,
                               frequencyAt(values.size() - 1));
        const double base = *parseReal(fmt::format("{:.2g}", std::pow(step, -static_cast<double>(values.size()))));
        return fmt::format("about {:.0f}{}", base,
                           std::abs(first - 1) <= 2 * kFrequencyShare
                               ? ", unscaled"
                               : fmt::format(", slowed {:.2g} times", 1 / first));
    }
};

std::vector<Found> ropesIn(const Listing& graph) {
    std::vector<Found> found;
    for (const TensorEntry& entry : graph.tensors) {
        if (!entry.use || !entry.use->wiring || entry.quantised || !entry.dtype || !isFloat(*entry.dtype)) continue;
        const std::int64_t count = Piece{&entry}.count();
        if (count < std::int64_t{kFewestFrequencies}) continue;
        const bool isVector = std::ranges::max(entry.shape) == count;
        const bool suits = isVector
                               ? count <= kWidestHead && leadsToCosine(*entry.use)
                               : entry.shape.back() <= kWidestHead && entry.use->axes.find('o') == std::string::npos;
        const std::optional<Values> values = suits ? tryToOpen({&entry}) : std::nullopt;
        if (!values) continue;
        Frequencies all(isVector ? count : 0);
        if (isVector) values->read({0, count}, all.data());
        all = isVector ? withoutRepeats(all) : firstTurnsIn(*values);
        if (all.size() >= kFewestFrequencies && all.back() >= 0 && all[all.size() / 2] > 0 && all[1] < all[0])
            found.push_back({all, !leadsToCosine(*entry.use), &entry});
    }
    return found;
}

}  // namespace

void addRotaryFactors(Checkpoint& source, const ModelConfig& config) {
    const auto add = [&](const std::string& name, const std::vector<float>& factors) {
        if (factors.empty() || source.find(name) != nullptr) return;
        TensorEntry entry = entryOf(factors);
        entry.name = name;
        source.add(entry);
        source.compute(name, Computation::Kind::FromConfig, Formula("x * 1"), {}, {});
    };
    const Rope rope = mainRopeOf(config);
    if (rope.type() == "llama3") add("rope_freqs.weight", rope.factors(config.headWidth()));
    for (const std::string length : {"long", "short"})
        add(fmt::format("rope_factors_{}.weight", length), rope.list(length + "_factor"));
}

std::set<const TensorEntry*> rotaryConstantsIn(const Listing& graph) {
    std::set<const TensorEntry*> constants;
    for (const Found& found : ropesIn(graph)) {
        constants.insert(found.holder);
        for (const TensorEntry& entry : graph.tensors) {
            // The cosines are all the same at position 0.
            const auto table =
                found.areSines && entry.shape == found.holder->shape ? tryToOpen({&entry}) : std::nullopt;
            if (table && table->at(0) >= 1 && table->at(0) == table->at(entry.shape.back() - 1))
                constants.insert(&entry);
        }
    }
    return constants;
}

std::vector<CheckedSetting> checkRope(const ModelConfig& config, const Listing& graph) {
    std::vector<Rope> ropes = ropesOf(config);
    std::erase_if(ropes, [](const Rope& rope) {
        return rope.factors(rope.partialWidth().value_or(2 * kFewestFrequencies)).size() < kFewestFrequencies;
    });
    const std::vector<Found> found = ropes.empty() ? std::vector<Found>{} : ropesIn(graph);
    if (found.empty()) return {};
    const auto stray = std::ranges::find_if(found, [&](const Found& each) {
        return std::ranges::none_of(ropes, [&](const Rope& rope) { return each.is(rope); });
    });
    const Found& shown = stray != found.end() ? *stray : found[0];
    std::vector<CheckedSetting> checked;
    for (const Rope& rope : ropes) {
        const bool isThere = std::ranges::any_of(found, [&](const Found& each) { return each.is(rope); });
        std::string stated = fmt::format("{:.0f}", rope.base());
        if (!rope.type().empty()) stated += fmt::format(", with {} scaling", rope.type());
        std::string held = isThere ? stated : shown.text();
        if (const auto width = rope.partialWidth();
            !isThere && width && shown.values.size() != rope.factors(*width).size()) {
            stated += fmt::format(", for {:.0f} values of a head", *width);
            held += fmt::format(", for {} values of a head", 2 * shown.values.size());
        }
        checked.push_back({{rope.baseKey(), stated}, {"rope base in the graph", held}, isThere});
    }
    return checked;
}

}  // namespace layoutscope::auditing
