#include "core/analysis/audit/convention.h"

#include <algorithm>
#include <set>

#include "core/analysis/audit/model_names.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {
namespace {

/// Those that start with `from`, with `to` in its place.
std::vector<NamePattern> respelled(const std::vector<NamePattern>& names, std::string_view from,
                                   const std::string& to) {
    std::vector<NamePattern> all;
    for (const NamePattern& name : names) {
        if (name.text().starts_with(from)) all.emplace_back(to + name.text().substr(from.size()));
    }
    return all;
}

/// A checkpoint keeps the layers that predict further tokens under "mtp.", and a GGUF file may append them to its
/// blocks. They then follow the rules for any layer.
Convention withAppendedLayers(Convention convention, const Listing& gguf) {
    constexpr std::int64_t kMostAppended = 8;
    const auto countOf = [&](const std::string& key) {
        const auto found = gguf.metadata.find(architectureOf(gguf) + "." + key);
        return found != gguf.metadata.end() ? std::clamp<std::int64_t>(found->second, 0, INT32_MAX) : 0;
    };
    const std::int64_t appended = std::min(countOf("nextn_predict_layers"), kMostAppended);
    const auto isOfFurtherTokens = [](const NamePattern& name) { return name.text().starts_with("mtp."); };
    if (appended == 0 || std::erase_if(convention.ignored, isOfFurtherTokens) == 0) return convention;
    std::vector<Rule> derived;
    // Nemotron's one block is two layers.
    for (std::int64_t layer = 0; layer <= appended; ++layer) {
        const std::int64_t block = countOf("block_count") - appended + std::min(layer, appended - 1);
        for (Rule rule : convention.rules) {
            const std::size_t names = rule.reference.size() + rule.other.size();
            rule.reference = respelled(rule.reference, "*/layers.{n}.", fmt::format("mtp.layers.{}.", layer));
            rule.other = respelled(rule.other, "blk.{n}.", fmt::format("blk.{}.", block));
            if (rule.reference.size() + rule.other.size() == names) derived.push_back(std::move(rule));
        }
    }
    const auto general = std::ranges::stable_partition(convention.rules, isOfFurtherTokens,
                                                       [](const Rule& rule) { return rule.reference[0]; });
    convention.rules.insert(general.begin(), derived.begin(), derived.end());
    return convention;
}

}  // namespace

bool matchesAny(const std::vector<NamePattern>& patterns, const std::string& name) {
    return std::ranges::any_of(
        patterns, [&](const NamePattern& each) { return each.hasItsTextsIn(name) && each.match(name).has_value(); });
}

bool Convention::ignores(const std::string& tensor) const {
    return matchesAny(ignored, tensor);
}

std::optional<TableKind> Convention::tableKindOf(const std::string& stored) const {
    const std::string tensor = nameBeforeCompression(stored);
    for (const auto& [pattern, kind] : tables) {
        if (pattern.hasItsTextsIn(tensor) && pattern.match(tensor)) return kind;
    }
    return std::nullopt;
}

Convention Convention::forArchitecture(const std::string& architecture) const {
    Convention result = *this;
    if (!architectures.contains(architecture)) return result;
    std::vector<const Convention*> parts;
    for (const std::string& block : architectures.at(architecture))
        parts.push_back(&*std::ranges::find(blocks, block, &Convention::name));
    parts.push_back(this);
    result.ignored.clear();
    result.rules.clear();
    result.values.clear();
    result.settings.clear();
    std::set<std::string> ruled;
    for (const Convention* part : parts) {
        std::ranges::copy_if(part->rules, std::back_inserter(result.rules),
                             [&](const Rule& rule) { return !ruled.contains(rule.reference[0].text()); });
        for (const Rule& rule : part->rules) ruled.insert(rule.reference[0].text());
        std::ranges::copy(part->ignored, std::back_inserter(result.ignored));
        std::ranges::copy(part->values, std::back_inserter(result.values));
        result.settings.insert(part->settings.begin(), part->settings.end());
    }
    return result;
}

Convention Convention::forFile(const Listing& listing) const {
    Convention result = forArchitecture(architectureOf(listing));
    if (!isGgufAdapter(listing)) return withAppendedLayers(std::move(result), listing);
    // The rows of lora_B are the layer's own. The columns of lora_A are too, and no converter reorders those.
    const auto renamed = [](const std::vector<NamePattern>& names, const std::string& leaf) {
        std::vector<NamePattern> all;
        for (const NamePattern& pattern : names) {
            const std::string& text = pattern.text();
            if (text.ends_with(".weight") || text.ends_with(".{part}"))
                all.emplace_back(text.substr(0, text.rfind('.')) + leaf);
        }
        return all;
    };
    std::vector<Rule> derived;
    for (const Rule& rule : result.rules) {
        // A layer that is stored transposed has an adapter like any other's.
        const bool ordersRows = rule.layouts[0].find("... ->") != std::string::npos;
        const Rule up{renamed(rule.reference, ".lora_B.weight"),
                      renamed(rule.other, ".weight.lora_b"),
                      {ordersRows ? rule.layouts[0] : "plain"}};
        if (rule.count() > 1 || !rule.stack.empty() || up.reference.empty() || up.other.empty() ||
            (!ordersRows && rule.layouts[0].find('{') != std::string::npos))
            continue;
        derived.push_back(up);
        derived.push_back(
            {renamed(rule.reference, ".lora_A.weight"), renamed(rule.other, ".weight.lora_a"), {"plain"}});
    }
    std::erase_if(result.values, [](const ValueRule& rule) {
        return rule.parts.empty() || !rule.reference.text().ends_with(".{part}");
    });
    for (ValueRule& rule : result.values) rule.reference = renamed({rule.reference}, ".lora_B.weight")[0];
    result.rules = std::move(derived);
    result.settings.clear();
    return result;
}

const Convention& ggufConvention() {
    return *std::ranges::find(shippedConventions(), "hf-gguf", &Convention::name);
}

void Convention::addGraphKeysOf(const Convention& other) {
    const auto prepend = [](auto& list, const auto& more) { list.insert(list.begin(), more.begin(), more.end()); };
    prepend(idle, other.idle);
    prepend(idleIfZero, other.idleIfZero);
    prepend(scaledLayers, other.scaledLayers);
    prepend(activations, other.activations);
    prepend(tables, other.tables);
}

bool isGgufAdapter(const Listing& listing) {
    return listing.textMetadata.contains("adapter.lora.alpha") && listing.textMetadata.contains("general.architecture");
}

std::string architectureOf(const Listing& listing) {
    if (isGgufAdapter(listing)) return listing.textMetadata.at("general.architecture");
    // The keys that a runtime reads start with its name.
    for (const auto& [key, value] : listing.metadata) {
        if (key.ends_with(".attention.head_count") || key.ends_with(".block_count"))
            return key.substr(0, key.find('.'));
    }
    return "";
}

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

std::string withSizes(std::string text, const Captures& sizes) {
    for (std::size_t at = text.find('{'); at != std::string::npos; at = text.find('{', at)) {
        const std::string name = text.substr(at + 1, text.find('}', at) - at - 1);
        if (!sizes.contains(name))
            fail(
                "neither file's metadata gives '{}'; put an adapter's base config.json beside it, or write it under "
                "\"sizes\" in a copy of the convention",
                name);
        text.replace(at, name.size() + 2, sizes.at(name));
        at += sizes.at(name).size();
    }
    return text;
}

RuleIndex::RuleIndex(const Convention& convention, const std::function<bool(const Rule&)>& wanted) {
    for (const Rule& rule : convention.rules) {
        if (wanted && !wanted(rule)) continue;
        for (const NamePattern& pattern : rule.reference) {
            if (const std::optional<std::string> name = pattern.filled()) {
                m_byName.emplace(*name, &rule);
            } else {
                m_withBlanks.push_back(&rule);
            }
        }
    }
}

std::vector<const Rule*> RuleIndex::rulesFor(const std::string& referenceName) const {
    std::vector<const Rule*> rules;
    for (const Rule* rule : m_withBlanks) {
        const auto mayMatch = [&](const NamePattern& pattern) { return pattern.hasItsTextsIn(referenceName); };
        if (std::ranges::any_of(rule->reference, mayMatch)) rules.push_back(rule);
    }
    for (auto [at, end] = m_byName.equal_range(referenceName); at != end; ++at) rules.push_back(at->second);
    std::ranges::sort(rules);
    rules.erase(std::ranges::unique(rules).begin(), rules.end());
    return rules;
}

}  // namespace layoutscope::auditing
