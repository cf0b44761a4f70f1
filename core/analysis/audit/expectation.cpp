#include "core/analysis/audit/expectation.h"

#include <algorithm>

#include "core/analysis/search/known_layouts.h"
#include "core/base/fail.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

Captures sizesOf(const Convention& convention, const Listing& reference, const Listing& other) {
    Captures sizes;
    for (const auto& [name, size] : convention.sizes) {
        for (const Listing* listing : {&other, &reference}) {
            for (const NamePattern& pattern : size.keys) {
                for (const auto& [key, value] : listing->metadata) {
                    if (pattern.match(key)) sizes.emplace(name, std::to_string(value));
                }
            }
        }
        if (size.fixed) sizes.emplace(name, std::to_string(*size.fixed));
    }
    return sizes;
}

/// GGUF's keys start with the architecture's name. Empty if there is none.
std::string architectureOf(const Listing& listing) {
    for (const auto& [key, value] : listing.metadata) {
        if (key.ends_with(".attention.head_count") || key.ends_with(".block_count"))
            return key.substr(0, key.find('.'));
    }
    return "";
}

/// Adds the layout, or else the objection that it cannot be made.
void applyRule(std::string text, const Captures& sizes, const Pair& pair, Expectation& expectation) {
    try {
        for (std::size_t at = text.find('{'); at != std::string::npos; at = text.find('{', at)) {
            const std::string name = text.substr(at + 1, text.find('}', at) - at - 1);
            if (!sizes.contains(name))
                fail("neither file's metadata gives '{}'; write it under \"sizes\" in a copy of the convention", name);
            text.replace(at, name.size() + 2, sizes.at(name));
            at += sizes.at(name).size();
        }
        expectation.layouts.push_back(
            Layout::make(text, pair.reference.shape(), pair.other.entry->dtype.value_or(DType::Float32)));
    } catch (const Error& error) {
        expectation.objection = Objection::RuleDoesNotApply;
        expectation.subject = error.what();
    }
}

bool givesShapeOf(const Expectation& expectation, const Piece& other) {
    return !expectation.layouts.empty() && expectation.layouts[0].slotCount() == elementCount(other.shape()) &&
           areRegroupings(expectation.layouts[0].deviceShape(), other.shape());
}

/// "b a -> a b, b==2" for "a b -> b a, b==2".
std::string reversed(const std::string& pattern) {
    const std::size_t arrow = pattern.find(" -> ");
    const std::size_t sizes = std::min(pattern.find(','), pattern.size());
    return pattern.substr(arrow + 4, sizes - arrow - 4) + " -> " + pattern.substr(0, arrow) + pattern.substr(sizes);
}

/// Whether a name ends in the pattern's last two scopes, so that whatever model holds the layer does not matter.
bool endsLike(const NamePattern& pattern, const std::string& name) {
    const std::string& text = pattern.text();
    return NamePattern("*/" + text.substr(text.rfind('.', text.rfind('.') - 1) + 1)).match(name).has_value();
}

}  // namespace

std::vector<Expectation> expectationsUnder(const Convention& convention, const std::vector<Pair>& pairs,
                                           const Listing& reference, const Listing& other) {
    const RuleIndex index(convention);
    const Captures sizes = sizesOf(convention, reference, other);
    const bool leavesOrder = std::ranges::count(convention.plainArchitectures, architectureOf(other)) > 0;
    std::vector<Expectation> expectations;
    for (const Pair& pair : pairs) {
        Expectation& best = expectations.emplace_back(Expectation{.basis = Basis::Convention});
        applyRule("plain", {}, pair, best);
        const std::string& otherName = pair.other.entry->name;
        std::optional<std::tuple<bool, bool, bool, bool>> bestSuit;
        for (const Rule* rule : index.rulesFor(pair.reference.entry->name)) {
            for (std::size_t i = 0; i < rule->count() && !rule->other.empty(); ++i) {
                std::optional<Captures> captures = rule->referenceAt(i).match(pair.reference.entry->name);
                if (!captures) continue;
                const NamePattern& wanted = rule->otherAt(i);
                const bool named = wanted.match(otherName, *captures).has_value();
                Expectation each{.basis = Basis::Convention,
                                 .subject = wanted.filled(*captures).value_or(wanted.text())};
                if (!named && convention.exactNames && pair.how != PairedBy::Hand) each.objection = Objection::Misnamed;
                captures->insert(sizes.begin(), sizes.end());
                applyRule(leavesOrder ? "plain" : rule->layouts[i], *captures, pair, each);
                const std::tuple suit(named, wanted.match(otherName).has_value(), !each.layouts.empty(),
                                      givesShapeOf(each, pair.other));
                if (bestSuit && suit <= *bestSuit) continue;
                bestSuit = suit;
                best = std::move(each);
            }
        }
    }
    return expectations;
}

std::optional<Expectation> describedExpectation(const Pair& pair, const Listing& reference, const Listing& other) {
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
            if (rule.layouts[0] == "plain") continue;
            const bool forward = rule.other[0].match(stored.name).has_value();
            // If both sides are named so, nothing was converted.
            if (forward == rule.other[0].match(pair.reference.entry->name).has_value()) continue;
            const bool knowsSource = endsLike(rule.reference[0], (forward ? pair.reference : pair.other).entry->name);
            const std::string layout = forward ? rule.layouts[0] : reversed(rule.layouts[0]);
            Expectation expectation{.basis = Basis::Description, .convention = &convention};
            if (convention.architectures.empty()) {
                if (knowsSource) applyRule(layout, {}, pair, expectation);
                if (givesShapeOf(expectation, pair.other)) return expectation;
                continue;
            }
            expectation.subject = architectureOf(forward ? other : reference);
            if (std::ranges::count(convention.plainArchitectures, expectation.subject) > 0) {
                applyRule("plain", {}, pair, expectation);
            } else if (knowsSource && std::ranges::count(convention.architectures, expectation.subject) > 0) {
                applyRule(layout, sizesOf(convention, reference, other), pair, expectation);
            } else {
                expectation.objection = Objection::OrderUnknown;
            }
            return expectation;
        }
    }
    return std::nullopt;
}

}  // namespace layoutscope::auditing
