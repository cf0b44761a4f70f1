#include "core/analysis/trace/layer_pairing.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.h"

namespace layoutscope::tracing {
namespace {

/// What counts for a pair, in the units of Sketch::agreementWith().
constexpr double kWorthOfFitting = 0.15;
constexpr double kWorthOfKinship = 0.6;
constexpr double kWorthOfSharedWords = 0.5;
constexpr double kWorthOfEnding = 0.25;
constexpr double kWorthOfHabit = 0.5;
/// For each layer that is passed over, so that of equal partners the earliest is taken.
constexpr double kCostOfSkipping = 0.02;
/// By so much a dump must resemble another layer more, to be taken for that in spite of its name.
constexpr double kOverridesName = 1;
constexpr double kTakesPartner = 0.1;
/// The most dumps times layers that are aligned at once.
constexpr std::size_t kMostCells = std::size_t{1} << 22;

using Indices = std::vector<std::size_t>;

/// What has become of the layers of each role so far. A run that fused "conv" into "relu" will do so again.
class Habits {
public:
    void addPair(const LayerName& reference, const LayerName& other) {
        m_pairs.emplace(reference.role, other.role);
        m_paired[0].insert(reference.role);
        m_paired[1].insert(other.role);
    }
    void addUnpaired(const LayerName& name, bool ofOther) { m_unpaired[ofOther ? 1 : 0].insert(name.role); }

    /// 1 if layers of these roles were partners before, and down to −2 if each did otherwise.
    [[nodiscard]] double supportFor(const LayerName& reference, const LayerName& other) const {
        if (m_pairs.contains(std::pair<std::string_view, std::string_view>(reference.role, other.role))) return 1;
        const auto against = [&](int side, const LayerName& name) {
            return m_paired[side].contains(name.role)     ? kDoubtOfNewPartner
                   : m_unpaired[side].contains(name.role) ? 1
                                                          : 0;
        };
        return -against(0, reference) - against(1, other);
    }

private:
    static constexpr double kDoubtOfNewPartner = 0.1;

    std::set<std::pair<std::string_view, std::string_view>> m_pairs;
    std::array<std::set<std::string_view>, 2> m_paired;
    std::array<std::set<std::string_view>, 2> m_unpaired;
};

/// The longest series of the pairs that rises on both sides. @pre They rise on the other's.
std::vector<LayerPair> longestInOrder(const std::vector<LayerPair>& pairs) {
    Indices ends;
    std::vector<std::optional<std::size_t>> before(pairs.size());
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const auto end =
            std::ranges::lower_bound(ends, pairs[i].reference, {}, [&](std::size_t k) { return pairs[k].reference; });
        if (end != ends.begin()) before[i] = end[-1];
        end == ends.end() ? ends.push_back(i) : void(*end = i);
    }
    std::vector<LayerPair> series;
    for (auto i = ends.empty() ? std::nullopt : std::optional(ends.back()); i; i = before[*i])
        series.push_back(pairs[*i]);
    std::ranges::reverse(series);
    return series;
}

class LayerPairing {
public:
    LayerPairing(const Run& reference, const Run& other, const ContentMatch& content, const std::stop_token& stop)
        : m_references(reference.layers),
          m_others(other.layers),
          m_content(content),
          m_stop(stop),
          m_referenceIsOrdered(reference.isOrdered()),
          m_bothOrdered(reference.isOrdered() && other.isOrdered()),
          m_ofOther(m_others.size()),
          m_ofReference(m_references.size()) {}

    /// In the other's order.
    std::vector<LayerPair> run() && {
        byName();
        byContent();
        m_bothOrdered ? betweenAnchors() : inAnyOrder();
        return pairs();
    }

private:
    void pair(std::size_t reference, std::size_t other, PairedBy how) {
        if (m_ofReference[reference]) m_ofOther[*m_ofReference[reference]].reset();
        m_ofReference[reference] = other;
        m_ofOther[other] = {reference, other, how};
    }

    [[nodiscard]] std::vector<LayerPair> pairs() const {
        std::vector<LayerPair> all;
        for (const std::optional<LayerPair>& each : m_ofOther) {
            if (each) all.push_back(*each);
        }
        return all;
    }

    [[nodiscard]] double agreementOf(std::size_t reference, std::size_t other) const {
        return m_content.link(reference, other).value_or(ContentMatch::Link{}).agreement;
    }

    /// A name that both have equally often, as that of a module which is called twice, pairs them in turn.
    [[nodiscard]] std::vector<LayerPair> namesakes() const {
        std::map<std::vector<std::string>, std::array<Indices, 2>> byWords;
        for (std::size_t i = 0; i < m_references.size(); ++i) byWords[m_references[i].name.words][0].push_back(i);
        for (std::size_t i = 0; i < m_others.size(); ++i) byWords[m_others[i].name.words][1].push_back(i);
        std::vector<LayerPair> found;
        for (const auto& [words, sides] : byWords) {
            if (sides[0].size() != sides[1].size() || (sides[0].size() > 1 && !m_bothOrdered)) continue;
            for (std::size_t i = 0; i < sides[0].size(); ++i) {
                if (!m_content.isOverwritten(sides[0][i]) && !m_content.isDumpOverwritten(sides[1][i]))
                    found.push_back({sides[0][i], sides[1][i]});
            }
        }
        return found;
    }

    void byName() {
        const std::vector<LayerPair> named = namesakes();
        std::vector<bool> hasNamesake(m_references.size());
        for (const LayerPair& each : named) hasNamesake[each.reference] = true;
        std::vector<LayerPair> kept;
        int confirmed = 0;
        for (const LayerPair& each : named) {
            const ContentMatch::Best& best = m_content.bestFor(each.other);
            const bool isAnother =
                best.isClose && best.agreement > agreementOf(each.reference, each.other) + kOverridesName;
            confirmed += isAnother ? -1 : best.isClose ? 1 : 0;
            // A fused operator often keeps the name of its first part, and has the values of its last.
            if (!isAnother || best.reference < each.reference || hasNamesake[best.reference]) kept.push_back(each);
        }
        // Otherwise the names only count operators, and each run in its own way.
        if (confirmed < -1) return;
        for (const LayerPair& each : kept) pair(each.reference, each.other, PairedBy::Name);
    }

    void byContent() {
        std::vector<Indices> copies(m_references.size());
        for (std::size_t i = m_references.size(); i-- > 0;) {
            if (!m_content.isOverwritten(i)) copies[m_content.originalOf(i)].push_back(i);
        }
        for (std::size_t other = 0; other < m_others.size(); ++other) {
            const ContentMatch::Best& best = m_content.bestFor(other);
            if (m_ofOther[other] || !best.isClose || m_content.isDumpOverwritten(other)) continue;
            const std::optional<std::size_t> rival = m_ofReference[best.reference];
            if (rival && m_ofOther[*rival]->how != PairedBy::Name &&
                best.agreement > m_content.bestFor(*rival).agreement + kTakesPartner) {
                pair(best.reference, other, PairedBy::Content);
                continue;
            }
            Indices& free = copies[best.reference];
            while (!free.empty() && m_ofReference[free.back()]) free.pop_back();
            const bool isAsClose = !rival || best.agreement > m_content.bestFor(*rival).agreement - kTakesPartner;
            if (!free.empty() && isAsClose) pair(free.back(), other, PairedBy::Content);
        }
    }

    /// Empty if they cannot be a pair.
    [[nodiscard]] std::optional<double> worthOf(std::size_t reference, std::size_t other) const {
        const std::optional<ContentMatch::Link> link = m_content.link(reference, other);
        if (!link) return std::nullopt;
        const LayerName& first = m_references[reference].name;
        const LayerName& second = m_others[other].name;
        const double support = m_habits.supportFor(first, second);
        // It is a module's copy of its last child's output, unless all points to an operator that did nothing.
        if (m_content.isRepeat(other) && support <= 0 && !second.endsInRoleOf(first)) return std::nullopt;
        return kWorthOfFitting + link->agreement + kWorthOfKinship * link->kinship +
               kWorthOfSharedWords * second.affinityWith(first) + (second.endsInRoleOf(first) ? kWorthOfEnding : 0) +
               kWorthOfHabit * support;
    }

    /// A layer that repeats an earlier one has been dealt with.
    [[nodiscard]] Indices freeReferences(std::size_t begin, std::size_t end) const {
        Indices free;
        for (std::size_t i = begin; i < end; ++i) {
            if (!m_ofReference[i] && !m_references[i].isOptional && m_content.originalOf(i) == i) free.push_back(i);
        }
        return free;
    }

    [[nodiscard]] Indices freeOthers(std::size_t begin, std::size_t end) const {
        Indices free;
        for (std::size_t i = begin; i < end; ++i) {
            if (!m_ofOther[i] && !m_others[i].isOptional && !m_content.isDumpOverwritten(i)) free.push_back(i);
        }
        return free;
    }

    void betweenAnchors() {
        std::vector<LayerPair> anchors = pairs();
        for (const LayerPair& each : anchors)
            m_habits.addPair(m_references[each.reference].name, m_others[each.other].name);
        anchors = longestInOrder(anchors);
        anchors.push_back({m_references.size(), m_others.size()});
        LayerPair start;
        for (const LayerPair& anchor : anchors) {
            align(freeReferences(start.reference, anchor.reference), freeOthers(start.other, anchor.other));
            for (const std::size_t i : freeReferences(start.reference, anchor.reference))
                m_habits.addUnpaired(m_references[i].name, false);
            for (const std::size_t i : freeOthers(start.other, anchor.other))
                m_habits.addUnpaired(m_others[i].name, true);
            start = anchor;
        }
    }

    /// Makes the pairs, in order on both sides, that are worth most together.
    void align(std::span<const std::size_t> references, std::span<const std::size_t> others) {
        const std::size_t rows = references.size();
        const std::size_t columns = others.size();
        if (rows * columns > kMostCells) {
            align(references.first(rows / 2), others.first(columns / 2));
            return align(references.subspan(rows / 2), others.subspan(columns / 2));
        }
        enum class Move : std::uint8_t { Pair, SkipOther, SkipReference };
        std::vector<Move> moves(rows * columns);
        std::vector<double> later(columns +
                                  1);  // What the rest is worth, from each dump on and from the next layer on.
        std::vector<double> now(columns + 1);
        for (std::size_t row = rows; row-- > 0; std::swap(now, later)) {
            if (m_stop.stop_requested()) throw Cancelled();
            for (std::size_t column = columns; column-- > 0;) {
                const std::optional<double> worth = worthOf(references[row], others[column]);
                const std::array choices{worth ? *worth + later[column + 1] : -HUGE_VAL, now[column + 1],
                                         later[column] - kCostOfSkipping};
                const auto best = std::ranges::max_element(choices);
                now[column] = *best;
                moves[row * columns + column] = static_cast<Move>(best - choices.begin());
            }
        }
        for (std::size_t row = 0, column = 0; row < rows && column < columns;) {
            const Move move = moves[row * columns + column];
            if (move == Move::Pair) pair(references[row], others[column], PairedBy::Position);
            row += move != Move::SkipOther ? 1 : 0;
            column += move != Move::SkipReference ? 1 : 0;
        }
    }

    /// With one side in no order, the likeliest pair is made first.
    void inAnyOrder() {
        LayerPair last;
        for (const LayerPair& each : pairs()) {
            m_habits.addPair(m_references[each.reference].name, m_others[each.other].name);
            last = {std::max(last.reference, each.reference), each.other};
        }
        // Of the side in no order, a role must have been passed over twice to count.
        const auto addUnpaired = [&](const std::vector<Layer>& layers, const Indices& free, bool ofOther,
                                     bool isOrdered, std::size_t end) {
            std::set<std::string_view> seen;
            for (const std::size_t i : free) {
                if (isOrdered ? i < end : !seen.insert(layers[i].name.role).second)
                    m_habits.addUnpaired(layers[i].name, ofOther);
            }
        };
        const Indices references = freeReferences(0, m_references.size());
        const Indices others = freeOthers(0, m_others.size());
        addUnpaired(m_references, references, false, m_referenceIsOrdered, last.reference);
        addUnpaired(m_others, others, true, !m_referenceIsOrdered, last.other);
        std::vector<std::tuple<double, std::size_t, std::size_t>> offers;
        for (std::size_t row = 0; row < references.size() && offers.size() < kMostCells; ++row) {
            if (m_stop.stop_requested()) throw Cancelled();
            for (const std::size_t other : others) {
                if (const std::optional<double> worth = worthOf(references[row], other); worth > 0)
                    offers.emplace_back(-*worth, references[row], other);
            }
        }
        std::ranges::sort(offers);
        for (const auto& [cost, reference, other] : offers) {
            if (!m_ofReference[reference] && !m_ofOther[other]) pair(reference, other, PairedBy::Position);
        }
    }

    const std::vector<Layer>& m_references;
    const std::vector<Layer>& m_others;
    const ContentMatch& m_content;
    const std::stop_token& m_stop;
    bool m_referenceIsOrdered;
    bool m_bothOrdered;
    std::vector<std::optional<LayerPair>> m_ofOther;
    std::vector<std::optional<std::size_t>> m_ofReference;
    Habits m_habits;
};

}  // namespace

std::vector<LayerPair> pairLayers(const Run& reference, const Run& other, const ContentMatch& content,
                                  const std::stop_token& stop) {
    std::vector<LayerPair> pairs = LayerPairing(reference, other, content, stop).run();
    if (reference.isOrdered()) std::ranges::sort(pairs, {}, &LayerPair::reference);
    return pairs;
}

}  // namespace layoutscope::tracing
