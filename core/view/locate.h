#pragma once

#include <string_view>

#include "core/view/spot.h"

namespace layoutscope {

/// The ways to name a place in a buffer.
enum class Address {
    Element,   ///< A logical index.
    Position,  ///< An index into the side's own shape.
    Slot,
    Byte,      ///< From the tensor's first element, as the inspector counts. Any byte of an element will do.
    FileByte,  ///< From the start of the file, for the stored bytes of a quantised weight.
};

/// The spot that `text` names; a byte may be hexadecimal. Throws, saying what the range is.
[[nodiscard]] Spot locate(const Scene& scene, Side side, Address address, std::string_view text);

}  // namespace layoutscope
