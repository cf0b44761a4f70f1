#pragma once

// A simple quantiser for each of ggml's block types.

#include <string>
#include <vector>

#include "core/io/formats/gguf_blocks.h"

namespace layoutscope {

/// The blocks of `values`, each as near as this quantiser can make it.
[[nodiscard]] std::string quantisedAs(const GgmlType& type, const std::vector<float>& values);

}  // namespace layoutscope
