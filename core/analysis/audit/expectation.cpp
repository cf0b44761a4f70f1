#include "core/analysis/audit/expectation.h"

#include <algorithm>

#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

/// Adds the layout, or else the objection that it cannot be made.
void applyRule(const std::string& text, const Captures& sizes, const Pair& pair, Expectation& expectation) {
    try {
        expectation.layouts.push_back(Layout::make(withSizes(text, sizes), pair.reference.shape(),
                                                   pair.other.entry->dtype.value_or(DType::Float32)));
    } catch (const Error& error) {
        expectation.objection = Objection::RuleDoesNotApply;
        expectation.subject = error.what();
    }
}

bool givesShapeOf(const Expectation& expectation, const Piece& other) {
    return !expectation.layouts.empty() && expectation.layouts[0].slotCount() == elementCount(other.shape()) &&
           areRegroupings(expectation.layouts[0].deviceShape(), other.shape());
}

/// Whether a name ends in the pattern's last two scopes, so that whatever model holds the layer does not matter.
bool endsLike(const NamePattern& pattern, const std::string& name) {
    const std::string& text = pattern.text();
    return NamePattern("*/" + text.substr(text.rfind('.', text.rfind('.') - 1) + 1)).match(name).has_value();
}

/// A convention's rules, for pairs that it made or, `backwards`, that undo it.
class Ruling {
public:
    Ruling(const Convention& convention, const Listing& reference, const Listing& other, bool backwards = false)
        : m_convention(convention),
          m_index(convention),
          m_sizes(sizesOf(convention, reference, other)),
          m_backwards(backwards) {}

    /// By the rule for the source's name that best suits the target's name and shape. Empty if there is none.
    [[nodiscard]] std::optional<Expectation> of(const Pair& pair) const {
        const std::string& source = (m_backwards ? pair.other : pair.reference).entry->name;
        const std::string& target = (m_backwards ? pair.reference : pair.other).entry->name;
        const bool mustBeNamed = m_convention.exactNames && pair.how != PairedBy::Hand && pair.how < PairedBy::Rank;
        std::optional<Expectation> best;
        std::tuple<bool, bool, bool, bool> bestSuit;
        for (const Rule* rule : m_index.rulesFor(source)) {
            for (std::size_t i = 0; i < rule->count() && !rule->other.empty(); ++i) {
                std::optional<Captures> captures = rule->referenceAt(i).match(source);
                if (!captures) continue;
                const NamePattern& wanted = rule->otherAt(i);
                const bool named = wanted.match(target, *captures).has_value();
                Expectation each{.basis = Basis::Convention,
                                 .subject = wanted.filled(*captures).value_or(wanted.text())};
                if (!named && mustBeNamed) each.objection = Objection::Misnamed;
                captures->insert(m_sizes.begin(), m_sizes.end());
                applyRule(m_backwards ? reversed(rule->layouts[i]) : rule->layouts[i], *captures, pair, each);
                const std::tuple suit(named, wanted.match(target).has_value(), !each.layouts.empty(),
                                      givesShapeOf(each, pair.other));
                if (best && suit <= bestSuit) continue;
                bestSuit = suit;
                best = std::move(each);
            }
        }
        return best;
    }

private:
    const Convention& m_convention;
    RuleIndex m_index;
    Captures m_sizes;
    bool m_backwards;
};

/// The names under which some architecture keeps rows in an order that depends on its heads.
std::vector<NamePattern> namesOrderedByHeads(const Convention& convention) {
    std::vector<NamePattern> names;
    for (const Rule& rule : convention.rules) {
        if (rule.layouts[0].find('{') != std::string::npos) names.push_back(rule.other[0]);
    }
    return names;
}

/// For pairs between a GGUF file and a file of another kind.
class GgufRuling {
public:
    GgufRuling(const Listing& reference, const Listing& other)
        : m_backwards(architectureOf(other).empty() && reference.format == "gguf"),
          m_architecture(architectureOf(m_backwards ? reference : other)),
          m_convention(ggufConvention().forFile(m_backwards ? reference : other)),
          m_ruling(m_convention, reference, other, m_backwards),
          m_ordered(namesOrderedByHeads(ggufConvention())) {}

    [[nodiscard]] std::optional<Expectation> of(const Pair& pair) const {
        std::optional<Expectation> expectation;
        const auto isOrdered = [&](const Piece& piece) {
            return std::ranges::any_of(
                m_ordered, [&](const NamePattern& each) { return each.match(piece.entry->name).has_value(); });
        };
        if (pair.reference.entry->name == pair.other.entry->name) return std::nullopt;
        const bool isKnown = m_convention.architectures.contains(m_architecture);
        // A graph has no names for the rules. See row_orders.h.
        if (isKnown && (pair.reference.entry->use || pair.other.entry->use)) return std::nullopt;
        if (isKnown) expectation = m_ruling.of(pair);
        // A vocabulary that grew by rows of zeros is left to the shapes.
        if (expectation && pair.other.count() > pair.reference.count()) return std::nullopt;
        if (!expectation && isOrdered(pair.reference) != isOrdered(pair.other))
            expectation = {.objection = Objection::OrderUnknown, .subject = m_architecture};
        if (!expectation) return std::nullopt;
        expectation->basis = Basis::Description;
        expectation->backwards = m_backwards;
        expectation->convention = titleOf(m_convention, m_architecture);
        return expectation;
    }

private:
    bool m_backwards;
    std::string m_architecture;
    Convention m_convention;
    Ruling m_ruling;
    std::vector<NamePattern> m_ordered;
};

std::optional<Expectation> byRecordOrName(const Pair& pair) {
    const TensorEntry& stored = *pair.other.entry;
    if (!stored.layout.empty() && !stored.logicalShape && stored.dtype &&
        stored.layout != pair.reference.entry->layout) {
        if (const std::optional<Layout> layout = tryLayout(stored.layout, pair.reference.shape(), *stored.dtype))
            return Expectation{{*layout}, Basis::Description};
    }
    const auto saysTransposed = [](const Piece& piece) {
        return std::ranges::count(wordsOf(piece.entry->name), "transposed");
    };
    if (pair.reference.shape().size() == 2 && saysTransposed(pair.other) > saysTransposed(pair.reference))
        return Expectation{{layoutOf({1, 0}, pair.reference.shape())}, Basis::Description};
    for (const Convention& convention : shippedConventions()) {
        for (const Rule& rule : convention.rules) {
            if (rule.layouts[0] == "plain" || !convention.architectures.empty()) continue;
            const auto isNamedSo = [&](const std::string& name) {
                return rule.other[0].hasItsTextsIn(name) && rule.other[0].match(name);
            };
            const bool forward = isNamedSo(stored.name);
            // If both sides are named so, nothing was converted.
            if (forward == isNamedSo(pair.reference.entry->name) ||
                !endsLike(rule.reference[0], (forward ? pair.reference : pair.other).entry->name))
                continue;
            Expectation expectation{.basis = Basis::Description, .convention = convention.name};
            applyRule(forward ? rule.layouts[0] : reversed(rule.layouts[0]), {}, pair, expectation);
            if (givesShapeOf(expectation, pair.other)) return expectation;
        }
    }
    return std::nullopt;
}

}  // namespace

std::string reversed(const std::string& pattern) {
    if (const std::size_t bar = pattern.find(" | "); bar != std::string::npos)
        return fmt::format("{} | {}", reversed(pattern.substr(bar + 3)), reversed(pattern.substr(0, bar)));
    const std::size_t arrow = pattern.find(" -> ");
    if (arrow == std::string::npos) return pattern;
    const std::size_t sizes = std::min(pattern.find(','), pattern.size());
    return pattern.substr(arrow + 4, sizes - arrow - 4) + " -> " + pattern.substr(0, arrow) + pattern.substr(sizes);
}

std::string titleOf(const Convention& convention, const std::string& architecture) {
    return fmt::format("{} (architecture {})", convention.name, architecture);
}

std::vector<Expectation> expectationsUnder(const Convention& convention, const std::vector<Pair>& pairs,
                                           const Listing& reference, const Listing& other) {
    const Ruling ruling(convention, reference, other);
    std::vector<Expectation> expectations;
    for (const Pair& pair : pairs) {
        const std::optional<Expectation> ruled = ruling.of(pair);
        expectations.push_back(ruled.value_or(Expectation{.basis = Basis::Convention}));
        if (!ruled) applyRule("plain", {}, pair, expectations.back());
    }
    return expectations;
}

std::vector<std::optional<Expectation>> describedExpectations(const std::vector<Pair>& pairs, const Listing& reference,
                                                              const Listing& other) {
    const GgufRuling gguf(reference, other);
    std::vector<std::optional<Expectation>> expectations;
    for (const Pair& pair : pairs) {
        std::optional<Expectation>& expectation = expectations.emplace_back(byRecordOrName(pair));
        if (!expectation) expectation = gguf.of(pair);
    }
    return expectations;
}

}  // namespace layoutscope::auditing
