#pragma once

// Files that are compressed or archived as a whole. gzip is read; the others are only named.

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "core/io/reader.h"

namespace layoutscope {

/// A gzip file is inflated whole when it is opened, and a thousandth of this on disk can ask for that much.
inline constexpr std::int64_t kMaxInflatedBytes = 2'000'000'000;

[[nodiscard]] bool isGzip(std::string_view bytes);

/// The file inside, under its name without `.gz`. Throws if it is damaged, cut off or larger than the limit.
[[nodiscard]] SourceFile inflated(const SourceFile& file, std::int64_t limitBytes = kMaxInflatedBytes);

/// Throws a FieldError that names the compressor or archiver, if the file starts as one's output does.
void rejectPackedContent(std::string_view bytes);
/// The same if its name says so.
void rejectPackedName(const std::filesystem::path& path);

/// "x.npy" for "x.npy.zst". Any other name stays as it is.
[[nodiscard]] std::filesystem::path unpackedName(const std::filesystem::path& path);

}  // namespace layoutscope
