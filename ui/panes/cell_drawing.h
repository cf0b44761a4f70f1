#pragma once

#include "core/view/picture.h"

class QImage;
class QPainter;

namespace layoutscope {

struct CellOptions {
    double pixelRatio = 1;
    bool dimsUnselected = false;
    bool asShapes = false;  ///< For a figure: a rectangle for each cell in place of pixels, if there are few enough.
};

[[nodiscard]] PictureStyle pictureStyle(bool dimsUnselected);
/// A copy of its pixels.
[[nodiscard]] QImage imageOf(const Picture& picture);

/// Draws a viewport's cells at the painter's origin, with their marks, and their values where there is room.
/// `rasters` are best first. A `picture` that is kept from frame to frame spares each of them its page faults.
void drawCells(QPainter& painter, const Projection& projection, const std::vector<const PaintedRaster*>& rasters,
               const CellOptions& options, Picture& picture);

}  // namespace layoutscope
