#pragma once

#include "core/io/reader.h"

namespace layoutscope {

/// Adds the datasets of the HDF5 file whose bytes are `image`.
void listHdf5(const SharedStorage& image, Listing& listing);

}  // namespace layoutscope
