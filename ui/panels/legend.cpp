#include "ui/panels/legend.h"

#include <QPainter>
#include <QStaticText>
#include <algorithm>
#include <utility>

#include "ui/panes/annotations.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kBitsPerLine = 32;
constexpr int kSwatchPx = 11;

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
    if (field.name.empty()) return theme().hatching;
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
    const QFont font = codeFont(perLine > 16 ? 0.86 : 0.92);
    QStaticText digits[] = {QStaticText("0"), QStaticText("1")};
    for (QStaticText& digit : digits) digit.prepare({}, font);
    const QPointF toCorner(digits[0].size().width() / 2, digits[0].size().height() / 2);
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

        const QColor ground = blend(theme().card.rgb(), colourOf(field).rgb(), 0.2);
        painter.setFont(font);
        painter.setPen(theme().text);
        for (const char digit : field.digits) {
            const int line = bit / perLine;
            const QRectF cell(leftPx + bit % perLine * bitPx, line * bitLinePx(), bitPx, bitLinePx() - 1);
            painter.fillRect(cell.adjusted(0, 0, perLine > 16 ? 0 : -1, 0), ground);
            if (digit != ' ') painter.drawStaticText(cell.center() - toCorner, digits[digit - '0']);
            ++bit;
        }
    }
}

Legend::Legend(const Document& document) : m_document(document) {
    connect(&document, &Document::analysisChanged, this, &Legend::fitHeight);
    fitHeight();
}

ColourScale Legend::scale() const {
    const Colouring& colouring = m_document.settings().colouring;
    return m_document.colourScale(legendSideOf(*m_document.scene(), colouring), colouring, theme().dark);
}

std::vector<Legend::Key> Legend::keys() const {
    std::vector<Key> all{{CellSummary::kPadding, "padding"},
                         {CellSummary::kDirtyPadding, "dirty"},
                         {CellSummary::kNan, "NaN"},
                         {CellSummary::kPlusInfinity, "+inf"},
                         {CellSummary::kMinusInfinity, "−inf"}};
    const Scene* scene = m_document.scene();
    if (scene != nullptr && scene->buffers.result.packed) {
        all.erase(all.begin());
        all[0] = {CellSummary::kPadding, "no code"};
    }
    if (scene != nullptr && (scene->buffers.source.hasCopies() || scene->buffers.result.hasCopies()))
        all.push_back({CellSummary::kCopy, "copy"});
    if (scene != nullptr && scale().marksOutliers()) all.push_back({CellSummary::kOutlier, "outlier"});
    QPoint next(0, scaleHeightPx() + 4);
    for (Key& key : all) {
        const int widthPx = kSwatchPx + 3 + QFontMetrics(textFont(0.86)).horizontalAdvance(key.name);
        if (next.x() > 0 && next.x() + widthPx > width()) next = {0, next.y() + smallLinePx() + 3};
        key.corner = next;
        next.rx() += widthPx + 9;
    }
    return all;
}

void Legend::fitHeight() {
    setFixedHeight(keys().back().corner.y() + smallLinePx());
    update();
}

void Legend::resizeEvent(QResizeEvent* /*event*/) {
    fitHeight();
}

void Legend::paintEvent(QPaintEvent* /*event*/) {
    if (m_document.scene() == nullptr) return;
    QPainter painter(this);
    drawScale(painter, {}, width(), scale());
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setFont(textFont(0.86));
    for (const auto& [flag, name, corner] : keys()) {
        const QRectF swatch(corner + QPoint(0, (smallLinePx() - kSwatchPx) / 2), QSize(kSwatchPx, kSwatchPx));
        if (flag == CellSummary::kPadding) {
            painter.fillRect(swatch, theme().padding);
            painter.fillRect(swatch, QBrush(theme().muted, Qt::BDiagPattern));
        } else {
            painter.fillRect(swatch, flag == CellSummary::kCopy ? theme().hatching : QColor(kOddityColour));
            drawMark(painter, swatch.center(), flag, kSwatchPx);
        }
        painter.setPen(theme().muted);
        painter.drawText(QRect(corner + QPoint(kSwatchPx + 3, 0), QSize(width(), smallLinePx())), Qt::AlignLeft, name);
    }
}

}  // namespace layoutscope
