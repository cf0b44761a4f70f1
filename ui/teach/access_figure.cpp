#include "ui/teach/access_figure.h"

#include <QPainter>
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/arithmetic.h"
#include "core/tensor/scalar.h"
#include "core/view/colour_scale.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {
namespace {

constexpr double kColumnGapPx = 28;

QColor fetchedColour() {
    return blend(theme().card.rgb(), theme().accent.rgb(), 0.3);
}

QColor conflictColour() {
    return theme().dark ? QColor(0xF5A650) : QColor(0xE07A1A);
}

std::int64_t wantedPercent(const Footprint& footprint) {
    const double share =
        static_cast<double>(footprint.wantedBytes) / static_cast<double>(footprint.sectors * Footprint::kSectorBytes);
    return std::lround(100 * share);
}

QString passesText(int passes) {
    return QString::number(passes) + (passes == 1 ? " bank pass" : " bank passes");
}

void drawLine(QPainter& painter, const Footprint::Line& line, const QRectF& bar) {
    constexpr int kSectorBytes = Footprint::kSectorBytes;
    const double sectorPx = (bar.width() - 1) / 2;
    for (int sector = 0; sector < Footprint::kLineBytes / kSectorBytes; ++sector) {
        const std::uint64_t wanted = line.wanted.to_ullong() >> sector * kSectorBytes & lowBits(kSectorBytes);
        const QRectF half(bar.left() + sector * (sectorPx + 1), bar.top(), sectorPx, bar.height());
        painter.fillRect(half, wanted != 0 ? fetchedColour() : theme().padding);
        for (int byte = std::countr_zero(wanted); byte < kSectorBytes; byte += std::countr_zero(wanted >> byte)) {
            const int run = std::countr_one(wanted >> byte);
            painter.fillRect(QRectF(half.left() + sectorPx * byte / kSectorBytes, half.top(),
                                    sectorPx * run / kSectorBytes, half.height()),
                             theme().accent);
            byte += run;
        }
    }
}

}  // namespace

void AccessFigure::setContents(const QString& sentence, std::vector<Column> columns) {
    m_sentence = sentence;
    m_columns = std::move(columns);
    m_mostLines = m_mostPasses = 1;
    QStringList description{sentence};
    for (const auto& [title, subtitle, footprint] : m_columns) {
        m_mostLines = std::max(m_mostLines, std::ssize(footprint.lines));
        m_mostPasses = std::max(m_mostPasses, footprint.bankPasses());
        description << QString("%1: %2, %3, %4.")
                           .arg(title, countText(std::ssize(footprint.lines), "cache line"),
                                countText(footprint.sectors, "sector"), passesText(footprint.bankPasses()));
    }
    setAccessibleDescription(description.join(' '));
    update();
}

void AccessFigure::draw(QPainter& painter, QSizeF size) {
    painter.setRenderHint(QPainter::Antialiasing);
    const QFont small = textFont(0.85);
    QRectF area({}, size);
    QRectF sentence;
    painter.setFont(textFont());
    painter.setPen(theme().text);
    painter.drawText(area, Qt::TextWordWrap, m_sentence, &sentence);
    if (m_columns.empty()) return;
    takeTop(area, sentence.height() + 6);

    const QColor& muted = theme().muted;
    TextLine(painter, takeBottom(area, lineHeightOf(textFont())))
        .write("Counted from addresses, not measured.   ", theme().text, small)
        .swatch(theme().accent)
        .write(" wanted   ", muted, small)
        .swatch(fetchedColour())
        .write(" rest of its sector   ", muted, small)
        .swatch(theme().padding)
        .write(" rest of its line   ", muted, small)
        .swatch(conflictColour())
        .write(" conflict", muted, small);
    takeBottom(area, 6);

    const auto count = static_cast<double>(m_columns.size());
    area.setWidth((area.width() - (count - 1) * kColumnGapPx) / count);
    for (const Column& column : m_columns) {
        drawColumn(painter, column, area);
        area.translate(area.width() + kColumnGapPx, 0);
    }
}

void AccessFigure::drawColumn(QPainter& painter, const Column& column, QRectF area) const {
    const Footprint& footprint = column.footprint;
    const double line = lineHeightOf(textFont()) + 4;
    const QFont bold = textFont(1, QFont::Bold);
    const QFont small = textFont(0.85);
    if (area.height() < 3 * line) return;

    TextLine(painter, takeTop(area, line))
        .write(column.title + "  ", theme().text, bold)
        .write(column.subtitle, theme().muted, textFont());
    painter.fillRect(takeTop(area, 1), theme().border);
    TextLine(painter, takeTop(area, line + 4))
        .write(countText(std::ssize(footprint.lines), "cache line"), theme().accent, bold)
        .write(", " + countText(footprint.sectors, "sector"), theme().accent, textFont())
        .write(QString("  %1% wanted").arg(wantedPercent(footprint)), theme().muted, small);

    const double picturesPx = area.height() - line - 8;
    const double banksPx = std::min(picturesPx * 0.4, m_mostPasses * area.width() / Footprint::kBanks + line);
    QRectF banks = takeBottom(area, std::max(banksPx, 0.0) + line + 2);
    const bool conflicts = footprint.bankPasses() > footprint.fewestBankPasses();
    TextLine(painter, takeTop(banks, line + 2))
        .write(passesText(footprint.bankPasses()), conflicts ? theme().axes[1] : theme().accent, bold)
        .write(conflicts ? QString("  where %1 would do").arg(footprint.fewestBankPasses()) : "  no conflict",
               theme().muted, small);
    if (banksPx < line + 4) return;
    drawLines(painter, footprint, area.adjusted(0, 0, 0, -6));
    drawBanks(painter, footprint, banks);
}

void AccessFigure::drawLines(QPainter& painter, const Footprint& footprint, QRectF area) const {
    constexpr double kTallestPx = 22;
    constexpr double kLowestPx = 5;
    constexpr double kNarrowestPx = 22;
    const QFont font = codeFont(0.8);
    const double labelledPx = lineHeightOf(font);
    const double labelPx =
        QFontMetricsF(font).horizontalAdvance(QString::number(footprint.lines.back().firstByte) + "  ");

    // As few columns as leave each bar a height that suits its width.
    std::int64_t columns = 1;
    const auto pitchPx = [&] {
        return std::min(area.height() / static_cast<double>(ceilDiv(m_mostLines, columns)), kTallestPx);
    };
    const auto widthPx = [&] { return area.width() / static_cast<double>(columns); };
    while (pitchPx() < std::min(widthPx() / 6, labelledPx) && widthPx() > kNarrowestPx) ++columns;
    const double pitch = std::max(pitchPx(), kLowestPx);
    const bool labelled = pitch >= labelledPx && widthPx() > 2.5 * labelPx;

    std::int64_t shown = std::ssize(footprint.lines);
    if (pitchPx() < kLowestPx && static_cast<double>(ceilDiv(shown, columns)) * pitch > area.height()) {
        const QRectF note = takeBottom(area, labelledPx + 2);
        shown = std::max<std::int64_t>(static_cast<std::int64_t>(area.height() / pitch), 0) * columns;
        TextLine(painter, note)
            .write("and " + countText(std::ssize(footprint.lines) - shown) + " more", theme().muted, textFont(0.85));
    }
    const double gapPx = std::min(widthPx() / 10, 8.0);
    for (std::int64_t at = 0; at < shown; ++at) {
        const auto [row, column] = std::div(at, columns);
        QRectF bar(area.left() + static_cast<double>(column) * (area.width() + gapPx) / static_cast<double>(columns),
                   area.top() + static_cast<double>(row) * pitch,
                   (area.width() + gapPx) / static_cast<double>(columns) - gapPx, pitch * 0.8);
        if (labelled) {
            painter.setFont(font);
            painter.setPen(theme().muted);
            painter.drawText(QRectF(bar.left(), bar.center().y() - labelledPx, labelPx - 4, 2 * labelledPx),
                             Qt::AlignRight | Qt::AlignVCenter, QString::number(footprint.lines[at].firstByte));
            bar.adjust(labelPx, 0, 0, 0);
        }
        drawLine(painter, footprint.lines[at], bar);
    }
}

void AccessFigure::drawBanks(QPainter& painter, const Footprint& footprint, QRectF area) const {
    const QFont font = textFont(0.8);
    const QRectF numbers = takeBottom(area, lineHeightOf(font));
    const double bankPx = area.width() / Footprint::kBanks;
    const double wordPx = std::min(area.height() / m_mostPasses, bankPx);
    const double gapPx = wordPx >= 3 ? 1 : 0;
    for (int bank = 0; bank < Footprint::kBanks; ++bank) {
        const double left = area.left() + bank * bankPx;
        const auto stack = [&](int first, int end, const QColor& colour) {
            for (int word = first; word < end; word += gapPx > 0 ? 1 : end) {
                const int words = gapPx > 0 ? 1 : end - first;
                painter.fillRect(
                    QRectF(left, area.bottom() - (word + words) * wordPx, bankPx - 1, words * wordPx - gapPx), colour);
            }
        };
        const int words = footprint.wordsInBank[bank];
        const int fewest = footprint.fewestBankPasses();
        stack(0, std::min(words, fewest), theme().accent);
        stack(fewest, words, conflictColour());
        stack(words, footprint.bankPasses(), theme().padding);
        if (bank % 8 == 0) {
            TextLine(painter, {left, numbers.top(), 8 * bankPx, numbers.height()})
                .write((bank == 0 ? "bank " : "") + QString::number(bank), theme().muted, font);
        }
    }
}

}  // namespace layoutscope::teach
