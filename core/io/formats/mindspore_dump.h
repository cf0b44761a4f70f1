#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace layoutscope {

/// MindSpore saves a dump whose name is too long under a number, and notes the real name in this file beside it.
inline constexpr std::string_view kLongNamesFile = "mapping.csv";

/// The file's name, or the one that it stands for there.
[[nodiscard]] std::string originalDumpName(const std::filesystem::path& path);

}  // namespace layoutscope
