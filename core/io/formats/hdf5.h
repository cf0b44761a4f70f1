#pragma once

#include "core/io/reader.h"

namespace layoutscope {

/// As numberedName() takes it.
inline constexpr std::string_view kKerasShardEnding = "_#.weights.h5";

/// Adds the datasets of the HDF5 file whose bytes are `image`.
void listHdf5(const SharedStorage& image, Listing& listing);

}  // namespace layoutscope
