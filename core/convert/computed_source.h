#pragma once

// Converting from a ComputedStorage, which holds no bytes for a backend to read.

#include <functional>
#include <span>

#include "core/convert/conversion.h"

namespace layoutscope {

using RunConversion = std::function<void(const Conversion& conversion, SlotRange range, std::span<std::byte> out)>;

/// Works out just the elements that the range holds, a bounded number at a time and already in the result's order, and
/// has `cast` convert each such row to the result's dtype. @pre The source's storage is computed.
void convertComputed(const Conversion& conversion, SlotRange range, std::span<std::byte> out,
                     const RunConversion& cast);

}  // namespace layoutscope
