#include "core/analysis/audit/convention.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 1;

/// A misspelt key would otherwise loosen a check without a word.
void checkKeys(const Json& object, const std::vector<std::string>& keys) {
    if (!object.is_object()) fail("it must be an object");
    for (const auto& item : object.items()) {
        if (std::ranges::count(keys, item.key()) == 0)
            fail("unknown key \"{}\"; there are {}", item.key(), join(keys, ", "));
    }
}

/// One text or a list of them; none if the key is absent or null.
template <typename Text>
std::vector<Text> textsAt(const Json& object, const std::string& key) {
    std::vector<Text> texts;
    const Json value = object.value(key, Json());
    for (const Json& item : value) {
        if (!item.is_string() || value.is_object()) fail("\"{}\" must be text, or a list of texts", key);
        texts.emplace_back(item.get<std::string>());
    }
    return texts;
}

Rule ruleOf(const Json& item) {
    checkKeys(item, {"reference", "other", "layout", "axis"});
    Rule rule{.reference = textsAt<NamePattern>(item, "reference"),
              .other = textsAt<NamePattern>(item, "other"),
              .layouts = textsAt<std::string>(item, "layout")};
    if (rule.reference.empty() || !item.contains("other")) fail("it needs \"reference\" and \"other\"");
    if (rule.reference.size() > 1 && rule.other.size() > 1) fail("only one side can have several names");
    if (rule.layouts.size() <= 1)
        rule.layouts.assign(rule.count(), rule.layouts.empty() ? "plain" : std::string(rule.layouts[0]));
    if (rule.layouts.size() != rule.count())
        fail("it has {} layouts for {} tensors", rule.layouts.size(), rule.count());
    if (item.contains("axis") && !item["axis"].is_number_unsigned()) fail("\"axis\" must be a number from 0 up");
    rule.axis = item.value("axis", std::size_t{0});
    return rule;
}

Convention conventionOf(const Json& document) {
    if (document.value("version", Json(kFormatVersion)) != kFormatVersion) {
        fail("this release reads only version {} of conventions", kFormatVersion);
    }
    checkKeys(document, {"version", "summary", "exact_names", "architectures", "plain_architectures", "sizes", "ignore",
                         "rules"});
    Convention convention{.summary = join(textsAt<std::string>(document, "summary"), " "),
                          .exactNames = document.value("exact_names", false),
                          .architectures = textsAt<std::string>(document, "architectures"),
                          .plainArchitectures = textsAt<std::string>(document, "plain_architectures"),
                          .ignored = textsAt<NamePattern>(document, "ignore")};
    const Json sizes = document.value("sizes", Json::object());
    if (!sizes.is_object()) fail("\"sizes\" must be an object");
    for (const auto& item : sizes.items()) {
        convention.sizes[item.key()] = item.value().is_number_integer()
                                           ? Size{.fixed = item.value().get<std::int64_t>()}
                                           : Size{textsAt<NamePattern>(sizes, item.key())};
    }
    if (!document.contains("rules") || !document["rules"].is_array()) fail("it needs a list under \"rules\"");
    for (const Json& item : document["rules"]) {
        convention.rules.push_back(
            concerning(fmt::format("rule {}", convention.rules.size() + 1), [&] { return ruleOf(item); }));
    }
    return convention;
}

Json listOf(const std::vector<NamePattern>& patterns) {
    Json list;
    for (const NamePattern& pattern : patterns) list.push_back(pattern.text());
    return list;
}

Json aloneOrAll(const Json& list) {
    return list.size() == 1 ? list.front() : list;
}

}  // namespace

Convention parseConvention(std::string name, std::string_view json) {
    try {
        Convention convention = conventionOf(parseJsonObject(json));
        convention.name = std::move(name);
        return convention;
    } catch (const Json::exception& error) {
        fail("{}", causeOf(error));
    }
}

const std::vector<Convention>& shippedConventions() {
    static const std::vector<Convention> conventions{
#include "shipped_conventions.inc"
    };
    return conventions;
}

Convention loadConvention(const std::string& nameOrPath) {
    std::vector<std::string> names;
    for (const Convention& convention : shippedConventions()) {
        if (equalsIgnoringCase(convention.name, nameOrPath)) return convention;
        names.push_back(convention.name);
    }
    if (std::error_code unreadable; !std::filesystem::exists(nameOrPath, unreadable)) {
        fail("the convention '{}' is neither a file nor one of {}", nameOrPath, join(names, ", "));
    }
    return concerning(nameOrPath, [&] { return parseConvention(nameOrPath, SourceFile::open(nameOrPath).bytes); });
}

std::string conventionText(const Convention& convention) {
    const auto dump = [](const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); };
    std::vector<std::string> lines;
    for (const Rule& rule : convention.rules) {
        std::string line = fmt::format(R"(    {{"reference":{},"other":{})", dump(aloneOrAll(listOf(rule.reference))),
                                       dump(aloneOrAll(listOf(rule.other))));
        if (std::ranges::count(rule.layouts, "plain") < std::ssize(rule.layouts)) {
            line += fmt::format(R"(,"layout":{})", dump(aloneOrAll(rule.layouts)));
        }
        if (rule.axis != 0) line += fmt::format(R"(,"axis":{})", rule.axis);
        lines.push_back(line + "}");
    }
    return fmt::format(
        "{{\n  \"version\": {},\n  \"summary\": {},\n  \"exact_names\": {},\n  \"ignore\": {},\n  \"rules\": [\n{}\n  "
        "]\n}}\n",
        kFormatVersion, dump(convention.summary), convention.exactNames,
        convention.ignored.empty() ? "[]" : dump(listOf(convention.ignored)), join(lines, ",\n"));
}

RuleIndex::RuleIndex(const Convention& convention) {
    for (const Rule& rule : convention.rules) {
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
    std::vector<const Rule*> rules = m_withBlanks;
    for (auto [at, end] = m_byName.equal_range(referenceName); at != end; ++at) rules.push_back(at->second);
    std::ranges::sort(rules);
    rules.erase(std::ranges::unique(rules).begin(), rules.end());
    return rules;
}

}  // namespace layoutscope::auditing
