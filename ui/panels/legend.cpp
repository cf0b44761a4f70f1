#include "ui/panels/legend.h"

#include <QPainter>
#include <algorithm>
#include <utility>

#include "ui/panes/annotations.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kBitsPerLine = 32;
constexpr int kScalePx = 10;

int smallLinePx() {
    return QFontMetrics(textFont(0.86)).height();
}

int bitLinePx() {
    return QFontMetrics(codeFont(0.92)).height() + 5;
}

int bitCountOf(const std::vector<BitField>& fields) {
    int count = 0;
    for (const BitField& field : fields) count += static_cast<int>(field.digits.size());
    return count;
}

QColor colourOf(const BitField& field) {
    return theme().axes[field.name == "sign" ? 0 : field.name == "exponent" ? 2 : field.name == "fraction" ? 1 : 3];
}

}  // namespace

BitsView::BitsView(bool named) : m_named(named) {
    setFields({});
}

void BitsView::setFields(std::vector<BitField> fields) {
    m_fields = std::move(fields);
    QStringList spoken;
    for (const BitField& field : m_fields) spoken << qText(field.name + " " + field.digits);
    setAccessibleDescription(spoken.join(", "));
    setToolTip(spoken.join('\n'));
    setFixedHeight((bitCountOf(m_fields) > kBitsPerLine ? 2 : 1) * bitLinePx() + (m_named ? smallLinePx() + 1 : 0));
    update();
}

void BitsView::paintEvent(QPaintEvent* /*event*/) {
    if (m_fields.empty()) return;
    QPainter painter(this);
    const int perLine = std::min(bitCountOf(m_fields), kBitsPerLine);
    const double bitPx = std::min(static_cast<double>(width()) / perLine, 18.0);
    const double leftPx = width() - bitPx * perLine;
    int bit = 0;
    double nameFromPx = 0;
    for (const BitField& field : m_fields) {
        painter.setPen(colourOf(field));
        painter.setFont(textFont(0.86));
        const double namePx = painter.fontMetrics().horizontalAdvance(qText(field.name));
        nameFromPx = std::max(nameFromPx, leftPx + bit % perLine * bitPx);
        // Names that would not fit under a few bits start at the edge.
        if (perLine * bitPx < 140 && bit == 0 && m_fields.size() > 1) nameFromPx = std::max(0, width() - 150);
        if (m_named) painter.drawText(QRectF(nameFromPx, 0, namePx + 2, height()), Qt::AlignBottom, qText(field.name));
        nameFromPx += namePx + 7;

        painter.setFont(codeFont(perLine > 16 ? 0.86 : 0.92));
        painter.setPen(theme().text);
        for (const char digit : field.digits) {
            const int line = bit / perLine;
            const QRectF cell(leftPx + bit % perLine * bitPx, line * bitLinePx(), bitPx, bitLinePx() - 1);
            painter.fillRect(cell.adjusted(0, 0, perLine > 16 ? 0 : -1, 0),
                             QColor(blend(theme().card.rgb(), colourOf(field).rgb(), 0.2)));
            painter.drawText(cell, Qt::AlignCenter | Qt::TextDontClip, QString(QChar(digit)));
            ++bit;
        }
    }
}

Legend::Legend(const Document& document) : m_document(document) {
    setFixedHeight(kScalePx + 3 * smallLinePx() + 16);
    connect(&document, &Document::analysisChanged, this, qOverload<>(&QWidget::update));
}

void Legend::paintEvent(QPaintEvent* /*event*/) {
    if (m_document.scene() == nullptr) return;
    QPainter painter(this);
    drawScale(painter, {}, width(), m_document.colourScale(Side::Source, theme().dark));
    drawMarks(painter, kScalePx + smallLinePx() + 8);
}

void drawScale(QPainter& painter, QPointF corner, double widthPx, const ColourScale& scale) {
    constexpr int kStops = 40;
    QLinearGradient gradient(corner, corner + QPointF(widthPx, 0));
    for (int stop = 0; stop <= kStops; ++stop) {
        gradient.setColorAt(1.0 * stop / kStops, scale.colourOf(scale.valueAt(1.0 * stop / kStops)));
    }
    painter.fillRect(QRectF(corner, QSizeF(widthPx, kScalePx)), gradient);
    painter.setFont(textFont(0.86));
    painter.setPen(theme().muted);
    const QRectF below(corner + QPointF(0, kScalePx + 2), QSizeF(widthPx, smallLinePx()));
    for (const auto& [alignment, share] :
         {std::pair(Qt::AlignLeft, 0.0), {Qt::AlignHCenter, 0.5}, {Qt::AlignRight, 1.0}}) {
        painter.drawText(below, alignment | Qt::TextDontClip, numberText(scale.valueAt(share), 3));
    }
}

void Legend::drawMarks(QPainter& painter, int topPx) const {
    constexpr int kSwatchPx = 12;
    const std::pair<std::uint8_t, const char*> marks[] = {
        {Pool::kPadding, "padding"}, {Pool::kDirtyPadding, "dirty padding"}, {Pool::kCopy, "copy"},
        {Pool::kNan, "NaN"},         {Pool::kPlusInfinity, "+inf"},          {Pool::kMinusInfinity, "−inf"}};
    const BothSides<ShownBuffer>& buffers = m_document.scene()->buffers;
    painter.setRenderHint(QPainter::Antialiasing);
    QPoint next(0, topPx);
    for (const auto& [flag, name] : marks) {
        if (flag == Pool::kCopy && !buffers.source.hasCopies() && !buffers.result.hasCopies()) continue;
        if (flag == Pool::kNan) next = {0, next.y() + smallLinePx() + 4};
        const QRectF swatch(next.x(), next.y() + (smallLinePx() - kSwatchPx) / 2.0, kSwatchPx, kSwatchPx);
        if (flag == Pool::kPadding) {
            painter.fillRect(swatch, theme().padding);
            painter.fillRect(swatch, QBrush(theme().muted, Qt::BDiagPattern));
        } else {
            painter.fillRect(swatch, flag == Pool::kCopy ? theme().hatching : QColor(kOddityColour));
            drawMark(painter, swatch.center(), flag, kSwatchPx);
        }
        painter.setPen(theme().muted);
        painter.drawText(QRect(next + QPoint(kSwatchPx + 4, 0), QSize(width(), smallLinePx())), Qt::AlignLeft, name);
        next.rx() += kSwatchPx + 14 + painter.fontMetrics().horizontalAdvance(name);
    }
}

}  // namespace layoutscope
