#include "app/flags/man_page.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/io/open.h"
#include "core/layout/catalog.h"

namespace layoutscope {
namespace {

/// Roff would read some characters as requests, and typeset others so that they could not be pasted into a shell.
std::string escaped(std::string_view text) {
    std::string roff = text.starts_with('.') ? "\\&" : "";
    for (const char c : text) {
        switch (c) {
            case '\\':
                roff += "\\e";
                break;
            case '-':
                roff += "\\-";
                break;
            case '\'':
                roff += "\\(aq";
                break;
            case '"':
                roff += "\\(dq";
                break;
            case '`':
                roff += "\\(ga";
                break;
            case '^':
                roff += "\\(ha";
                break;
            default:
                roff += c;
        }
    }
    return roff;
}

std::string bold(std::string_view text) {
    return "\\fB" + escaped(text) + "\\fR";
}

std::string italic(std::string_view text) {
    return "\\fI" + escaped(text) + "\\fR";
}

std::string section(std::string title) {
    std::ranges::transform(title, title.begin(),
                           [](char c) { return isLower(c) ? static_cast<char>(c - 'a' + 'A') : c; });
    return fmt::format(".SH \"{}\"\n", title);
}

std::string item(const std::string& term, std::string_view text) {
    return fmt::format(".TP\n{}\n{}\n", term, escaped(text));
}

std::string termOf(const OptionOutline& option, const std::string& names) {
    if (option.isPositional()) return italic(names);
    if (option.valueName.empty()) return bold(names);
    return bold(names) + " " + italic(option.valueName) + (option.takesSeveral ? "..." : "");
}

std::string item(const OptionOutline& option) {
    return item(termOf(option, join(option.names, ", ")), option.help);
}

std::string synopsis(const std::string& call, const Outline& command) {
    std::string line = bold(call);
    for (const OptionOutline& option : command.options) {
        const std::string term = termOf(option, option.names.front());
        if (option.required || option.isPositional()) line += option.required ? " " + term : " [" + term + "]";
    }
    return line + " [" + italic("flags") + "]\n.br\n";
}

/// Its own options, but for --help, and its examples. Shared flags are only named here.
std::string details(const Outline& command) {
    std::string roff = escaped(command.summary) + (command.summary.ends_with('.') ? "\n" : ".\n");
    std::vector<std::string> shared;
    for (const OptionOutline& option : command.options) {
        if (!option.group.empty()) {
            shared.push_back(bold(option.name()));
        } else if (option.name() != "--help") {
            roff += item(option);
        }
    }
    if (!shared.empty()) roff += ".PP\nDescribed below: " + join(shared, ", ") + ".\n";
    for (const std::string& example : command.examples) roff += ".PP\nExample:\n.RS\n" + bold(example) + "\n.RE\n";
    return roff;
}

/// A section for each group, with each flag once.
std::string sharedFlags(const Outline& program) {
    std::vector<OptionOutline> options = program.options;
    for (const Outline& command : program.commands)
        options.insert(options.end(), command.options.begin(), command.options.end());
    std::string roff;
    std::vector<std::string> written{""};
    const auto isNew = [&](const std::string& name) {
        const bool absent = std::ranges::count(written, name) == 0;
        if (absent) written.push_back(name);
        return absent;
    };
    for (const OptionOutline& first : options) {
        if (!isNew(first.group)) continue;
        roff += section(first.group);
        for (const OptionOutline& option : options) {
            if (option.group == first.group && isNew(option.name())) roff += item(option);
        }
    }
    return roff;
}

std::string catalogs() {
    std::string roff = section("Layouts") + "A layout is one of these names, a oneDNN or TVM tag such as " +
                       bold("OIhw4i16o4i") + ", or a pattern such as " + bold("'n (c1 c0) h w -> n c1 h w c0, c0=16'") +
                       ".\n";
    for (const CatalogEntry& entry : builtInCatalog())
        roff += item(fmt::format("{} ({})", bold(entry.name), escaped(entry.vendor)), entry.summary);

    std::vector<std::string> dtypes;
    dtypes.reserve(kDTypes.size());
    for (const DTypeInfo& info : kDTypes) dtypes.push_back(bold(info.name));
    roff += section("Dtypes") + join(dtypes, ", ") + ".\nThe frameworks' own names and codes work too.\n";

    roff += section("File formats");
    for (const FileFormat& format : fileFormats()) roff += item(bold(format.name), format.title);
    return roff;
}

constexpr std::string_view kClosingSections = R"(.SH "EXIT STATUS"
0 is success, 1 means that a comparison found a difference, and 2 is trouble, with the cause on standard error.
.SH FILES
.TP
.I ~/.config/layoutscope/layouts.json
Your own layouts.
\fBXDG_CONFIG_HOME\fR moves the folder, and \fBLAYOUTSCOPE_LAYOUTS\fR names another file.
.SH "SEE ALSO"
.BR layoutscope (1),
.BR layoutscope\-cli (1),
and the manual, which is installed in
.IR share/doc/layoutscope .
)";

}  // namespace

std::string manPage(const Outline& program, std::string_view version) {
    // Hyphenation and justification would spoil the examples.
    std::string roff = fmt::format(".TH {} 1 \"\" \"layoutscope {}\"\n.nh\n.ad l\n", escaped(program.name), version);
    const std::string summary = toLower(program.summary.substr(0, program.summary.find('.')));
    roff += section("Name") + escaped(program.name + " - " + summary) + "\n" + section("Synopsis");
    if (program.commands.empty()) roff += synopsis(program.name, program);
    for (const Outline& command : program.commands) roff += synopsis(program.name + " " + command.name, command);
    roff += section("Description") + details(program);
    if (!program.commands.empty()) roff += section("Commands");
    for (const Outline& command : program.commands) roff += ".SS " + command.name + "\n" + details(command);
    return roff + sharedFlags(program) + catalogs() + std::string(kClosingSections);
}

}  // namespace layoutscope
