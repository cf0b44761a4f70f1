#pragma once

// What is drawn over a pane's cells. Coordinates are the projection's; rulers lie left of and below its viewport.

#include <QColor>
#include <QRectF>
#include <QString>
#include <vector>

#include "core/view/picture.h"

class QPainter;

namespace layoutscope {

/// The room that rulers need.
inline constexpr int kRowRulerPx = 38;
inline constexpr int kColumnRulerPx = 18;

/// Names one position of one axis, which a click on it selects.
struct AxisLabel {
    QRectF area;
    QString text;
    QColor colour;
    std::size_t axis = 0;
    std::int64_t position = 0;
};

/// The labels of the tiles in view, and the marks of both rulers.
[[nodiscard]] std::vector<AxisLabel> layOutLabels(const Projection& projection, const std::vector<DeviceAxis>& axes);
void drawLabels(QPainter& painter, const std::vector<AxisLabel>& labels);

/// The ground of NaN, infinity and dirty padding.
inline constexpr QRgb kOddityColour = 0xFFFFC400;

/// The symbol for one of Pool's flags. For a tiny cell it is a badge of Picture::kMarkPx.
void drawMark(QPainter& painter, QPointF centre, std::uint8_t flag, double cellPx);

/// Prints the values of the cells that are large enough. `picture` says what they are printed on.
void drawValues(QPainter& painter, const Projection& projection, const Raster& raster, const Picture& picture,
                double pixelRatio);

[[nodiscard]] QRectF areaOf(const Projection& projection, Cell cell);
/// A frame that shows on any colour, around a cell of any size.
void drawFrame(QPainter& painter, QRectF cell, bool strong);
/// Where drawFrame() would put it.
[[nodiscard]] QRectF frameAround(QRectF cell);

}  // namespace layoutscope
