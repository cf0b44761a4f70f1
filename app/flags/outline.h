#pragma once

#include <string>
#include <vector>

namespace layoutscope {

struct OptionOutline {
    std::vector<std::string> names;  ///< With their dashes, the longest last. A positional argument has one, as FILE.
    std::string valueName;           ///< Empty for a switch and for a positional argument.
    std::string help;
    std::string group;  ///< The heading of flags that several commands share; empty for a command's own.
    bool required = false;
    bool takesSeveral = false;

    [[nodiscard]] const std::string& name() const { return names.back(); }
    [[nodiscard]] bool isPositional() const { return !name().starts_with('-'); }
};

/// What a program or a command takes, read from its parser, so that the man page and completion cannot disagree with
/// it.
struct Outline {
    std::string name;
    std::string summary;
    std::vector<std::string> examples;
    std::vector<OptionOutline> options;
    std::vector<Outline> commands;
};

}  // namespace layoutscope
