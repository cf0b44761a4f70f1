#pragma once

// Models that are two files of one name: a graph in text, and its weights in a .bin. Either opens the pair.

#include <functional>
#include <string_view>

#include "core/io/reader.h"

namespace layoutscope {

struct GraphFormat {
    std::string_view extension;               ///< Of the graph's file: ".xml".
    bool (*isGraph)(std::string_view bytes);  ///< Looks at their start only.
};

/// Certain for a graph. Maybe for a .bin beside one, which the user may still describe as raw bytes.
[[nodiscard]] Match matchGraphOrWeights(const SourceFile& file, const GraphFormat& format);

struct GraphAndWeights {
    SourceFile graph;
    SourceFile weights;
};

/// Opens the other file of the pair, compressed with gzip or not, and adds it to the listing's files. Throws if it is
/// missing or is no real download, or if the graph is past the limit on headers.
[[nodiscard]] GraphAndWeights openGraphAndWeights(const SourceFile& file, const GraphFormat& format, Listing& listing);

}  // namespace layoutscope
