// Conventions as JSON.

#include <algorithm>
#include <array>

#include "core/analysis/audit/activation.h"
#include "core/analysis/audit/convention.h"
#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {
namespace {

using Json = nlohmann::json;

/// Names and texts.
constexpr auto kShipped = std::to_array<std::pair<const char*, const char*>>({
#include "shipped_conventions.inc"
});

constexpr const char* kExportText =
#include "export_convention.inc"
    ;

constexpr int kFormatVersion = 1;
constexpr const char* kEpsilonKey = "batch_norm_eps";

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
    checkKeys(item, {"reference", "other", "layout", "axis", "stack", "spare_rows"});
    Rule rule{.reference = textsAt<NamePattern>(item, "reference"),
              .other = textsAt<NamePattern>(item, "other"),
              .layouts = textsAt<std::string>(item, "layout")};
    if (rule.reference.empty() || !item.contains("other")) fail("it needs \"reference\" and \"other\"");
    if (rule.reference.size() > 1 && rule.other.size() > 1) fail("only one side can have several names");
    if (rule.layouts.size() <= 1)
        rule.layouts.assign(rule.count(), rule.layouts.empty() ? "plain" : std::string(rule.layouts[0]));
    if (rule.layouts.size() != rule.count())
        fail("it has {} layouts for {} tensors", rule.layouts.size(), rule.count());
    for (const char* key : {"axis", "spare_rows"}) {
        if (item.contains(key) && !item[key].is_number_unsigned()) fail("\"{}\" must be a number from 0 up", key);
    }
    rule.axis = item.value("axis", std::size_t{0});
    rule.spareRows = item.value("spare_rows", std::int64_t{0});
    rule.stack = item.value("stack", "");
    if (!rule.stack.empty() &&
        (rule.other.size() != 1 || rule.reference[0].text().find("{" + rule.stack + "}") == std::string::npos))
        fail("\"stack\" must be a blank in the reference's name, and the other must have one name");
    return rule;
}

/// Empty if the key is absent.
Json objectAt(const Json& object, const std::string& key) {
    Json value = object.value(key, Json::object());
    if (!value.is_object()) fail("\"{}\" must be an object", key);
    return value;
}

std::map<std::string, NamePattern> operandsAt(const Json& item, const std::string& key) {
    const Json names = objectAt(item, key);
    std::map<std::string, NamePattern> operands;
    for (const auto& name : names.items()) {
        if (!name.value().is_string() || name.key() == "x") fail("\"{}\" must give tensors names other than x", key);
        operands.emplace(name.key(), name.value().get<std::string>());
    }
    return operands;
}

ValueRule valueRuleOf(const Json& item) {
    constexpr std::size_t kMostCombinations = 64;
    checkKeys(item, {"reference", "becomes", "with", "beside", "with_other", "shape", "parts", "groups", "first_row",
                     "row_order", "kept_rows", "model_types", "if_shown", "all_alike", "choices"});
    if (!item.contains("reference")) fail("it needs \"reference\"");
    ValueRule rule{NamePattern(item.value("reference", "")), textsAt<Formula>(item, "becomes")};
    if (rule.formulas.empty()) rule.formulas.emplace_back("x");
    rule.with = operandsAt(item, "with");
    rule.beside = operandsAt(item, "beside");
    rule.withOther = operandsAt(item, "with_other");
    rule.shape = item.value("shape", "");
    rule.parts = item.value("parts", "");
    rule.groups = item.value("groups", "");
    rule.firstRow = item.value("first_row", std::int64_t{0});
    rule.rowOrder = item.value("row_order", "");
    rule.keptRows = item.value("kept_rows", "0");
    rule.modelTypes = textsAt<std::string>(item, "model_types");
    rule.ifShown = item.value("if_shown", false);
    rule.choices = objectAt(item, "choices").get<std::map<std::string, std::vector<float>>>();
    rule.allAlike = item.value("all_alike", false);
    if (rule.allAlike && !rule.ifShown) fail(R"("all_alike" needs "if_shown")");
    if (!rule.choices.empty() && !rule.ifShown) fail(R"("choices" needs "if_shown")");
    for (std::size_t combinations = 1; const auto& [name, values] : rule.choices) {
        combinations *= values.size();
        if (combinations == 0 || combinations > kMostCombinations)
            fail("\"choices\" must give from 1 to {} combinations", kMostCombinations);
    }
    return rule;
}

ScaledLayer scaledLayerOf(const Json& item) {
    checkKeys(item, {"layer", "scale", "shift"});
    ScaledLayer scaled{.layers = textsAt<NamePattern>(item, "layer")};
    scaled.scales = textsAt<NamePattern>(item, "scale");
    if (scaled.layers.empty() || scaled.scales.empty()) fail(R"(it needs "layer" and "scale")");
    if (item.contains("shift")) scaled.shift.emplace(item.value("shift", ""));
    return scaled;
}

FixedActivation fixedActivationOf(const Json& item) {
    checkKeys(item, {"layer", "function", "model_types"});
    FixedActivation fixed{.layers = textsAt<NamePattern>(item, "layer")};
    fixed.function = item.value("function", "");
    fixed.modelTypes = textsAt<std::string>(item, "model_types");
    if (fixed.layers.empty() || fixed.function.empty()) fail(R"(it needs "layer" and "function")");
    if (!Activation::named(fixed.function)) fail("the function '{}' is not known", fixed.function);
    return fixed;
}

std::vector<std::pair<NamePattern, TableKind>> tablesOf(const Json& object) {
    const std::vector<std::string> kinds{"rows",   "buckets", "window", "unsigned_window", "continuous_window",
                                         "fourier"};
    checkKeys(object, kinds);
    std::vector<std::pair<NamePattern, TableKind>> tables;
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        for (const NamePattern& name : textsAt<NamePattern>(object, kinds[kind]))
            tables.emplace_back(name, static_cast<TableKind>(kind));
    }
    return tables;
}

Setting settingOf(const Json& item) {
    if (!item.is_object()) return {textsAt<std::string>(Json{{"config", item}}, "config")};
    checkKeys(item, {"config", "absent", "absent_if", "aliases", "only_noted"});
    Setting setting{textsAt<std::string>(item, "config")};
    setting.whenAbsent = item.value("absent", "");
    const std::string noted = item.value("only_noted", "");
    if (!noted.empty() && noted != "to_gguf" && noted != "always")
        fail(R"("only_noted" must be "to_gguf" or "always")");
    if (!noted.empty()) setting.noted = noted == "always" ? Setting::Noted::Always : Setting::Noted::ToGguf;
    setting.aliases = objectAt(item, "aliases").get<std::map<std::string, std::string>>();
    const Json conditions = objectAt(item, "absent_if");
    for (const auto& each : conditions.items())
        setting.assumedIf[each.key()] = textsAt<std::string>(conditions, each.key());
    return setting;
}

template <typename Item>
std::vector<Item> itemsAt(const Json& object, const std::string& key, Item (*itemOf)(const Json&)) {
    const Json list = object.value(key, Json::array());
    if (!list.is_array()) fail("it needs a list under \"{}\"", key);
    std::vector<Item> items;
    for (const Json& item : list) {
        const std::string title = fmt::format("{} {}", key.substr(0, key.size() - 1), items.size() + 1);
        items.push_back(concerning(title, [&] { return itemOf(item); }));
    }
    return items;
}

/// What a convention and its blocks both have.
Convention blockOf(const Json& object) {
    Convention block;
    block.ignored = textsAt<NamePattern>(object, "ignore");
    block.rules = itemsAt(object, "rules", ruleOf);
    block.values = itemsAt(object, "values", valueRuleOf);
    const Json settings = objectAt(object, "settings");
    for (const auto& item : settings.items())
        block.settings[item.key()] = concerning(item.key(), [&] { return settingOf(item.value()); });
    return block;
}

Convention conventionOf(const Json& document) {
    if (document.value("version", Json(kFormatVersion)) != kFormatVersion) {
        fail("this release reads only version {} of conventions", kFormatVersion);
    }
    checkKeys(document,
              {"version", "summary", "exact_names", "architectures", "blocks", "sizes", "settings", "ignore", "values",
               "rules", kEpsilonKey, "idle", "idle_if_zero", "scaled_layers", "activations", "tables"});
    if (std::ranges::none_of(std::array{"rules", "values", kEpsilonKey, "idle", "idle_if_zero", "scaled_layers",
                                        "activations", "tables"},
                             [&](const char* key) { return document.contains(key); }))
        fail("it needs a list under \"rules\"");
    Convention convention = blockOf(document);
    convention.idle = textsAt<NamePattern>(document, "idle");
    convention.idleIfZero = textsAt<NamePattern>(document, "idle_if_zero");
    convention.scaledLayers = itemsAt(document, "scaled_layers", scaledLayerOf);
    convention.activations = itemsAt(document, "activations", fixedActivationOf);
    convention.tables = concerning("tables", [&] { return tablesOf(objectAt(document, "tables")); });
    convention.summary = join(textsAt<std::string>(document, "summary"), " ");
    convention.exactNames = document.value("exact_names", false);
    if (const auto epsilon = document.find(kEpsilonKey); epsilon != document.end()) {
        if (!epsilon->is_number() || *epsilon < 0) fail("\"{}\" must be a number from 0 up", kEpsilonKey);
        convention.epsilon = epsilon->get<double>();
    }
    const Json sizes = objectAt(document, "sizes");
    for (const auto& item : sizes.items()) {
        convention.sizes[item.key()] = item.value().is_number_integer()
                                           ? Size{.fixed = item.value().get<std::int64_t>()}
                                           : Size{textsAt<NamePattern>(sizes, item.key())};
    }
    const Json blocks = objectAt(document, "blocks");
    for (const auto& item : blocks.items()) {
        convention.blocks.push_back(concerning("block " + item.key(), [&] {
            checkKeys(item.value(), {"settings", "ignore", "values", "rules"});
            return blockOf(item.value());
        }));
        convention.blocks.back().name = item.key();
    }
    const Json architectures = objectAt(document, "architectures");
    for (const auto& item : architectures.items()) {
        for (const std::string& block :
             convention.architectures[item.key()] = textsAt<std::string>(architectures, item.key())) {
            if (!blocks.contains(block)) fail("the architecture {} names the unknown block '{}'", item.key(), block);
        }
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
    static const std::vector<Convention> conventions = [] {
        std::vector<Convention> parsed;
        parsed.reserve(kShipped.size());
        for (const auto& [name, text] : kShipped) parsed.push_back(parseConvention(name, text));
        return parsed;
    }();
    return conventions;
}

const Convention& exportConvention() {
    static const Convention convention = parseConvention("graph-export", kExportText);
    return convention;
}

std::vector<std::string> shippedConventionNames() {
    std::vector<std::string> names;
    names.reserve(kShipped.size());
    for (const auto& [name, text] : kShipped) names.emplace_back(name);
    return names;
}

Convention loadConvention(const std::string& nameOrPath) {
    for (const Convention& convention : shippedConventions()) {
        if (equalsIgnoringCase(convention.name, nameOrPath)) return convention;
    }
    if (std::error_code unreadable; !std::filesystem::exists(nameOrPath, unreadable)) {
        fail("the convention '{}' is neither a file nor one of {}", nameOrPath, join(shippedConventionNames(), ", "));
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
        if (rule.spareRows != 0) line += fmt::format(R"(,"spare_rows":{})", rule.spareRows);
        lines.push_back(line + "}");
    }
    return fmt::format(
        "{{\n  \"version\": {},\n  \"summary\": {},\n  \"exact_names\": {},\n{}  \"ignore\": {},\n"
        "  \"rules\": [\n{}\n  ]\n}}\n",
        kFormatVersion, dump(convention.summary), convention.exactNames,
        convention.epsilon ? fmt::format("  \"{}\": {},\n", kEpsilonKey, *convention.epsilon) : "",
        convention.ignored.empty() ? "[]" : dump(listOf(convention.ignored)), join(lines, ",\n"));
}

}  // namespace layoutscope::auditing
