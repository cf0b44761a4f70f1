#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/view/colour_scale.h"
#include "core/view/raster.h"

namespace layoutscope {

struct PictureStyle {
    Argb background = 0xFFFFFFFF;
    Argb padding = 0xFFE8EAED;
    Argb hatching = 0xFFA8B0B9;
    Argb oddity = 0xFFFFC400;  ///< Under NaN, infinity and dirty padding.
    Argb outline = 0xFF000000;
    bool dimsUnselected = false;
};

/// Cells of this size have a border, and room for a symbol.
inline constexpr double kSmallestRuledCellPx = 7;

/// How one pool is drawn.
struct Paint {
    Argb colour = 0;
    Argb stripe = 0;  ///< The colour on the hatching's lines.
    std::uint8_t flags = 0;
    bool ruled = false;
};

[[nodiscard]] Paint paintOf(const Raster& raster, std::int64_t rowBin, std::int64_t columnBin, const ColourScale& scale,
                            const PictureStyle& style);

/// A place that needs a symbol, so that its meaning does not rest on a colour.
struct Mark {
    PointPx centre;
    std::uint8_t flag = 0;  ///< One of Pool's oddities, or its kCopy.
};

/// The cells of a viewport in device pixels, row-major.
struct Picture {
    int width = 0;
    int height = 0;
    std::vector<Argb> pixels;
    std::vector<Mark> marks;  ///< One for each odd cell; where cells are tiny, no closer than kMarkPx.

    static constexpr double kMarkPx = 13;
};

/// Each pixel comes from the first of `rasters` that covers its cell, and is background if none does.
[[nodiscard]] Picture drawPicture(const Projection& projection, double pixelRatio,
                                  std::span<const Raster* const> rasters, const ColourScale& scale,
                                  const PictureStyle& style);

}  // namespace layoutscope
