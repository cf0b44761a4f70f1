#include "ui/panes/cell_drawing.h"

#include <QPainter>
#include <algorithm>
#include <cmath>
#include <map>

#include "ui/panes/annotations.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kMostShapes = 20'000;

/// The picture must outlive it.
QImage viewOf(const Picture& picture) {
    return {reinterpret_cast<const uchar*>(picture.pixels.data()), picture.width, picture.height, QImage::Format_RGB32};
}

bool hasOneCellPerBin(const Raster& raster) {
    return raster.rows.cellCount() * raster.columns.cellCount() == std::ssize(raster.planes[0]);
}

/// Calls `visit(rowBin, columnBin, area)`. @pre hasOneCellPerBin(raster).
void forEachCell(const Projection& projection, const Raster& raster, const auto& visit) {
    for (std::int64_t row = 0; row < raster.rows.count(); ++row) {
        for (std::int64_t column = 0; column < raster.columns.count(); ++column) {
            const QRectF area = areaOf(projection, {raster.rows.beginOf(row), raster.columns.beginOf(column)});
            if (areaOf(projection.viewport()).intersects(area)) visit(row, column, area);
        }
    }
}

void drawShapes(QPainter& painter, const Projection& projection, const PaintedRaster& painted,
                const PictureStyle& style) {
    const double cellPx = std::min(projection.x().cellPx(), projection.y().cellPx());
    const double rulePx = cellPx >= kSmallestRuledCellPx ? 0.4 : -0.5;  // Overlap leaves no seams.
    const std::int64_t cellsPerStripe = std::max<std::int64_t>(1, std::lround(7 / cellPx));
    const QRectF viewport = areaOf(projection.viewport());
    QList<QLineF> stripes[2];  // Dimmed or not.
    QColor stripeColours[2];
    QList<QRectF> selected;
    forEachCell(projection, painted.raster(), [&](std::int64_t row, std::int64_t column, const QRectF& area) {
        const Paint paint = painted.row(row)[column];
        if (paint.flags == 0 && !paint.ruled) return;
        painter.fillRect(area.adjusted(rulePx, rulePx, -rulePx, -rulePx) & viewport, paint.colour);
        const int lit = (paint.flags & CellSummary::kSelected) != 0 ? 1 : 0;
        if (lit != 0 && rulePx > 0) selected << (area & viewport);
        if (!paint.isHatched() || (row + column) % cellsPerStripe != 0 || !viewport.contains(area)) return;
        stripes[lit] << QLineF(area.bottomLeft(), area.topRight());
        stripeColours[lit] = style.lit(style.hatching, paint.flags);
    });
    for (int lit = 0; lit < 2; ++lit) {
        painter.setPen(QPen(stripeColours[lit], 0.8, Qt::SolidLine, Qt::FlatCap));
        painter.drawLines(stripes[lit]);
    }
    painter.setPen(QPen(QColor(style.outline), 0.7));
    painter.setBrush(Qt::NoBrush);
    painter.drawRects(selected);
}

/// The most digits that fit; empty if none do.
QString fittingText(double value, int characters) {
    // The last resort is an exponent, as 2e-4 is shorter than 0.0002.
    for (int digits = 7; digits >= 0; --digits) {
        QString text = digits > 0 ? numberText(value, digits) : QString::number(value, 'e', 0);
        text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e");
        if (text.size() <= characters) return text;
    }
    return {};
}

/// Whole numbers need only the room that the longest takes.
int charactersNeeded(const Raster& raster) {
    constexpr int kForFractions = 5;
    double widest = 9;
    for (const std::vector<CellSummary>& plane : raster.planes) {
        for (const CellSummary& summary : plane) {
            if (!summary.hasValue()) continue;
            if (summary.low != std::round(summary.low)) return kForFractions;
            widest = std::max({widest, summary.low, -10 * summary.low});
        }
    }
    return std::min(static_cast<int>(std::log10(widest)) + 1, kForFractions);
}

void drawValues(QPainter& painter, const Projection& projection, const PaintedRaster& painted) {
    const Raster& raster = painted.raster();
    const double cellPx = std::min(projection.x().cellPx(), projection.y().cellPx());
    const QFont font = codeFont(cellPx < 28 ? 0.72 : cellPx < 64 ? 0.8 : 0.95);
    const QFontMetricsF metrics(font);
    const double linesPx = static_cast<double>(raster.planes.size()) * metrics.height();
    const double characterPx = metrics.horizontalAdvance('0');
    if (cellPx < linesPx + 6) return;
    const int characters = static_cast<int>((cellPx - (cellPx < 28 ? 3 : 6)) / characterPx);
    if (characters < charactersNeeded(raster)) return;

    painter.setFont(font);
    forEachCell(projection, raster, [&](std::int64_t row, std::int64_t column, const QRectF& area) {
        QStringList lines;
        qsizetype longest = 0;
        for (std::size_t plane = 0; plane < raster.planes.size(); ++plane) {
            const CellSummary& summary = raster.at(row, column, plane);
            if (!summary.hasValue()) return;
            lines << fittingText(summary.low, characters);
            longest = std::max(longest, lines.back().size());
        }
        // A number that lost its sign or a digit at the edge would read as another.
        QRectF bounds(0, 0, static_cast<double>(longest) * characterPx, linesPx);
        bounds.moveCenter(area.center());
        if (!areaOf(projection.viewport()).contains(bounds)) return;
        painter.setPen(qGray(painted.row(row)[column].colour) > 135 ? Qt::black : Qt::white);
        painter.drawText(area, Qt::AlignCenter | Qt::TextDontClip, lines.join('\n'));
    });
}

/// Draws each kind of mark once and copies it, as a tensor that is all NaN has thousands.
void stampMarks(QPainter& painter, const std::vector<Mark>& marks, double cellPx, double pixelRatio) {
    const int halfPixels = qCeil((std::max(cellPx, Picture::kMarkPx) / 2 + 2) * pixelRatio);
    const QPointF half = QPointF(halfPixels, halfPixels) / pixelRatio;
    const auto snapped = [&](QPointF point) { return QPointF((point * pixelRatio).toPoint()) / pixelRatio; };
    std::map<std::uint8_t, QImage> stamps;
    QPointF inStamp;  // Off the middle by the part of a pixel that the first mark is, as all are in cells of odd size.
    for (const Mark& mark : marks) {
        const QPointF centre(mark.centre.x, mark.centre.y);
        if (stamps.empty()) inStamp = half + centre - snapped(centre);
        QImage& stamp = stamps[mark.flag];
        if (stamp.isNull()) {
            stamp = QImage(2 * halfPixels, 2 * halfPixels, QImage::Format_ARGB32_Premultiplied);
            stamp.setDevicePixelRatio(pixelRatio);
            stamp.fill(Qt::transparent);
            QPainter stampPainter(&stamp);
            stampPainter.setRenderHint(QPainter::Antialiasing);
            drawMark(stampPainter, inStamp, mark.flag, cellPx);
        }
        painter.drawImage(snapped(centre - inStamp), stamp);
    }
}

}  // namespace

PictureStyle pictureStyle(bool dimsUnselected) {
    return {.background = theme().card.rgb(),
            .padding = theme().padding.rgb(),
            .hatching = theme().hatching.rgb(),
            .outline = theme().text.rgb(),
            .dimsUnselected = dimsUnselected};
}

QImage imageOf(const Picture& picture) {
    return viewOf(picture).copy();
}

void drawCells(QPainter& painter, const Projection& projection, const std::vector<const PaintedRaster*>& rasters,
               const CellOptions& options, Picture& picture) {
    const PictureStyle style = pictureStyle(options.dimsUnselected);
    drawPicture(picture, projection, options.pixelRatio, rasters, style);
    const PaintedRaster* exact = !rasters.empty() && hasOneCellPerBin(rasters[0]->raster()) ? rasters[0] : nullptr;
    painter.save();
    if (options.asShapes && exact != nullptr && std::ssize(exact->raster().planes[0]) <= kMostShapes) {
        drawShapes(painter, projection, *exact, style);
    } else {
        const QImage pixels = viewOf(picture);
        painter.drawImage(QRectF(QPointF(), QSizeF(pixels.size()) / options.pixelRatio), pixels);
    }

    const double cellPx = std::min(projection.x().cellPx(), projection.y().cellPx());
    const double spillPx = cellPx < Picture::kMarkPx ? Picture::kMarkPx / 2 : 0;
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setClipRect(areaOf(projection.viewport()).adjusted(-spillPx, -spillPx, spillPx, spillPx));
    if (exact != nullptr) drawValues(painter, projection, *exact);
    if (options.asShapes) {
        for (const Mark& mark : picture.marks) drawMark(painter, {mark.centre.x, mark.centre.y}, mark.flag, cellPx);
    } else {
        painter.setRenderHint(QPainter::Antialiasing, false);
        stampMarks(painter, picture.marks, cellPx, options.pixelRatio);
    }
    painter.restore();
}

}  // namespace layoutscope
