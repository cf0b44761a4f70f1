#include "ui/teach/bank_figure.h"

#include <QMouseEvent>
#include <QPainter>
#include <algorithm>

#include "core/threads/access_words.h"
#include "core/view/thread_view.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope::teach {

BankFigure::BankFigure(Document& document) : Diagram("bankFigure"), m_document(document) {
    setAttribute(Qt::WA_OpaquePaintEvent);
    connect(&document, &Document::sceneChanged, this, &BankFigure::follow);
    connect(&document.view(), &ViewState::activeSpotChanged, this, &BankFigure::follow);
}

void BankFigure::follow() {
    const Scene& scene = *m_document.scene();
    const std::optional<Spot> spot = m_document.view().activeSpot();
    const std::optional<Owner> owner = spot ? ownerOf(scene, *spot) : std::nullopt;
    m_tile = scene.access;
    m_access = !m_tile ? nullptr : owner ? &m_tile->accessOf(*owner) : &m_tile->worst();
    m_lane = owner ? m_tile->laneLoading(*owner) : -1;
    setAccessibleDescription(m_tile ? qText(describeAccess(*m_tile, *m_access)) : "");
    update();
}

void BankFigure::draw(QPainter& painter, QSizeF size) {
    constexpr double kPhaseGapPx = 10;
    m_areas.fill({});
    QRectF area({}, size);
    if (!m_tile) {
        painter.setFont(textFont());
        painter.setPen(theme().muted);
        painter.drawText(area, Qt::AlignCenter | Qt::TextWordWrap,
                         "Pick a fragment, or paste a CuTe thread-value layout or a Triton encoding, to see which "
                         "thread holds each element and which lanes collide in shared memory.");
        return;
    }
    TextLine(painter, takeTop(area, lineHeightOf(textFont()) + 2))
        .write(accessibleDescription(), theme().text, textFont());
    const std::vector<PhaseBanks> phases = banksOf(*m_tile, *m_access);
    const double pitchPx = (area.width() + kPhaseGapPx) / std::max(static_cast<double>(phases.size()), 1.0);
    area.setWidth(pitchPx - kPhaseGapPx);
    for (const PhaseBanks& phase : phases) {
        drawPhase(painter, phase, area);
        area.translate(pitchPx, 0);
    }
}

void BankFigure::drawPhase(QPainter& painter, const PhaseBanks& phase, QRectF area) {
    const QFont font = textFont(0.8);
    const QFontMetricsF metrics(font);
    const QRectF ruler = takeBottom(area, metrics.height() + 1);
    const auto groups = static_cast<int>(phase.banks.size());
    const int banksEach = kBankCount / groups;
    const double widthPx = area.width() / groups;
    const double heightPx = std::min(area.height() / m_access->ways, 24.0);
    const int rulerStep = widthPx > metrics.horizontalAdvance("00") + 5 ? 1 : 2;
    const double titlePx = metrics.horizontalAdvance("bank 0");
    painter.setFont(font);
    for (int group = 0; group < groups; ++group) {
        const double left = area.left() + group * widthPx;
        painter.fillRect(QRectF(left, area.top(), widthPx - 1, area.height() - 1), theme().window);
        painter.setPen(theme().muted);
        if (group == 0) painter.drawText(ruler, Qt::AlignLeft | Qt::AlignVCenter, "bank 0");
        if (group % rulerStep == 0 && group * widthPx > titlePx + 2) {
            painter.drawText(QRectF(left, ruler.top(), widthPx, ruler.height()), Qt::AlignCenter | Qt::TextDontClip,
                             QString::number(group * banksEach));
        }
        const std::vector<PhaseBanks::Lanes>& passes = phase.banks[group];
        const QColor colour = passes.size() > 1 ? theme().danger : theme().accent;
        for (int pass = 0; pass < std::ssize(passes); ++pass) {
            const QRectF cell(left, area.bottom() - (pass + 1) * heightPx, widthPx - 1,
                              heightPx - (heightPx > 4 ? 1 : 0));
            const bool isInHand = std::ranges::count(passes[pass], m_lane) > 0;
            for (const int lane : passes[pass]) m_areas[lane] = cell;
            painter.fillRect(cell, isInHand ? colour : QColor(blend(theme().card.rgb(), colour.rgb(), 0.32)));
            painter.setPen(isInHand ? theme().card : theme().text);
            if (heightPx >= metrics.capHeight() + 3) {
                painter.drawText(cell, Qt::AlignCenter | Qt::TextDontClip,
                                 QString::number(isInHand ? m_lane : passes[pass].front()));
            }
        }
    }
}

void BankFigure::mousePressEvent(QMouseEvent* event) {
    const auto found =
        std::ranges::find_if(m_areas, [&](const QRectF& area) { return area.contains(event->position()); });
    if (!m_tile || found == m_areas.end()) return;
    const std::int32_t element = m_access->firstElements[found - m_areas.begin()];
    if (element != ThreadLayout::kNoElement) m_document.view().selectElement(element);
}

}  // namespace layoutscope::teach
