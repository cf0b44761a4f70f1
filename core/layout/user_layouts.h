#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/layout/catalog.h"

namespace layoutscope {

struct UserLayouts {
    std::vector<CatalogEntry> entries;
    std::vector<std::string> problems;  ///< What was left out and why, naming the file. Show them with the catalog.
};

/// `layoutscope/layouts.json` under $XDG_CONFIG_HOME or ~/.config, unless $LAYOUTSCOPE_LAYOUTS names another file.
[[nodiscard]] std::filesystem::path userLayoutsPath();

/// Never throws: a bad entry becomes a problem, and the others still count. A missing file holds no layouts.
[[nodiscard]] UserLayouts readUserLayouts(const std::filesystem::path& path);

/// Those of userLayoutsPath(), read once.
[[nodiscard]] const UserLayouts& userLayouts();

}  // namespace layoutscope
