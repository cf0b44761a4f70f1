#include "core/layout/user_layouts.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/layout/border.h"
#include "core/layout/tag.h"

namespace layoutscope {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 1;

std::string textField(const Json& item, const char* key, const char* fallback = nullptr) {
    const auto found = item.find(key);
    if (found == item.end() && fallback != nullptr) return fallback;
    if (found == item.end() || !found->is_string()) fail("\"{}\" must be there, as text", key);
    return std::string(trim(found->get_ref<const std::string&>()));
}

bool isTag(const std::string& name) {
    try {
        return !tagPattern(name).empty();
    } catch (const Error&) {
        return false;
    }
}

/// A name that already means something would silently change the bytes that scripts produce.
void checkName(const std::string& name, const std::vector<CatalogEntry>& earlier) {
    const auto allowed = [](char c) { return isLetter(c) || isDigit(c) || c == '_' || c == '-' || c == '.'; };
    if (name.empty() || !std::ranges::all_of(name, allowed)) {
        fail("the name '{}' must be made of letters, digits, '_', '-' and '.'", name);
    }
    const auto clashes = [&](const CatalogEntry& entry) { return isCalled(entry, name); };
    if (isBorderName(name) || isTag(toLower(name)) || std::ranges::any_of(builtInCatalog(), clashes) ||
        std::ranges::any_of(earlier, clashes)) {
        fail("the name '{}' already means a layout", name);
    }
}

CatalogEntry readEntry(const Json& item, const std::vector<CatalogEntry>& earlier) {
    if (!item.is_object()) fail("it must be an object with \"name\" and \"pattern\"");
    const std::vector<std::string> keys = {"name", "pattern", "summary", "vendor", "aliases"};
    for (const auto& field : item.items()) {
        if (std::ranges::count(keys, field.key()) == 0)
            fail("unknown key \"{}\"; there are {}", field.key(), join(keys, ", "));
    }
    CatalogEntry entry{.name = textField(item, "name"),
                       .vendor = textField(item, "vendor", "Yours"),
                       .summary = textField(item, "summary", "From your layouts file."),
                       .pattern = textField(item, "pattern")};
    checkName(entry.name, earlier);
    if (const auto aliases = item.find("aliases"); aliases != item.end()) {
        for (const Json& alias : *aliases) {
            if (!alias.is_string()) fail("\"aliases\" must be a list of names");
            checkName(entry.aliases.emplace_back(alias.get<std::string>()), earlier);
        }
    }
    return entry;
}

Json readDocument(const std::filesystem::path& path) {
    std::ifstream file(path);
    if (!file) fail("{}", std::strerror(errno));
    Json document = parseJsonObject((std::ostringstream() << file.rdbuf()).str());
    if (!document.contains("layouts") || !document["layouts"].is_array()) fail("it needs a list under \"layouts\"");
    if (document.contains("version") && document["version"] != kFormatVersion) {
        fail("this release reads only version {} of the file", kFormatVersion);
    }
    return document;
}

}  // namespace

std::filesystem::path userLayoutsPath() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return std::filesystem::path(value != nullptr ? value : "");
    };
    if (auto path = variable("LAYOUTSCOPE_LAYOUTS"); !path.empty()) return path;
    const std::filesystem::path config = variable("XDG_CONFIG_HOME");
    return (config.empty() ? variable("HOME") / ".config" : config) / "layoutscope" / "layouts.json";
}

UserLayouts readUserLayouts(const std::filesystem::path& path) {
    UserLayouts result;
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) return result;
    try {
        const Json document = readDocument(path);
        int number = 0;
        for (const Json& item : document["layouts"]) {
            ++number;
            try {
                result.entries.push_back(readEntry(item, result.entries));
            } catch (const Error& error) {
                result.problems.push_back(
                    fmt::format("layout {} of {} was left out: {}", number, path.string(), error.what()));
            }
        }
    } catch (const std::exception& error) {
        result.problems.push_back(fmt::format("{} cannot be read: {}", path.string(), error.what()));
    }
    return result;
}

const UserLayouts& userLayouts() {
    static const UserLayouts layouts = readUserLayouts(userLayoutsPath());
    return layouts;
}

}  // namespace layoutscope
