#pragma once

#include <map>
#include <string>

#include "core/io/reader.h"
#include "core/layout/layout.h"

namespace layoutscope {

/// Adds the tensors of this one file, and returns its metadata.
std::map<std::string, std::string> listSafetensors(const SourceFile& file, Listing& listing);

/// Everything before the data in a file with one device buffer. The metadata records the layout and the logical shape.
/// Throws if safetensors cannot hold the dtype.
[[nodiscard]] std::string safetensorsHeader(const std::string& name, DType dtype, const Layout& layout);

}  // namespace layoutscope
