#include "core/analysis/audit/expectation.h"

#include "core/base/fail.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

std::optional<std::int64_t> valueOf(const Size& size, const Listing& reference, const Listing& other) {
    for (const Listing* listing : {&other, &reference}) {
        for (const NamePattern& pattern : size.keys) {
            for (const auto& [key, value] : listing->metadata) {
                if (pattern.match(key)) return value;
            }
        }
    }
    return size.fixed;
}

std::string withSizes(std::string text, const Captures& sizes) {
    for (std::size_t at = text.find('{'); at != std::string::npos; at = text.find('{', at)) {
        const std::string name = text.substr(at + 1, text.find('}', at) - at - 1);
        if (!sizes.contains(name))
            fail("neither file's metadata gives '{}'; write it under \"sizes\" in a copy of the convention", name);
        text.replace(at, name.size() + 2, sizes.at(name));
        at += sizes.at(name).size();
    }
    return text;
}

}  // namespace

Expectations::Expectations(const Convention& convention, const Listing& reference, const Listing& other)
    : m_convention(convention), m_index(convention) {
    for (const auto& [name, size] : convention.sizes) {
        if (const std::optional<std::int64_t> value = valueOf(size, reference, other))
            m_sizes[name] = std::to_string(*value);
    }
}

Expectation Expectations::of(const Pair& pair) const {
    const std::string& otherName = pair.other.entry->name;
    Expectation best{Layout::plain(pair.reference.shape())};
    std::optional<std::tuple<bool, bool, bool, bool>> bestSuit;
    for (const Rule* rule : m_index.rulesFor(pair.reference.entry->name)) {
        for (std::size_t i = 0; i < rule->count() && !rule->other.empty(); ++i) {
            std::optional<Captures> captures = rule->referenceAt(i).match(pair.reference.entry->name);
            if (!captures) continue;
            const NamePattern& other = rule->otherAt(i);
            const bool named = other.match(otherName, *captures).has_value();
            Expectation each;
            if (!named && m_convention.exactNames && pair.how != PairedBy::Hand) {
                each.objection = fmt::format("should be named {}", other.filled(*captures).value_or(other.text()));
            }
            try {
                captures->insert(m_sizes.begin(), m_sizes.end());
                each.layout = Layout::make(withSizes(rule->layouts[i], *captures), pair.reference.shape(),
                                           pair.other.entry->dtype.value_or(DType::Float32));
            } catch (const Error& error) {
                each.objection = fmt::format("cannot be held to the convention: {}", error.what());
            }
            const std::tuple suit(named, other.match(otherName).has_value(), each.layout.has_value(),
                                  each.layout && areRegroupings(each.layout->deviceShape(), pair.other.shape()));
            if (bestSuit && suit <= *bestSuit) continue;
            bestSuit = suit;
            best = std::move(each);
        }
    }
    return best;
}

}  // namespace layoutscope::auditing
