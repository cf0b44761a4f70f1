#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/json.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/layout/catalog.h"
#include "core/layout/user_layouts.h"

namespace layoutscope::cli {
namespace {

/// What a layout makes of the shape that the user gave.
struct Fit {
    Shape deviceShape;
    std::vector<std::string> sameBytes;
    std::string whyNot;
};

Json jsonOf(const CatalogEntry& entry, const std::optional<Fit>& fit) {
    Json json;
    json["name"] = entry.name;
    json["vendor"] = entry.vendor;
    json["aliases"] = entry.aliases;
    json["summary"] = entry.summary;
    json["pattern"] = entry.pattern;
    json["parameters"] = entry.parameters;
    json["source_layout"] = orNull(entry.sourceLayout);
    if (fit) {
        json["unfit"] = orNull(fit->whyNot);
        json["device_shape"] = fit->whyNot.empty() ? Json(fit->deviceShape) : Json();
        json["same_bytes"] = fit->sameBytes;
    }
    return json;
}

void print(const CatalogEntry& entry, const std::optional<Fit>& fit) {
    printLine(fmt::format("{}  ({})", entry.name, entry.vendor));
    if (!entry.summary.empty()) printLine("    " + entry.summary);
    printLine(entry.sourceLayout.empty() ? "    " + entry.pattern
                                         : fmt::format("    from {} to {}", entry.sourceLayout, entry.pattern));
    if (!entry.parameters.empty()) printLine("    parameters: " + join(entry.parameters, ", "));
    if (!entry.aliases.empty()) printLine("    also called: " + join(entry.aliases, ", "));
    if (!fit) return;
    printLine(fit->whyNot.empty() ? "    device shape: " + shapeText(fit->deviceShape)
                                  : "    does not fit: " + fit->whyNot);
    if (!fit->sameBytes.empty()) printLine("    same bytes as: " + join(fit->sameBytes, ", "));
}

class LayoutsCommand final : public Command {
public:
    Usage usage() override {
        return {
            .name = "layouts",
            .summary = "Lists the named layouts, with their patterns",
            .examples = {"fractal --shape 20,3,3,3"},
            .flags = {{"WORD", "", "Only those whose name, vendor or summary has this word", &m_word},
                      {"--shape", "S", "Also show each one's device shape, and which others give the same bytes",
                       &shared.input.shape},
                      {"--dtype", "T", "The dtype that goes with --shape; float16 by default", &shared.input.dtype}}};
    }

    ExitCode run() override {
        printNotes(userLayouts().problems);
        const std::vector<const CatalogEntry*> entries = searchCatalog(m_word);
        if (entries.empty()) fail("no layout's name, vendor or summary has '{}'", m_word);
        if (!shared.json) {
            for (const CatalogEntry* entry : entries) print(*entry, fitOf(*entry));
            return ExitCode::Success;
        }
        Json json;
        for (const CatalogEntry* entry : entries) json["layouts"].push_back(jsonOf(*entry, fitOf(*entry)));
        printJson(json);
        return ExitCode::Success;
    }

private:
    [[nodiscard]] std::optional<Fit> fitOf(const CatalogEntry& entry) const {
        const DType dtype = shared.input.dtype.empty() ? DType::Float16 : statedDType();
        if (shared.input.shape.empty()) return std::nullopt;
        const Shape shape = statedShape();
        try {
            const Layout layout = Layout::make(entry.sourceLayout.empty() ? entry.name : entry.pattern, shape, dtype);
            return Fit{layout.deviceShape(), equivalentNames(layout, dtype)};
        } catch (const LayoutError& error) {
            return Fit{.whyNot = error.what()};
        }
    }

    std::string m_word;
};

}  // namespace

std::unique_ptr<Command> makeLayoutsCommand() {
    return std::make_unique<LayoutsCommand>();
}

}  // namespace layoutscope::cli
