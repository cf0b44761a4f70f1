#include <nlohmann/json.hpp>

#include "app/cli/command.h"
#include "app/cli/console.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/layout/catalog.h"
#include "core/layout/user_layouts.h"

namespace layoutscope::cli {
namespace {

Json jsonOf(const CatalogEntry& entry) {
    Json json;
    json["name"] = entry.name;
    json["vendor"] = entry.vendor;
    json["aliases"] = entry.aliases;
    json["summary"] = entry.summary;
    json["pattern"] = entry.pattern;
    json["parameters"] = entry.parameters;
    json["source_layout"] = entry.sourceLayout.empty() ? Json() : Json(entry.sourceLayout);
    return json;
}

void print(const CatalogEntry& entry) {
    printLine(fmt::format("{}  ({})", entry.name, entry.vendor));
    if (!entry.summary.empty()) printLine("    " + entry.summary);
    printLine(entry.sourceLayout.empty() ? "    " + entry.pattern
                                         : fmt::format("    from {} to {}", entry.sourceLayout, entry.pattern));
    if (!entry.parameters.empty()) printLine("    parameters: " + join(entry.parameters, ", "));
    if (!entry.aliases.empty()) printLine("    also called: " + join(entry.aliases, ", "));
}

class LayoutsCommand final : public Command {
public:
    Usage usage() override {
        return {.name = "layouts",
                .summary = "Lists the named layouts, with their patterns",
                .example = "fractal",
                .flags = {{"WORD", "", "Only those whose name, vendor or summary has this word", &m_word}}};
    }

    ExitCode run() override {
        for (const std::string& problem : userLayouts().problems) printNote(problem);
        const std::vector<const CatalogEntry*> entries = searchCatalog(m_word);
        if (entries.empty()) fail("no layout's name, vendor or summary has '{}'", m_word);
        if (!shared.json) {
            for (const CatalogEntry* entry : entries) print(*entry);
            return ExitCode::Success;
        }
        Json json;
        for (const CatalogEntry* entry : entries) json["layouts"].push_back(jsonOf(*entry));
        printJson(json);
        return ExitCode::Success;
    }

private:
    std::string m_word;
};

}  // namespace

std::unique_ptr<Command> makeLayoutsCommand() {
    return std::make_unique<LayoutsCommand>();
}

}  // namespace layoutscope::cli
