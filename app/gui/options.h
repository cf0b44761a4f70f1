#pragma once

#include <optional>
#include <string>

#include "core/session/settings.h"

namespace layoutscope {

inline constexpr int kExitTrouble = 2;

/// The window's command line.
struct Options {
    Settings settings;
    std::string example;  ///< The title of an example comparison.
    std::string theme;    ///< Empty for the one that was last chosen.
    std::string select;   ///< A logical index.
    std::string size;     ///< Of the window.
    std::string page;
    std::string screenshot;
    std::string figure;
    std::optional<int> exitCode;  ///< Set if there is nothing more to do, as after --help or a wrong flag.

    /// Whether the window stays open for the user.
    [[nodiscard]] bool isInteractive() const { return screenshot.empty() && figure.empty(); }
};

/// Prints help, or what is wrong with the flags.
[[nodiscard]] Options parseOptions(int argc, char** argv);

}  // namespace layoutscope
