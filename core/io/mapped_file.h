#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "core/tensor/storage.h"

namespace layoutscope {

/// A regular file's bytes, read on demand. If another program truncates the file, reads give zeros instead of a crash,
/// and checkIntact() throws from then on, as it does after any other change. Throws if the file cannot be opened.
/// SIGBUS is handled for as long as any file is mapped.
[[nodiscard]] std::shared_ptr<const Storage> mapFile(const std::filesystem::path& path);

/// How far into its file a mapped byte lies. Empty for other memory, such as what was inflated.
[[nodiscard]] std::optional<std::int64_t> offsetInFile(const std::byte* address);

/// A new descriptor, which the caller closes, for the file in which a mapped byte lies. -1 for other memory, or if the
/// file is no longer under its name.
[[nodiscard]] int reopenFileOf(const std::byte* address);

}  // namespace layoutscope
