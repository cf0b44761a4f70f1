#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/view/paint.h"

namespace layoutscope {

/// Cells of this size have a border, and room for a symbol.
inline constexpr double kSmallestRuledCellPx = 7;

/// A place that needs a symbol, so that its meaning does not rest on a colour.
struct Mark {
    PointPx centre;
    std::uint8_t flag = 0;  ///< One of CellSummary's oddities, its kCopy or its kOutlier.
};

/// The cells of a viewport in device pixels, row-major.
struct Picture {
    int width = 0;
    int height = 0;
    std::vector<Argb> pixels;
    std::vector<Mark> marks;  ///< One for each odd cell; where cells are tiny, no closer than kMarkPx.

    static constexpr double kMarkPx = 13;
};

/// Each pixel comes from the first of `rasters` that covers its cell, and is background if none does. Replaces
/// `picture`, whose memory serves again.
void drawPicture(Picture& picture, const Projection& projection, double pixelRatio,
                 std::span<const PaintedRaster* const> rasters, const PictureStyle& style);

}  // namespace layoutscope
