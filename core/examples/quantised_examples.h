#pragma once

#include "core/io/listing.h"

namespace layoutscope {

/// A matrix as Q4_K, sound and with a fault, and a smaller one with the same codes as GPTQ and as AWQ pack them.
[[nodiscard]] std::vector<TensorEntry> quantisedExamples();

}  // namespace layoutscope
