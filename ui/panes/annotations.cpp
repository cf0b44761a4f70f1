#include "ui/panes/annotations.h"

#include <QFontMetricsF>
#include <QPainter>
#include <QPainterPath>
#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/arithmetic.h"
#include "core/layout/pasted.h"
#include "core/view/framing.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kScalePx = 10;

QFont labelFont() {
    return textFont(0.86);
}

QRectF frameAround(QRectF cell) {
    constexpr double kSmallestPx = 9;
    const QPointF centre = cell.center();
    cell.setSize(cell.size().expandedTo({kSmallestPx, kSmallestPx}));
    cell.moveCenter(centre);
    return cell.toRect();
}

/// The halo, then the line.
std::array<QPen, 2> linkPens() {
    QColor halo = theme().card;
    halo.setAlpha(190);
    return {QPen(halo, 3.6, Qt::SolidLine, Qt::FlatCap), QPen(theme().text, 1.4, Qt::SolidLine, Qt::FlatCap)};
}

/// Of a path that is one cubic. QPainterPath::pointAtPercent() would measure it anew for each point.
QPointF pointOn(const QPainterPath& cubic, double t) {
    const auto control = [&](int i) { return QPointF(cubic.elementAt(i)); };
    const double u = 1 - t;
    return u * u * u * control(0) + 3 * u * u * t * control(1) + 3 * u * t * t * control(2) + t * t * t * control(3);
}

QPainterPath curveOf(const QLineF& link) {
    QPainterPath curve(link.p1());
    const QPointF reach(link.dx() * 0.45, 0);
    // A level link would strike through the row that it is about.
    const QPointF bow(0, std::min(std::abs(link.dy()) - 45, 0.0));
    curve.cubicTo(link.p1() + reach + bow, link.p2() - reach + bow, link.p2());
    return curve;
}

void fillWithScale(QPainter& painter, const QRectF& area, const ColourScale& scale) {
    if (scale.isOfNames()) {
        const double count = std::min(scale.high() + 1, area.width());
        for (int name = 0; name < count; ++name) {
            painter.fillRect(area.adjusted(area.width() * name / count, 0, 0, 0),
                             scale.colourOf(name * (scale.high() + 1) / count));
        }
        return;
    }
    constexpr int kStops = 40;
    QLinearGradient gradient(area.topLeft(), area.topRight());
    for (int stop = 0; stop <= kStops; ++stop) {
        gradient.setColorAt(1.0 * stop / kStops, scale.colourOf(scale.valueAt(1.0 * stop / kStops)));
    }
    painter.fillRect(area, gradient);
}

/// Lays out the labels of one projection.
class Labeller {
public:
    Labeller(const Projection& projection, const std::vector<DeviceAxis>& axes)
        : m_projection(projection), m_grid(projection.grid()), m_axes(axes), m_metrics(labelFont()) {}

    std::vector<AxisLabel> layOut() {
        if (m_projection.labelsTiles()) addTiles();
        addRuler(Qt::Vertical, m_projection.y(), m_grid.rows(), m_projection.viewport().height);
        addRuler(Qt::Horizontal, m_projection.x(), m_grid.columns(), m_projection.viewport().width);
        return std::move(m_labels);
    }

private:
    [[nodiscard]] QString named(std::size_t axis, std::int64_t position) const {
        return qText(m_axes[axis].name) + "=" + QString::number(position);
    }

    void add(const QRectF& area, const QString& text, std::size_t axis, std::int64_t position) {
        m_labels.push_back({area, text, theme().colourOf(m_axes[axis]), axis, position});
    }

    void addTiles() {
        const Cell first = m_projection.nearestCell({});
        const Cell last = m_projection.nearestCell(
            {m_projection.viewport().width, m_projection.viewport().height + Projection::kTileLabelPx});
        const std::int64_t rows = m_grid.rows().count;
        const std::int64_t columns = m_grid.columns().count;
        for (std::int64_t row = first.row / rows * rows; row <= last.row; row += rows) {
            for (std::int64_t column = first.column / columns * columns; column <= last.column; column += columns) {
                if (const auto index = m_grid.indexAt({row, column})) addTile({row, column}, *index);
            }
        }
    }

    void addTile(Cell corner, const Index& index) {
        const double top = m_projection.y().startOf(corner.row) - Projection::kTileLabelPx;
        if (top < 0 || top + Projection::kTileLabelPx > m_projection.viewport().height) return;
        const double start = m_projection.x().startOf(corner.column);
        const double end = m_projection.x().endOf(corner.column + m_grid.columns().count - 1);
        constexpr double kSpacePx = 5;
        // Every tile makes the same choice, by the longest label that any has.
        double namedPx = -kSpacePx;
        double barePx = -kSpacePx;
        for (const std::size_t axis : m_grid.tiles().axes) {
            namedPx += m_metrics.horizontalAdvance(named(axis, m_axes[axis].extent - 1)) + kSpacePx;
            barePx += m_metrics.horizontalAdvance(QString::number(m_axes[axis].extent - 1)) + kSpacePx;
        }
        if (barePx > end - start + 3) return;  // Some of a tile's numbers would mislead.
        double left = std::max(start, 0.0);
        for (const std::size_t axis : m_grid.tiles().axes) {
            const QString text = namedPx <= end - start + 2 ? named(axis, index[axis]) : QString::number(index[axis]);
            const double widthPx = m_metrics.horizontalAdvance(text);
            if (left + widthPx > std::min(end + 3, m_projection.viewport().width)) return;
            add({left, top, widthPx, Projection::kTileLabelPx}, text, axis, index[axis]);
            left += widthPx + kSpacePx;
        }
    }

    /// Marks positions of the outermost axis of a direction, as closely as their text allows.
    void addRuler(Qt::Orientation orientation, const Track& track, const AxisGroup& group, double viewportPx) {
        if (group.axes.empty()) return;
        const std::size_t axis = group.axes.front();
        const std::int64_t extent = group.extents.front();
        const std::int64_t cellsEach = group.count / extent;
        const bool withName =
            group.axes.size() > 1 && m_metrics.horizontalAdvance(named(axis, extent)) < kRowRulerPx - 4;
        const auto textOf = [&](std::int64_t at) { return withName ? named(axis, at) : QString::number(at); };
        const double neededPx =
            orientation == Qt::Vertical ? m_metrics.height() + 3 : m_metrics.horizontalAdvance(textOf(extent)) + 9;
        const double tilePx = track.endOf(group.count - 1) - track.startOf(0);
        if (tilePx < 2 * neededPx && track.cellCount() > group.count) return;
        std::int64_t step = 1;
        const double roomPx = track.cellPx() < kSmallestRuledCellPx && cellsEach == 1 ? 2 * neededPx : neededPx;
        while (static_cast<double>(step) * tilePx / static_cast<double>(extent) < roomPx && step < extent) step *= 2;

        double freeFromPx = -neededPx;
        const std::int64_t lastBlock = track.nearestCell(viewportPx) / cellsEach;
        for (std::int64_t block = track.nearestCell(0) / cellsEach; block <= lastBlock;) {
            const std::int64_t position = block % extent;
            const double px = track.startOf(block * cellsEach) + track.cellPx() / 2;
            const bool crowdsNextTile = step > 1 && position > 0 && extent - position < step * 3 / 4;
            if (position % step == 0 && !crowdsNextTile && px >= std::max(freeFromPx, 0.0) && px <= viewportPx) {
                addRulerMark(orientation, px, textOf(position), axis, position);
                freeFromPx = px + neededPx * 0.8;
            }
            block += std::min(roundUp(position + 1, step), extent) - position;
        }
    }

    void addRulerMark(Qt::Orientation orientation, double px, const QString& text, std::size_t axis,
                      std::int64_t position) {
        QRectF area(0, 0, m_metrics.horizontalAdvance(text), m_metrics.height());
        area.moveCenter({px, px});
        if (orientation == Qt::Vertical) {
            area.moveRight(std::max(m_projection.x().startOf(0), 0.0) - 5);
            // The first would be cut by the pane's edge.
            area.moveTop(std::max(area.top(), m_metrics.capHeight() - m_metrics.ascent()));
            if (area.left() < -kRowRulerPx) return;
        } else {
            area.moveTop(std::min(m_projection.y().endOf(m_grid.rowCount() - 1), m_projection.viewport().height) + 2);
        }
        add(area, text, axis, position);
    }

    const Projection& m_projection;
    const Grid& m_grid;
    const std::vector<DeviceAxis>& m_axes;
    QFontMetricsF m_metrics;
    std::vector<AxisLabel> m_labels;
};

}  // namespace

std::vector<AxisLabel> layOutLabels(const Projection& projection, const std::vector<DeviceAxis>& axes) {
    return Labeller(projection, axes).layOut();
}

void drawLabels(QPainter& painter, const std::vector<AxisLabel>& labels) {
    painter.setFont(labelFont());
    for (const AxisLabel& label : labels) {
        painter.setPen(label.colour);
        painter.drawText(label.area, Qt::AlignCenter | Qt::TextDontClip, label.text);
    }
}

void drawBlockEdges(QPainter& painter, const Projection& projection, const std::vector<DeviceAxis>& axes) {
    const Grid& grid = projection.grid();
    const QRectF cells =
        areaOf(projection, {}).united(areaOf(projection, {grid.rowCount() - 1, grid.columnCount() - 1})) &
        areaOf(projection.viewport());
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing, false);
    for (const bool across : {false, true}) {
        const Track& track = across ? projection.y() : projection.x();
        const AxisGroup& group = across ? grid.rows() : grid.columns();
        if (group.axes.empty()) continue;
        const std::vector<std::int64_t>& blocks = axes[group.axes.back()].blocks;
        for (std::size_t level = 0; level < blocks.size(); ++level) {
            QColor colour = theme().text;
            colour.setAlpha(blocks[level] == 1 ? 50 : level == 0 ? 105 : 190);
            painter.setPen(QPen(colour, level == 0 ? 1 : 2, Qt::SolidLine, Qt::FlatCap));
            const double lengthPx = across ? projection.viewport().height : projection.viewport().width;
            for (const double px : track.edgesOf(blocks[level], group.extents.back(), lengthPx)) {
                painter.drawLine(across ? QLineF(cells.left(), px, cells.right(), px)
                                        : QLineF(px, cells.top(), px, cells.bottom()));
            }
        }
    }
    painter.restore();
}

void drawPath(QPainter& painter, const Projection& projection, const Shape& shape, const Arrangement& arrangement,
              const MemoryPath& path) {
    constexpr double kSmallestBlockPx = 16;
    const auto stroke = [&](const QPolygonF& line, double widthPx, const QColor& colour) {
        if (line.size() < 2) return;
        const QLineF back(line.last(), line[line.size() - 2]);
        const auto barb = [&](int degrees) {
            return line.last() + QLineF::fromPolar(3 * widthPx + 3, back.angle() + degrees).p2();
        };
        QPainterPath arrow;
        arrow.addPolygon(line);
        arrow.addPolygon({barb(-28), line.last(), barb(28)});
        arrow.addEllipse(line.first(), widthPx / 2 + 0.5, widthPx / 2 + 0.5);
        // The cells under it may have any colour, in either theme.
        painter.strokePath(arrow,
                           QPen(QColor(0, 0, 0, 170), widthPx + 1.6, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
        painter.strokePath(arrow, QPen(colour, widthPx, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
    };
    painter.save();
    painter.setClipRect(areaOf(projection.viewport()));
    painter.setRenderHint(QPainter::Antialiasing);
    QPolygonF middles;
    for (const auto& block : path) {
        QPolygonF corners;
        for (const std::int64_t slot : block) {
            const std::optional<Cell> cell = cellOfSlot(projection.grid(), shape, arrangement, slot);
            if (cell) corners << areaOf(projection, *cell).center();
        }
        if (corners.size() < std::ssize(block)) continue;
        const QRectF bounds = corners.boundingRect();
        middles << bounds.center();
        // Drawn in a little, so that neighbours do not touch.
        for (QPointF& corner : corners) corner = bounds.center() + 0.8 * (corner - bounds.center());
        if (std::min(bounds.width(), bounds.height()) >= kSmallestBlockPx) stroke(corners, 1.4, Qt::white);
    }
    stroke(middles, 4, kBlockPathColour);
    painter.restore();
}

void drawMark(QPainter& painter, QPointF centre, std::uint8_t flag, double cellPx) {
    const bool badge = cellPx < kSmallestRuledCellPx;
    painter.save();
    painter.translate(centre);
    const double sizePx = badge ? Picture::kMarkPx : cellPx;
    painter.scale(sizePx, sizePx);
    if (badge) {
        painter.setPen(QPen(Qt::black, 0.08));
        painter.setBrush(QColor(kOddityColour));
        painter.drawEllipse(QPointF(), 0.5, 0.5);
    }
    painter.setPen(QPen(Qt::black, 0.11, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
    painter.setBrush(Qt::black);
    if (flag == CellSummary::kNan) {
        painter.drawLine(QLineF(-0.22, -0.22, 0.22, 0.22));
        painter.drawLine(QLineF(-0.22, 0.22, 0.22, -0.22));
    } else if (flag == CellSummary::kDirtyPadding) {
        painter.drawLine(QLineF(0, -0.26, 0, 0.06));
        painter.drawLine(QLineF(0, 0.25, 0, 0.26));
    } else if (flag == CellSummary::kOutlier) {
        painter.drawEllipse(QPointF(), 0.1, 0.1);
    } else if (flag == CellSummary::kCopy) {
        painter.setPen(QPen(Qt::white, 0.05));
        painter.drawPolygon(QPolygonF{{-0.42, -0.42}, {-0.1, -0.42}, {-0.42, -0.1}});
    } else {
        const double up = flag == CellSummary::kPlusInfinity ? -1 : 1;
        painter.drawPolygon(QPolygonF{{0, 0.22 * up}, {0.19, -0.14 * up}, {-0.19, -0.14 * up}});
    }
    painter.restore();
}

QRectF areaOf(const Projection& projection, Cell cell) {
    return {projection.x().startOf(cell.column), projection.y().startOf(cell.row), projection.x().cellPx(),
            projection.y().cellPx()};
}

QRectF areaOf(SizePx viewport) {
    return {0, 0, viewport.width, viewport.height};
}

std::optional<QRectF> areaInView(const Projection& projection, const Shape& shape, const Arrangement& arrangement,
                                 std::int64_t slot) {
    const std::optional<Cell> cell = cellOfSlot(projection.grid(), shape, arrangement, slot);
    if (!cell || !areaOf(projection.viewport()).intersects(areaOf(projection, *cell))) return std::nullopt;
    return areaOf(projection, *cell);
}

QLineF linkBetween(const QRectF& sourceCell, const QRectF& resultCell) {
    const QRectF from = frameAround(sourceCell);
    const QRectF to = frameAround(resultCell);
    return {from.right() + 1, from.center().y(), to.left() - 1, to.center().y()};
}

void drawLink(QPainter& painter, const QLineF& link) {
    const QPainterPath curve = curveOf(link);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const QPen& pen : linkPens()) painter.strokePath(curve, pen);
}

// Qt hands a shape of about a hundred spans or more to its thread pool, and waits. When all cores are busy that wait
// can last a whole frame, so the pieces are kept below that size.
void drawLinkInPieces(QPainter& painter, const QLineF& link) {
    constexpr double kPieceDevicePx = 8;
    constexpr double kOverlapDevicePx = 0.3;  // Hides the seams.
    const double ratio = painter.device()->devicePixelRatioF();
    const QPainterPath curve = curveOf(link);
    const int count = qCeil(curve.length() * ratio / kPieceDevicePx);
    QList<QLineF> pieces;
    for (int i = 0; i < count; ++i) {
        QLineF piece(pointOn(curve, 1.0 * i / count), pointOn(curve, (i + 1.0) / count));
        piece.setLength(piece.length() + kOverlapDevicePx / ratio);
        pieces << piece;
    }
    painter.setRenderHint(QPainter::Antialiasing);
    for (const QPen& pen : linkPens()) {
        painter.setPen(pen);
        painter.drawLines(pieces);
    }
}

QRect boundsOfLink(const QLineF& link) {
    return curveOf(link).boundingRect().toAlignedRect().adjusted(-3, -3, 3, 3);
}

void drawScaleInLine(QPainter& painter, const QRectF& area, const ColourScale& scale) {
    constexpr double kWidestBarPx = 130;
    const QString ends[] = {numberText(scale.low(), 2) + "  ", "  " + numberText(scale.high(), 2)};
    painter.setFont(labelFont());
    painter.setPen(theme().muted);
    const double leftPx = QFontMetricsF(labelFont()).horizontalAdvance(ends[0]);
    const double barPx = std::clamp(area.width() - 2 * leftPx, 0.0, kWidestBarPx);
    painter.drawText(area, Qt::AlignVCenter, ends[0]);
    fillWithScale(painter, {area.left() + leftPx, area.center().y() - kScalePx / 2.0, barPx, kScalePx}, scale);
    painter.drawText(area.adjusted(leftPx + barPx, 0, 0, 0), Qt::AlignVCenter, ends[1]);
}

void drawScale(QPainter& painter, QPointF corner, double widthPx, const ColourScale& scale) {
    fillWithScale(painter, {corner, QSizeF(widthPx, kScalePx)}, scale);
    painter.setFont(labelFont());
    painter.setPen(theme().muted);
    const QRectF below(corner + QPointF(0, kScalePx + 2), QSizeF(widthPx, scaleHeightPx() - kScalePx - 2));
    for (const auto& [alignment, share] :
         {std::pair(Qt::AlignLeft, 0.0), {Qt::AlignHCenter, 0.5}, {Qt::AlignRight, 1.0}}) {
        if (scale.isOfNames() && alignment == Qt::AlignHCenter) continue;
        painter.drawText(below, alignment | Qt::TextDontClip, numberText(scale.valueAt(share), 3));
    }
}

int scaleHeightPx() {
    return kScalePx + 2 + QFontMetrics(labelFont()).height();
}

QString summaryOf(const Scene& scene, Side side) {
    if (scene.compared && !scene.compared->sides[side].absence.empty()) return {};
    if (const auto& packed = scene.buffers[side].packed) {
        const StoredArray& words = packed->packing.words;
        const std::int64_t bytes = bytesFor(words.dtype, elementCount(words.shape));
        const double bitsEach = 8.0 * static_cast<double>(bytes) / static_cast<double>(packed->order.slotCount());
        return QStringList{qText(scene.storageOf(side)), bytesText(bytes), numberText(bitsEach, 3) + " bits each",
                           "own colours"}
            .join(" · ");
    }
    const Layout& layout = scene.storedLayout(side);
    if (scene.buffers[side].threads) return "loaded from " + qText(shortNameOf(layout) + " · " + scene.storageOf(side));
    QStringList parts{qText(shortNameOf(layout)), qText(scene.storageOf(side))};
    if (side == Side::Result && scene.otherSample) parts.prepend("own colours");
    if (side == Side::Result && scene.compared && scene.compared->rescale != Rescale{}) parts.prepend("scale undone");
    if (scene.weights[side]) parts.back() += ", decoded";
    if (scene.weights[side] && layout.text() == "plain") parts.removeAll("plain");
    if (!scene.compared && !scene.weights[side])
        parts << bytesText(bytesFor(scene.buffers[side].dtype, layout.slotCount()));
    if (scene.buffers[side].layout.paddingCount() > 0) {
        const double share = static_cast<double>(layout.paddingCount()) / static_cast<double>(layout.slotCount());
        parts << numberText(100 * share, 3) + "% padding";
    }
    return parts.join(" · ");
}

QString chipText(const DeviceAxis& axis, AxisRole role, bool blueFirst) {
    const QString text = qText(axis.name) + " " + QString::number(axis.extent);
    return axis.extent > 1 ? text + " " + nameOf(role, blueFirst).symbol : text;
}

void drawChip(QPainter& painter, const QRectF& area, const QString& text, const QColor& colour, bool lit) {
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(lit ? colour : theme().tint(colour));
    painter.setBrush(theme().tint(colour));
    const double radius = area.height() / 2 - 0.5;
    painter.drawRoundedRect(area.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius);
    painter.setPen(colour);
    painter.drawText(area, Qt::AlignCenter, text);
}

QRect boundsOfFrame(const QRectF& cell) {
    return frameAround(cell).toAlignedRect().adjusted(-3, -3, 3, 3);
}

void drawFrame(QPainter& painter, QRectF cell, bool strong) {
    painter.setBrush(Qt::NoBrush);
    painter.setPen(QPen(theme().card, 4, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.drawRect(frameAround(cell));
    painter.setPen(QPen(strong ? theme().text : theme().accent, 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.drawRect(frameAround(cell));
}

}  // namespace layoutscope
