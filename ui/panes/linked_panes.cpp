#include "ui/panes/linked_panes.h"

#include <QBoxLayout>
#include <QPainter>
#include <QToolButton>

#include "ui/panes/axis_bar.h"
#include "ui/panes/canvas.h"
#include "ui/theme.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {

class LinkOverlay : public QWidget {
public:
    explicit LinkOverlay(LinkedPanes& panes) : QWidget(&panes), m_panes(panes) {
        setAttribute(Qt::WA_TransparentForMouseEvents);
    }

    /// Repaints no more than the old link and the new one cover.
    void follow() {
        for (const std::optional<QLineF>& link : {m_painted, m_panes.link()}) {
            if (link) update(boundsOfLink(*link));
        }
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        m_painted = m_panes.link();
        if (!m_painted) return;
        QPainter painter(this);
        drawLinkInPieces(painter, *m_painted);
    }

private:
    const LinkedPanes& m_panes;
    std::optional<QLineF> m_painted;
};

/// One side: its title, its axes and its cells.
class Pane : public Card {
public:
    Pane(Document& document, Side side, LinkOverlay& overlay)
        : m_document(document), m_side(side), m_canvas(new Canvas(document, side, [this, &overlay] {
              refresh();
              overlay.follow();
          })) {
        setObjectName(side == Side::Source ? "sourcePane" : "resultPane");
        m_title->setObjectName("title");
        m_summary->setObjectName("summary");
        m_fit->setText("Fit");
        m_fit->setToolTip("Show the whole tensor");
        m_sampled->setToolTip("A quick picture of some cells. The exact one is on its way.");
        m_sampled->hide();
        m_fit->hide();
        m_fit->setFixedHeight(m_title->sizeHint().height());
        connect(m_fit, &QToolButton::clicked, this, [this] { m_document.view().setCamera(m_side, {}); });

        auto* header = new QHBoxLayout;
        header->setSpacing(9);
        header->addWidget(m_title);
        header->addWidget(m_summary, 1);
        header->addWidget(m_sampled);
        header->addWidget(m_fit);
        auto* top = new QVBoxLayout;
        top->setContentsMargins(9, 0, 5, 0);
        top->setSpacing(7);
        top->addLayout(header);
        top->addWidget(new AxisBar(document, side));
        auto* column = new QVBoxLayout(this);
        column->setContentsMargins(2, 9, 5, 4);
        column->setSpacing(5);
        column->addLayout(top);
        column->addWidget(m_canvas, 1);
        // Both panes are equally wide, whatever their titles say.
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        setMinimumWidth(220);
    }

    [[nodiscard]] Canvas& canvas() const { return *m_canvas; }

private:
    void refresh() {
        const Scene* scene = m_document.scene();
        if (scene == nullptr) return;
        m_title->setText(qText(scene->titleOf(m_side)));
        m_summary->setLine(summaryOf(scene->buffers[m_side]));
        m_sampled->setVisible(m_canvas->isSampled());
        m_fit->setVisible(m_document.view().camera(m_side).cellPx.has_value());
    }

    Document& m_document;
    Side m_side;
    QLabel* m_title = makeHeading();
    ElidedLabel* m_summary = new ElidedLabel;
    QLabel* m_sampled = makeLabel("sampled", Tone::Warning);
    QToolButton* m_fit = new QToolButton;
    Canvas* m_canvas;
};

LinkedPanes::LinkedPanes(Document& document) : m_document(document), m_overlay(new LinkOverlay(*this)) {
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    row->setSpacing(8);
    for (const Side side : kSides) {
        m_panes[side] = new Pane(document, side, *m_overlay);
        row->addWidget(m_panes[side], 1);
    }
    m_overlay->raise();
    connect(&document.view(), &ViewState::activeSpotChanged, m_overlay, &LinkOverlay::follow);
}

Canvas& LinkedPanes::canvas(Side side) const {
    return m_panes[side]->canvas();
}

std::optional<QLineF> LinkedPanes::link() const {
    const std::optional<Spot> spot = m_document.view().activeSpot();
    const std::optional<Spot> other = spot ? counterpartOf(*m_document.scene(), *spot) : std::nullopt;
    if (!other) return std::nullopt;
    BothSides<QRectF> cells;
    for (const Spot end : {*spot, *other}) {
        const std::optional<QRectF> area = canvas(end.side).areaOfSlot(end.slot);
        if (!area) return std::nullopt;
        cells[end.side] = area->translated(canvas(end.side).mapTo(this, QPoint()));
    }
    return linkBetween(cells.source, cells.result);
}

void LinkedPanes::zoom(double factor) const {
    for (const Side side : kSides) {
        if (!canvas(opposite(side)).hasFocus()) canvas(side).zoom(factor);
    }
}

void LinkedPanes::resizeEvent(QResizeEvent* /*event*/) {
    m_overlay->setGeometry(rect());
}

}  // namespace layoutscope
