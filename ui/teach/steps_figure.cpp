#include "ui/teach/steps_figure.h"

#include <QMouseEvent>
#include <QPainter>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/view/colour_scale.h"
#include "ui/panes/annotations.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {
namespace {

constexpr double kLeastPicturePx = 24;
/// The share of a step's time over which cells set off, in the order of their new places.
constexpr double kStagger = 0.55;

QFont smallFont() {
    return textFont(0.85);
}

/// From blue to orange, so that it does not set red against green.
Argb rampAt(double share) {
    constexpr std::array<Argb, 5> kStops{0xFF5A3FB0, 0xFF2272CE, 0xFF1FB0B8, 0xFFEFC230, 0xFFE8702A};
    const double place = share * (kStops.size() - 1);
    const auto stop = std::min(static_cast<std::size_t>(place), kStops.size() - 2);
    return blend(kStops[stop], kStops[stop + 1], place - static_cast<double>(stop));
}

double shareOf(std::int64_t position, std::int64_t count) {
    return count > 1 ? static_cast<double>(position) / static_cast<double>(count - 1) : 0;
}

/// The hue follows the key axis, and the shade the place among all other axes.
std::vector<QColor> coloursOf(const Storyboard& board) {
    std::vector<QColor> colours;
    if (!board.drawable) return colours;
    const std::int64_t count = elementCount(board.shape);
    const std::int64_t extent = board.keyAxis < 0 ? 1 : board.shape[board.keyAxis];
    const std::int64_t stride = board.keyAxis < 0 ? 1 : denseStrides(board.shape)[board.keyAxis];
    for (std::int64_t element = 0; element < count; ++element) {
        const std::int64_t other = element / stride / extent * stride + element % stride;
        colours.emplace_back(blend(rampAt(shareOf(element / stride % extent, extent)), 0xFFFFFFFF,
                                   0.62 * shareOf(other, count / extent)));
    }
    return colours;
}

QRectF between(const QRectF& from, const QRectF& to, double share) {
    return {from.topLeft() + (to.topLeft() - from.topLeft()) * share, from.size() + (to.size() - from.size()) * share};
}

double eased(double share) {
    share = std::clamp(share, 0.0, 1.0);
    return share * share * (3 - 2 * share);
}

}  // namespace

StepsFigure::StepsFigure(std::function<void(const Index&)> clicked)
    : Diagram("stepsFigure"), m_clicked(std::move(clicked)) {
    setMouseTracking(true);
}

void StepsFigure::setStoryboard(Storyboard board, bool miniature) {
    m_board = std::move(board);
    m_miniature = miniature;
    m_colours = coloursOf(m_board);
    m_followed = m_hovered = Frame::kNone;
    m_arrangedFor = {};
    m_placements.clear();
    setPosition(0);
}

void StepsFigure::setPosition(double position) {
    m_position = position;
    setAccessibleDescription(qText(m_board.frames[nearestFrame()].sentence));
    update();
}

bool StepsFigure::movesCellsOneByOne(std::size_t frame) const {
    return frame < m_board.steps.size() && m_board.steps[frame].kind == Step::Kind::Permute;
}

void StepsFigure::follow(const std::optional<Index>& element) {
    m_followed = element && m_board.drawable && contains(m_board.shape, *element) ? flatten(m_board.shape, *element)
                                                                                  : Frame::kNone;
    update();
}

std::size_t StepsFigure::nearestFrame() const {
    return static_cast<std::size_t>(std::lround(m_position));
}

void StepsFigure::arrange(QSizeF size) {
    if (std::exchange(m_arrangedFor, size) == size) return;
    const double line = lineHeightOf(textFont());
    double sentencePx = line;
    std::size_t mostCells = 0;
    for (const Frame& frame : m_board.frames) {
        const QRectF needed =
            QFontMetricsF(textFont()).boundingRect(QRectF({}, size), Qt::TextWordWrap, qText(frame.sentence));
        sentencePx = std::clamp(needed.height(), sentencePx, 3 * line + 1);
        mostCells = std::max(mostCells, frame.elements.size());
    }
    QRectF area({}, size);
    m_bands.sentence = takeTop(area, sentencePx + 5);
    m_bands.chips = takeTop(area, line + 6);
    m_bands.footer = takeBottom(area, line + 4).adjusted(0, 4, 0, 0);
    m_bands.strip = takeBottom(area, 14).adjusted(QFontMetricsF(smallFont()).horizontalAdvance("memory  "), 0, -1, 0);
    m_bands.cells = area.adjusted(2, 6, -2, -10);

    m_placements.clear();
    if (mostCells == 0 || std::min(m_bands.cells.height(), m_bands.strip.width()) < kLeastPicturePx) return;
    m_placements = placeFrames(m_board, {m_bands.cells.width(), m_bands.cells.height(), lineHeightOf(smallFont())});
    m_slotPx = m_bands.strip.width() / static_cast<double>(mostCells);
}

QRectF StepsFigure::cellRect(std::size_t frame, std::int64_t cell) const {
    const FramePlacement& placement = m_placements[frame];
    const auto [x, y] = placement.corners[cell];
    return {m_bands.cells.left() + x, m_bands.cells.top() + y, placement.cellPx, placement.cellPx};
}

StepsFigure::Sprite StepsFigure::spriteAt(std::size_t frame, std::int64_t cell) const {
    const QRectF& strip = m_bands.strip;
    return {cellRect(frame, cell),
            {strip.left() + static_cast<double>(cell) * m_slotPx, strip.top(), m_slotPx, strip.height()},
            m_board.frames[frame].elements[cell]};
}

std::vector<StepsFigure::Sprite> StepsFigure::sprites() const {
    const auto from = static_cast<std::size_t>(m_position);
    const double share = m_position - static_cast<double>(from);
    std::vector<Sprite> moving;
    std::vector<bool> leaves(m_board.frames[from].elements.size());
    if (share > 0) {
        const std::vector<std::int32_t>& origins = m_board.frames[from + 1].origins;
        const double stagger = movesCellsOneByOne(from) ? kStagger : 0;
        for (std::int64_t cell = 0; cell < std::ssize(origins); ++cell) {
            Sprite& sprite = moving.emplace_back(spriteAt(from + 1, cell));
            if (origins[cell] == Frame::kNone) {
                sprite.opacity = eased(2 * share - 1);
                continue;
            }
            leaves[origins[cell]] = true;
            const Sprite start = spriteAt(from, origins[cell]);
            const double way = eased((share - stagger * shareOf(cell, std::ssize(origins))) / (1 - stagger));
            sprite.inPicture = between(start.inPicture, sprite.inPicture, way);
            sprite.inStrip = between(start.inStrip, sprite.inStrip, way);
        }
    }
    // Those that set off first are drawn last, so they pass over those that wait.
    std::vector<Sprite> all;
    for (std::int64_t cell = 0; cell < std::ssize(leaves); ++cell) {
        if (!leaves[cell]) all.emplace_back(spriteAt(from, cell)).opacity = eased(1 - 2 * share);
    }
    all.insert(all.end(), moving.rbegin(), moving.rend());
    return all;
}

void StepsFigure::draw(QPainter& painter, QSizeF size) {
    painter.setRenderHint(QPainter::Antialiasing);
    if (m_board.frames.empty()) return;
    arrange(size);
    painter.setFont(textFont());
    painter.setPen(theme().text);
    painter.drawText(m_bands.sentence, Qt::TextWordWrap, qText(m_board.frames[nearestFrame()].sentence));
    drawChips(painter);
    if (!m_placements.empty()) {
        drawCaptions(painter);
        drawCells(painter);
        drawFooter(painter);
    } else if (!m_board.drawable || m_colours.empty()) {
        painter.setFont(textFont());
        painter.setPen(theme().muted);
        painter.drawText(m_bands.cells, Qt::AlignCenter | Qt::TextWordWrap,
                         m_board.drawable ? "The tensor has no elements."
                                          : "This layout has no form that is small enough to draw cell by cell.");
    }
}

void StepsFigure::drawAllFrames(QPainter& painter, QSizeF size) {
    constexpr QSizeF kLeastPanel(440, 300);  // Each is laid out at least this large, and then shrunk.
    constexpr double kGapPx = 16;
    const auto count = static_cast<int>(m_board.frames.size());
    const int across = qCeil(std::sqrt(count));
    const int down = (count + across - 1) / across;
    const QSizeF pitch((size.width() + kGapPx) / across, (size.height() + kGapPx) / down);
    const QSizeF panel = pitch - QSizeF(kGapPx, kGapPx);
    const double scale = std::min({1.0, panel.width() / kLeastPanel.width(), panel.height() / kLeastPanel.height()});
    const double shown = m_position;
    for (int frame = 0; frame < count; ++frame) {
        const int row = frame / across;
        painter.save();
        painter.translate(frame % across * pitch.width(), row * pitch.height());
        painter.scale(scale, scale);
        QRectF area({}, panel / scale);
        const QString number = frame == 0 ? "" : QString::number(frame) + ". ";
        TextLine(painter, takeTop(area, lineHeightOf(textFont()) + 6))
            .write(number + qText(m_board.frames[frame].title), theme().accent, textFont(1.15, QFont::Bold));
        painter.translate(area.topLeft());
        m_position = frame;
        draw(painter, area.size());
        painter.restore();
    }
    setPosition(shown);
}

void StepsFigure::drawChips(QPainter& painter) const {
    const NamedAxes& axes = m_board.frames[nearestFrame()].axes;
    TextLine line(painter, m_bands.chips);
    for (std::size_t at = 0; at < axes.size(); ++at) {
        AxisRole role = AxisRole::Tiles;
        if (!m_placements.empty() && at >= m_placements[nearestFrame()].firstRowAxis) {
            role = at < m_placements[nearestFrame()].firstColumnAxis ? AxisRole::Rows : AxisRole::Columns;
        }
        line.chip(chipText(axes[at], role, false), theme().colourOf(axes[at]));
    }
    if (m_miniature) line.write("  on a smaller tensor, " + listText(m_board.shape, "×"), theme().muted, smallFont());
}

void StepsFigure::drawCaptions(QPainter& painter) const {
    const std::size_t frame = nearestFrame();
    const FramePlacement& placement = m_placements[frame];
    if (!placement.captioned) return;
    const NamedAxes& axes = m_board.frames[frame].axes;
    const Shape shape = shapeOf(axes);
    const std::vector<std::int64_t> strides = denseStrides(shape);
    const QFont font = smallFont();
    painter.setOpacity(eased(1 - 5 * std::abs(m_position - static_cast<double>(frame))));
    for (std::int64_t first = 0; first < std::ssize(placement.corners); first += placement.cellsPerBlock) {
        const Index index = unflatten(shape, first);
        const QRectF block = cellRect(frame, first) | cellRect(frame, first + placement.cellsPerBlock - 1);
        // An outer axis is named where it takes a step, and has the first claim on the room.
        std::vector<std::pair<QString, QColor>> parts;
        double roomPx = block.width() + placement.cellPx / 2;
        for (std::size_t axis = 0; axis < placement.firstRowAxis; ++axis) {
            if (shape[axis] == 1 || first % strides[axis] != 0) continue;
            const QString text = qText(axes[axis].name) + "=" + QString::number(index[axis]);
            roomPx -= QFontMetricsF(font).horizontalAdvance(parts.empty() ? text : text + " ");
            if (roomPx < 0) break;
            parts.emplace_back(text + " ", theme().colourOf(axes[axis]));
        }
        TextLine line(painter,
                      {block.left(), block.top() - lineHeightOf(font) - 1, 2 * block.width() + 40, lineHeightOf(font)});
        for (const auto& [text, colour] : parts) line.write(text, colour, font);
    }
    painter.setOpacity(1);
}

void StepsFigure::drawCells(QPainter& painter) const {
    const std::vector<Sprite> all = sprites();
    const QFont font = codeFont(std::clamp(m_placements[nearestFrame()].cellPx / 32, 0.8, 1.25));
    const double numberPx = QFontMetricsF(font).horizontalAdvance(QString::number(m_colours.size()) + " ");
    const QColor padding = blend(theme().padding.rgb(), theme().hatching.rgb(), theme().dark ? 0.3 : 0);
    painter.setFont(font);
    for (const Sprite& sprite : all) {
        const double gapPx = std::min(sprite.inPicture.width() / 20, 0.75);
        const QRectF cell = sprite.inPicture.adjusted(gapPx, gapPx, -gapPx, -gapPx);
        const QColor colour = sprite.element == Frame::kNone ? padding : m_colours[sprite.element];
        painter.setOpacity(sprite.opacity);
        painter.fillRect(cell, colour);
        if (sprite.element == Frame::kNone) {
            painter.setPen(QPen(theme().hatching, gapPx * 1.5, Qt::SolidLine, Qt::FlatCap));
            painter.drawLine(cell.bottomLeft(), cell.topRight());
        } else if (cell.width() >= std::max(numberPx, lineHeightOf(font))) {
            painter.setPen(qGray(colour.rgb()) < 135 ? QColor(Qt::white) : QColor(0x1B222B));
            painter.drawText(cell, Qt::AlignCenter, QString::number(sprite.element));
        }
    }
    // Slots are often narrower than a pixel, and smoothing would wash them out.
    painter.setRenderHint(QPainter::Antialiasing, false);
    for (const Sprite& sprite : all) {
        painter.setOpacity(sprite.opacity);
        painter.fillRect(sprite.inStrip.adjusted(0, 0, m_slotPx > 6 ? -1 : 0, 0),
                         sprite.element == Frame::kNone ? theme().border : m_colours[sprite.element]);
    }
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setOpacity(1);
    painter.setBrush(Qt::NoBrush);
    painter.setPen(QPen(theme().text, 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    for (const Sprite& sprite : all) {
        if (sprite.element == Frame::kNone || sprite.element != markedElement() || sprite.opacity < 0.5) continue;
        painter.drawRect(sprite.inPicture);
        painter.drawRect(sprite.inStrip.adjusted(0, -2, 0, 2));
    }
}

void StepsFigure::drawFooter(QPainter& painter) const {
    const QFont font = smallFont();
    TextLine(painter, {0, m_bands.strip.top(), m_bands.strip.left(), m_bands.strip.height()})
        .write("memory", theme().muted, font);
    TextLine line(painter, m_bands.footer);
    if (m_board.keyAxis >= 0) {
        constexpr std::int64_t kMostSwatches = 16;
        const std::int64_t extent = m_board.shape[m_board.keyAxis];
        const std::int64_t count = std::min(extent, kMostSwatches);
        line.write(qText(m_board.keyName) + " = 0 ", theme().muted, font);
        for (std::int64_t at = 0; at < count; ++at) line.swatch(QColor(rampAt(shareOf(at, count))), count > 6 ? 4 : 10);
        const char* shades = std::ssize(m_colours) > extent ? ", paler along the other axes.   " : "   ";
        line.write(" " + QString::number(extent - 1) + shades, theme().muted, font);
    }
    const Frame& frame = m_board.frames[nearestFrame()];
    const auto found = std::ranges::find(frame.elements, markedElement());
    if (markedElement() == Frame::kNone || found == frame.elements.end()) return;
    QStringList slots;
    for (std::int64_t cell = 0; cell < std::ssize(frame.elements) && slots.size() < 4; ++cell) {
        if (frame.elements[cell] == markedElement()) slots << (slots.size() < 3 ? QString::number(cell) : "…");
    }
    line.write(QString("%1 is in %2 %3")
                   .arg(qText(shapeText(unflatten(m_board.shape, markedElement()))),
                        slots.size() > 1 ? "slots" : "slot", slots.join(", ")),
               theme().text, font);
}

std::int32_t StepsFigure::elementAt(QPointF point) const {
    if (m_placements.empty()) return Frame::kNone;
    for (const Sprite& sprite : sprites()) {
        if (sprite.inPicture.contains(point) || sprite.inStrip.contains(point)) return sprite.element;
    }
    return Frame::kNone;
}

void StepsFigure::mouseMoveEvent(QMouseEvent* event) {
    const std::int32_t element = elementAt(event->position());
    if (std::exchange(m_hovered, element) != element) update();
}

void StepsFigure::mousePressEvent(QMouseEvent* event) {
    const std::int32_t element = elementAt(event->position());
    if (element != Frame::kNone) m_clicked(unflatten(m_board.shape, element));
}

void StepsFigure::leaveEvent(QEvent* /*event*/) {
    m_hovered = Frame::kNone;
    update();
}

}  // namespace layoutscope::teach
