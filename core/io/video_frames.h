#pragma once

// Frames as cameras and video decoders give them: a brightness (Y) for each pixel, and a colour (U, V) for each two or
// four. They have no header, so the user gives their size.

#include <array>
#include <optional>
#include <string_view>

#include "core/tensor/stored_array.h"

namespace layoutscope {

enum class FramePacking {
    PairedColours,    ///< A plane of Y, then one of U and V in turn, for squares of four pixels.
    SeparateColours,  ///< A plane of Y, then one each of U and V, for squares of four pixels.
    Interleaved,      ///< Y, U, Y, V for each two pixels of a row.
};

struct FrameFormat {
    std::string_view name;
    std::string_view summary;
    FramePacking packing;
    bool vFirst = false;
};

inline constexpr auto kFrameFormats = std::to_array<FrameFormat>({
    {"NV12", "Video frames: a plane of Y, then U and V in turn.", FramePacking::PairedColours},
    {"NV21", "Video frames: a plane of Y, then V and U in turn.", FramePacking::PairedColours, true},
    {"I420", "Video frames: planes of Y, U and V.", FramePacking::SeparateColours},
    {"YUYV", "Video frames: Y, U, Y and V for each two pixels.", FramePacking::Interleaved},
});

/// In any letter case. Null if there is none of that name.
[[nodiscard]] const FrameFormat* findFrameFormat(std::string_view name);

/// [h, w, 3], or [n, h, w, 3] for several frames. `given` is one of those or [h, w], and n may be -1. Unless `partly`,
/// the frames must take up all the bytes. Throws a FieldError otherwise, or past the limit on a picture's size.
[[nodiscard]] Shape framesShape(const FrameFormat& format, const std::optional<Shape>& given, std::int64_t byteCount,
                                bool partly);

/// Red, green and blue by BT.601 with limited range. @pre The shape is from framesShape() for these bytes.
[[nodiscard]] StoredArray coloursOfFrames(const FrameFormat& format, std::string_view bytes, const Shape& shape);

}  // namespace layoutscope
