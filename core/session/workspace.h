#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/session/settings.h"
#include "core/view/framing.h"

namespace layoutscope {

inline constexpr std::string_view kWorkspaceExtension = ".layoutscope";

/// A view that can be saved. A lesson is one with a title and a text.
struct Workspace {
    Settings settings;
    std::vector<std::filesystem::path> folders;  ///< Those of the settings' paths that are not files.
    Framing framing;   ///< Parts of it that do not suit the tensor are passed over, as empty ones are.
    std::string page;  ///< The title of the page in front.
    std::string title;
    std::string text;

    friend bool operator==(const Workspace&, const Workspace&) = default;
};

/// Versioned JSON, with paths relative to `folder`.
[[nodiscard]] std::string workspaceJson(const Workspace& workspace, const std::filesystem::path& folder);
/// Keys that are missing take their defaults, and unknown ones are ignored. Throws, naming what is wrong.
[[nodiscard]] Workspace parseWorkspace(std::string_view json, const std::filesystem::path& folder);

/// Throws an Error that names the file.
[[nodiscard]] Workspace readWorkspace(const std::filesystem::path& path);
/// The file appears whole or not at all.
void writeWorkspace(const Workspace& workspace, const std::filesystem::path& path);

}  // namespace layoutscope
