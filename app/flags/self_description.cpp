#include "app/flags/self_description.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "app/flags/completion.h"
#include "app/flags/man_page.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

/// CLI11 calls a choice "TEXT:{a,b}", which becomes "a|b".
std::string valueNameOf(const CLI::Option& option) {
    if (option.get_positional() || option.get_items_expected_max() == 0) return "";
    std::string name = option.get_type_name();
    const std::size_t brace = name.find('{');
    if (brace == std::string::npos) return name;
    std::ranges::replace(name, ',', '|');
    return name.substr(brace + 1, name.find('}') - brace - 1);
}

OptionOutline outlineOf(const CLI::Option& option) {
    OptionOutline outline{.valueName = valueNameOf(option),
                          .help = option.get_description(),
                          .group = option.get_group() == "Options" ? "" : option.get_group(),
                          .required = option.get_required(),
                          .takesSeveral = option.get_items_expected_max() > 1};
    for (const std::string& name : option.get_snames()) outline.names.push_back("-" + name);
    for (const std::string& name : option.get_lnames()) outline.names.push_back("--" + name);
    if (outline.names.empty()) outline.names.push_back(option.get_name());
    return outline;
}

Outline outlineOf(const CLI::App& app) {
    Outline outline{.name = app.get_name(), .summary = app.get_description()};
    // The examples are the footer's indented lines.
    std::istringstream footer(app.get_footer());
    for (std::string line; std::getline(footer, line);) {
        if (line.starts_with(' ')) outline.examples.emplace_back(trim(line));
    }
    for (const CLI::Option* option : app.get_options()) outline.options.push_back(outlineOf(*option));
    for (const CLI::App* command : app.get_subcommands({})) outline.commands.push_back(outlineOf(*command));
    return outline;
}

}  // namespace

void addVersionFlag(CLI::App& app) {
    app.set_version_flag("--version", app.get_name() + " " LAYOUTSCOPE_VERSION);
}

bool describeSelfIfAsked(const CLI::App& app, int argc, char** argv) {
    const std::string_view request = argc > 1 ? argv[1] : "";
    if (request == "--man-page") {
        std::fputs(manPage(outlineOf(app), LAYOUTSCOPE_VERSION).c_str(), stdout);
    } else if (request == "--complete") {
        std::fputs(completionsOf(outlineOf(app), {argv + 2, argv + argc}).c_str(), stdout);
    } else {
        return false;
    }
    return true;
}

}  // namespace layoutscope
