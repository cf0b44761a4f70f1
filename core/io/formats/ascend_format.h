#pragma once

// From the format that a MindSpore or CANN dump records to one of our layouts.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/io/listing.h"

namespace layoutscope {

struct AscendFormat {
    std::string name;  ///< In any of upstream's spellings: "FracZ".
    std::int64_t groups = 1;
    std::optional<Shape> originalShape;  ///< In the axis order of the model, which may not be NCHW.
    std::string originalOrder;           ///< A hint at that order, such as "NHWC"; usually empty.
};

/// Fills in the entry's layout, with C0 taken from its stored shape, and a logical shape that reproduces that shape.
/// If the recorded shape does so in several orders of axes, the zeros in the padding choose, or else none is given.
/// A format with no formula is left as stored, and what had to be guessed or ignored goes in the note.
void applyAscendFormat(const AscendFormat& recorded, TensorEntry& entry);

/// For a .npy header that may hold the logical shape where the device shape belongs: the device shape that makes of it
/// exactly `dataBytes`. Empty if `headerShape` is itself a device shape of that size, or if nothing fits.
[[nodiscard]] std::optional<Shape> deviceShapeBehind(std::string_view formatName, const Shape& headerShape, DType dtype,
                                                     std::int64_t dataBytes);

}  // namespace layoutscope
