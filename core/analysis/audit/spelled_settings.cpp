#include "core/analysis/audit/spelled_settings.h"

#include <algorithm>

#include "core/analysis/audit/attention_settings.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/number_paths.h"

namespace layoutscope::auditing {
namespace {

/// What went into a tensor of an attention's scale, so that a graph no longer applies that. Empty if it is not known.
std::optional<double> factorTakenIn(const Checkpoint& side, const TensorEntry& entry) {
    const std::shared_ptr<const Computation> computation = side.computationOf(entry.name);
    if (computation && computation->has(Computation::Kind::Chained)) return std::nullopt;
    const auto found = side.foldedScales.find(entry.name);
    return found != side.foldedScales.end() ? found->second : 1;
}

/// What a config says of the attention that these queries belong to.
std::optional<SpelledAttention> attentionStatedIn(const ModelConfig& whole, const std::string& queries) {
    const std::string block = blockOf(queries);
    if (block.empty()) return std::nullopt;
    const ModelConfig config = whole.partHolding(queries);
    const std::optional<std::int64_t> number = parseInteger(leafOf(block));
    const std::optional<double> scale = attentionScaleIn(config, number);
    if (!scale) return std::nullopt;
    const auto width = static_cast<std::int64_t>(std::min<double>(config.headWidth(), INT32_MAX));
    return SpelledAttention{.scale = scale,
                            .cap = config.number({"attn_logit_softcapping"}).value_or(0),
                            .headWidth = width > 0 ? std::optional(width) : std::nullopt,
                            .mask = {attentionWindowIn(config, number)},
                            .isRotated = rotatesIn(config, number)};
}

/// Its scale, less what has gone into its weights. Empty if that is not known.
std::optional<double> scaleLeftIn(const Checkpoint& side, const SpelledAttention& attention) {
    const std::optional<double> queries = factorTakenIn(side, *attention.weights[0]);
    const std::optional<double> keys = factorTakenIn(side, *attention.weights[1]);
    return attention.scale && queries && keys ? std::optional(*attention.scale / *queries / *keys) : std::nullopt;
}

std::optional<CheckedSetting> checkHeadWidth(const SpelledAttention& wanted, const SpelledAttention& found) {
    if (!wanted.headWidth || !found.headWidth) return std::nullopt;
    // A fused layer may be cut into heads before it is cut into queries, keys and values.
    const auto [narrower, wider] = std::minmax(*wanted.headWidth, *found.headWidth);
    const bool ok =
        wider == narrower || (wider % 3 == 0 && wider / 3 == narrower && found.weights[0] == found.weights[1]);
    return CheckedSetting{{"width of a head", std::to_string(*wanted.headWidth)},
                          {"attention.head_width", std::to_string(ok ? *wanted.headWidth : *found.headWidth)},
                          ok};
}

std::optional<CheckedSetting> checkCap(const SpelledAttention& wanted, const SpelledAttention& found, bool isStated) {
    if (wanted.cap == 0 && found.cap == 0) return std::nullopt;
    CheckedSetting cap = comparedNumbers("soft cap on the scores", wanted.cap, "attention.softcap", found.cap);
    // Transformers 4 itself leaves the cap out, unless it is asked for its eager attention.
    if (isStated && found.cap == 0) cap.ok = cap.isNoted = true;
    return cap;
}

/// Whether their windows let the other's tokens see as far. Only two constants agree on whether a token counts itself.
bool haveOneReach(const SpelledAttention& wanted, const SpelledAttention& found) {
    const auto reachOf = [&](const SpelledAttention& each) {
        return std::min(each.mask.window > 0 ? *each.mask.window : INT64_MAX, found.tokens.value_or(INT64_MAX));
    };
    return std::abs(reachOf(wanted) - reachOf(found)) <=
           (wanted.mask.bands.empty() || found.mask.bands.empty() ? 1 : 0);
}

/// What some attention of the other's graph shows, so that its lack in another is no quirk of the graph's spelling.
struct Habits {
    std::set<std::int64_t> windows;  ///< Those that the reference has too.
    bool rotates = false;
};

std::optional<CheckedSetting> checkWindow(const SpelledAttention& wanted, const SpelledAttention& found, bool isStated,
                                          const Habits& habits) {
    if (!wanted.mask.window || !found.mask.window) return std::nullopt;
    const auto [lesser, greater] = std::minmax(*wanted.mask.window, *found.mask.window);
    // In a graph for one length, the length of its cache may look like a window until an optimiser folds it away.
    if (!isStated && lesser == 0 && !habits.windows.contains(greater)) return std::nullopt;
    const auto textOf = [](std::int64_t window) { return window > 0 ? std::to_string(window) : "none"; };
    const bool ok = haveOneReach(wanted, found);
    return CheckedSetting{{"sliding window", textOf(*wanted.mask.window)},
                          {"attention.window", textOf(ok ? *wanted.mask.window : *found.mask.window)},
                          ok};
}

std::optional<CheckedSetting> checkRotation(const SpelledAttention& wanted, const SpelledAttention& found,
                                            const Habits& habits) {
    if (!habits.rotates || !wanted.isRotated || wanted.isRotated == found.isRotated) return std::nullopt;
    const auto textOf = [](const SpelledAttention& each) { return each.isRotated == true ? "applied" : "left out"; };
    return CheckedSetting{{"rope in that layer", textOf(wanted)}, {"attention.rope", textOf(found)}};
}

/// Finds for each attention of the other's graph the one that it was in the reference's.
class Counterparts {
public:
    Counterparts(const Checkpoint& reference, std::size_t otherCount)
        : m_attentions(NumberPaths(reference).attentions()), m_areAsMany(m_attentions.size() == otherCount) {
        for (const SpelledAttention& attention : m_attentions) m_byQueries.emplace(attention.weights[0], &attention);
    }

    /// `queries` are all that went into its own. Equal norms may be stored once, and a layer may run several times, so
    /// only their places tell such attentions apart. Null if there is no telling.
    [[nodiscard]] const SpelledAttention* of(std::size_t place, const Entries& queries) const {
        if (queries.size() == 1 && m_byQueries.count(queries[0]) == 1) return m_byQueries.find(queries[0])->second;
        const bool isInPlace = m_areAsMany && std::ranges::count(queries, m_attentions[place].weights[0]) > 0;
        return isInPlace ? &m_attentions[place] : nullptr;
    }

    [[nodiscard]] Habits habitsSharedWith(const std::vector<SpelledAttention>& others) const {
        const auto rotates = [](const SpelledAttention& each) { return each.isRotated == true; };
        Habits habits{.rotates = std::ranges::any_of(others, rotates) &&
                                 (m_attentions.empty() || std::ranges::any_of(m_attentions, rotates))};
        std::set<std::optional<std::int64_t>> own;
        for (const SpelledAttention& each : m_attentions) own.insert(each.mask.window);
        for (const SpelledAttention& each : others) {
            if (each.mask.window > 0 && own.contains(each.mask.window)) habits.windows.insert(*each.mask.window);
        }
        return habits;
    }

private:
    std::vector<SpelledAttention> m_attentions;
    bool m_areAsMany;
    std::multimap<const TensorEntry*, const SpelledAttention*> m_byQueries;
};

}  // namespace

std::vector<CheckedSetting> checkSpelledAttentions(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                                   const ModelConfig& config, const Checkpoint& other) {
    const std::vector<SpelledAttention> attentions = NumberPaths(other).attentions();
    if (attentions.empty()) return {};
    std::map<const TensorEntry*, Entries> sources;
    for (const Pair& pair : pairs) sources[pair.other.entry].push_back(pair.reference.entry);
    const Counterparts counterparts(reference, attentions.size());
    const Habits habits = counterparts.habitsSharedWith(attentions);

    std::vector<CheckedSetting> settings;
    for (std::size_t place = 0; place < attentions.size(); ++place) {
        const SpelledAttention& found = attentions[place];
        if (!sources.contains(found.weights[0]) || !sources.contains(found.weights[1])) continue;
        const Entries& queries = sources.at(found.weights[0]);
        std::optional<SpelledAttention> stated =
            reference.isGraph() ? std::nullopt : attentionStatedIn(config, queries[0]->name);
        if (stated) stated->weights = {queries[0], sources.at(found.weights[1])[0]};
        if (stated && blockOf(queries[0]->name) != blockOf(queries.back()->name)) {
            stated->mask.window.reset();
            stated->isRotated.reset();
        }
        const SpelledAttention* wanted = stated ? &*stated : counterparts.of(place, queries);
        if (found.hasUnturnedKeys && (wanted == nullptr || !wanted->hasUnturnedKeys))
            settings.push_back({.reference = {"product with the queries", "right only after a transposition"},
                                .other = {"attention.keys", "only reshaped"},
                                .isWithinOther = true});
        if (wanted == nullptr) continue;
        const std::optional<double> scale = scaleLeftIn(reference, *wanted);
        if (const std::optional<double> applied = scale ? scaleLeftIn(other, found) : std::nullopt)
            settings.push_back(comparedNumbers("scale on the scores", *scale, "attention.scale", *applied));
        for (const auto& setting :
             {checkCap(*wanted, found, stated.has_value()), checkHeadWidth(*wanted, found),
              checkWindow(*wanted, found, stated.has_value(), habits), checkRotation(*wanted, found, habits)}) {
            if (setting) settings.push_back(*setting);
        }
    }
    return settings;
}

std::set<const TensorEntry*> respelledConstantsOfAttentions(const Checkpoint& reference, const Checkpoint& other) {
    const std::vector<SpelledAttention> before = NumberPaths(reference).attentions();
    const auto after = before.empty() ? before : NumberPaths(other).attentions();
    const auto scalesIn = [](const Checkpoint& side, const std::vector<SpelledAttention>& attentions) {
        return std::ranges::count_if(attentions,
                                     [&](const SpelledAttention& each) { return scaleLeftIn(side, each).has_value(); });
    };
    const bool comparesScales = scalesIn(reference, before) == scalesIn(other, after);
    const auto keepsMask = [&](const SpelledAttention& was) {
        const auto isAlike = [&](const SpelledAttention& is) {
            if (was.mask.mayBeCausal && !is.mask.mayBeCausal) return false;
            return is.mask.window ? haveOneReach(was, is) : was.mask.window == 0;
        };
        const auto isOwn = [&](const SpelledAttention& each) {
            return each.mask.bands == was.mask.bands && each.mask.window == was.mask.window;
        };
        return was.mask.window && std::ranges::count_if(after, isAlike) >= std::ranges::count_if(before, isOwn);
    };
    std::map<Entries, bool> keptMasks;
    std::set<const TensorEntry*> constants;
    for (const SpelledAttention& attention : before) {
        if (comparesScales && scaleLeftIn(reference, attention))
            std::ranges::copy_if(attention.numbers, std::inserter(constants, constants.end()),
                                 [](const TensorEntry* each) { return isGraphSetting(*each); });
        const Entries& bands = attention.mask.bands;
        if (!bands.empty() && !keptMasks.contains(bands)) keptMasks[bands] = keepsMask(attention);
        if (!bands.empty() && keptMasks[bands]) constants.insert(bands.begin(), bands.end());
    }
    return constants;
}

}  // namespace layoutscope::auditing
