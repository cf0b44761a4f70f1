#pragma once

#include <filesystem>
#include <stop_token>
#include <string_view>
#include <vector>

#include "core/io/description.h"
#include "core/io/listing.h"

namespace layoutscope {

struct FileFormat {
    std::string_view name;        ///< As InputDescription::format takes it.
    std::string_view title;       ///< For people.
    std::string_view extensions;  ///< The usual ones, for a file dialog: "*.pt *.pth". Detection goes by content.
};

/// Every format that can be read.
[[nodiscard]] std::vector<FileFormat> fileFormats();

/// Lists a file, or every tensor file under a folder, from headers alone. What nothing recognises is one raw entry.
/// Of the description, only `format` counts, and whether it has a dtype and a shape but no tensor name: then a file is
/// raw unless it has a magic number, a dump's name or a text extension. Throws an Error that names the file (a
/// FieldError if naming the format would settle the matter), or Cancelled.
[[nodiscard]] Listing openListing(const std::filesystem::path& path, const InputDescription& description = {},
                                  const std::stop_token& stop = {});

}  // namespace layoutscope
