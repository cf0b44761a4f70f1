#pragma once

// Files that are recognised, but not read.

#include <filesystem>
#include <string>
#include <string_view>

namespace layoutscope {

/// Throws if the bytes are what a failed download leaves: a Git LFS pointer, or a server's page.
void rejectFailedDownload(std::string_view bytes);

/// What a well-known file or folder is, and how to get its tensors out. Empty for any other. A folder has no bytes.
[[nodiscard]] std::string describeForeignFormat(const std::filesystem::path& path, std::string_view bytes);

}  // namespace layoutscope
