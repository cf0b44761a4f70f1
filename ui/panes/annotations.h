#pragma once

// What is drawn over a pane's cells. Coordinates are the projection's; rulers lie left of and below its viewport.

#include <QColor>
#include <QLineF>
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
/// Lines between the blocks of a quantised weight, where they are far enough apart.
void drawBlockEdges(QPainter& painter, const Projection& projection, const std::vector<DeviceAxis>& axes);

inline constexpr QRgb kBlockPathColour = 0xFFFF9A2E;

/// A thin line in each block, from its first row to its last, and a thick one through the blocks. `shape` is the
/// host's.
void drawPath(QPainter& painter, const Projection& projection, const Shape& shape, const Arrangement& arrangement,
              const MemoryPath& path);

/// The ground of NaN, infinity and dirty padding.
inline constexpr QRgb kOddityColour = PictureStyle{}.oddity;

/// The symbol for one of CellSummary's flags. For a tiny cell it is a badge of Picture::kMarkPx.
void drawMark(QPainter& painter, QPointF centre, std::uint8_t flag, double cellPx);

[[nodiscard]] QRectF areaOf(const Projection& projection, Cell cell);
[[nodiscard]] QRectF areaOf(SizePx viewport);
/// Empty if the slot is out of view, or at another position of a slider.
[[nodiscard]] std::optional<QRectF> areaInView(const Projection& projection, const Shape& shape,
                                               const Arrangement& arrangement, std::int64_t slot);

/// A frame that shows on any colour, around a cell of any size.
void drawFrame(QPainter& painter, QRectF cell, bool strong);
/// All that drawFrame() paints on.
[[nodiscard]] QRect boundsOfFrame(const QRectF& cell);

/// From the frame of a cell on the left to that of one on the right.
[[nodiscard]] QLineF linkBetween(const QRectF& sourceCell, const QRectF& resultCell);
void drawLink(QPainter& painter, const QLineF& link);
/// The same picture for the screen, where it must not wait for other threads.
void drawLinkInPieces(QPainter& painter, const QLineF& link);
/// All that either of them paints on.
[[nodiscard]] QRect boundsOfLink(const QLineF& link);

/// A bar of the colours, with the values at its ends and its middle below it.
void drawScale(QPainter& painter, QPointF corner, double widthPx, const ColourScale& scale);
[[nodiscard]] int scaleHeightPx();
/// The same in one line, with the values beside its ends.
void drawScaleInLine(QPainter& painter, const QRectF& area, const ColourScale& scale);

/// "NC1HWC0 · float16 · 1,536 B · 37.5% padding", as the side is stored.
[[nodiscard]] QString summaryOf(const Scene& scene, Side side);

struct RoleName {
    AxisRole role;
    bool blueFirst;
    const char* symbol;
    const char* title;
};

/// In the order of the enum.
inline constexpr RoleName kRoleNames[] = {{AxisRole::Rows, false, "↓", "Rows"},
                                          {AxisRole::Columns, false, "→", "Columns"},
                                          {AxisRole::Tiles, false, "▦", "Tiles"},
                                          {AxisRole::Slider, false, "⇆", "Slider"},
                                          {AxisRole::Colour, false, "RGB", "Red, Green and Blue"},
                                          {AxisRole::Colour, true, "BGR", "Blue, Green and Red"}};

[[nodiscard]] constexpr const RoleName& nameOf(AxisRole role, bool blueFirst) {
    return kRoleNames[static_cast<int>(role) + (role == AxisRole::Colour && blueFirst ? 1 : 0)];
}

/// "c 20 ▦".
[[nodiscard]] QString chipText(const DeviceAxis& axis, AxisRole role, bool blueFirst);
/// In the painter's font.
void drawChip(QPainter& painter, const QRectF& area, const QString& text, const QColor& colour, bool lit);

}  // namespace layoutscope
