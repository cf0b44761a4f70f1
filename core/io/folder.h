#pragma once

#include <filesystem>
#include <stop_token>

#include "core/io/listing.h"

namespace layoutscope {

/// Every tensor under a folder, named by its file's relative path and then its own name. A broken file is an entry
/// with the reason. Hidden files are passed over, and other files that hold no tensors are counted in a note.
/// A checkpoint that is spread over several files is listed once, under its index, its first part or its own folder.
[[nodiscard]] Listing listFolder(const std::filesystem::path& folder, const std::stop_token& stop);

}  // namespace layoutscope
