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

/// The colours of the error, which has a scale of its own.
class ErrorScale : public QWidget {
public:
    explicit ErrorScale(const Document& document) : m_document(document) {
        setToolTip("The other tensor less the reference. It stays pale while every element is within the tolerance.");
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        if (!m_document.scene()->compared || !m_document.scene()->isLinked()) return;
        QPainter painter(this);
        drawScaleInLine(
            painter, rect(),
            m_document.colourScale(Side::Source, errorColouring(m_document.settings().colouring), theme().dark));
    }

private:
    const Document& m_document;
};

/// One side, or the error: its title, its axes and its cells.
class Pane : public Card {
public:
    Pane(Document& document, Side side, bool showsError, LinkOverlay& overlay)
        : m_document(document), m_side(side), m_canvas(new Canvas(document, side, showsError, [this, &overlay] {
              refresh();
              overlay.follow();
          })) {
        setObjectName(showsError ? "errorPane" : side == Side::Source ? "sourcePane" : "resultPane");
        m_asStored->setObjectName(side == Side::Result ? "asStored" : "sourceAsStored");
        m_asStored->setText("As stored");
        m_asStored->setToolTip("Draw it in its own layout, padding and all (S)");
        m_asStored->setCheckable(true);
        m_asStored->setFixedHeight(m_title->sizeHint().height());
        m_asStored->hide();
        connect(m_asStored, &QToolButton::clicked, this, [&document](bool checked) {
            document.edit([checked](Settings& settings) {
                (settings.comparison ? settings.comparison->asStored : settings.threads.asStored) = checked;
            });
        });
        if (showsError) m_scale = new ErrorScale(document);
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
        header->addWidget(m_summary, showsError ? 0 : 1);
        if (showsError) header->addWidget(m_scale, 1);
        header->addWidget(m_sampled);
        header->addWidget(m_asStored);
        header->addWidget(m_fit);
        auto* top = new QVBoxLayout;
        top->setContentsMargins(9, 0, 5, 0);
        top->setSpacing(7);
        top->addLayout(header);
        top->addWidget(new AxisBar(document, side, *m_canvas));
        auto* column = new QVBoxLayout(this);
        column->setContentsMargins(2, 9, 5, 4);
        column->setSpacing(5);
        column->addLayout(top);
        column->addWidget(m_canvas, 1);
        // All panes are equally wide, whatever their titles say.
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        setMinimumWidth(190);
    }

    [[nodiscard]] Canvas& canvas() const { return *m_canvas; }

private:
    void refresh() {
        const Scene* scene = m_document.scene();
        if (scene == nullptr) return;
        m_title->setText(m_scale != nullptr ? "Error" : qText(scene->headingOf(m_side)));
        m_summary->setLine(m_scale != nullptr ? "" : summaryOf(*scene, m_side));
        if (m_scale != nullptr) m_scale->update();
        m_asStored->setVisible(m_side != scene->host && (scene->access || (scene->compared && scene->isLinked())));
        m_asStored->setChecked(!scene->isAligned && !scene->showsRegisters());
        m_sampled->setVisible(m_canvas->isSampled());
        m_fit->setVisible(m_document.view().camera(m_side).cellPx.has_value());
    }

    Document& m_document;
    Side m_side;
    QLabel* m_title = makeHeading();
    ElidedLabel* m_summary = new ElidedLabel;
    QLabel* m_sampled = makeLabel("sampled", Tone::Warning);
    QToolButton* m_fit = new QToolButton;
    QToolButton* m_asStored = new QToolButton;
    ErrorScale* m_scale = nullptr;  ///< Only the error has one.
    Canvas* m_canvas;
};

LinkedPanes::LinkedPanes(Document& document) : m_document(document), m_overlay(new LinkOverlay(*this)) {
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    row->setSpacing(8);
    for (const Side side : kSides) {
        m_panes[side] = new Pane(document, side, false, *m_overlay);
        row->addWidget(m_panes[side], 1);
    }
    m_error = new Pane(document, Side::Source, true, *m_overlay);
    row->addWidget(m_error, 1);
    m_error->hide();
    m_overlay->raise();
    connect(&document, &Document::sceneChanged, this, [this] {
        m_error->setVisible(m_document.scene()->compared.has_value());
        shareWidth();
        if (m_left != Side::Source && m_error->isHidden()) flip();
    });
    connect(&document.view(), &ViewState::activeSpotChanged, m_overlay, &LinkOverlay::follow);
}

Canvas& LinkedPanes::canvas(Side side) const {
    return m_panes[side]->canvas();
}

std::vector<Canvas*> LinkedPanes::canvases() const {
    std::vector<Canvas*> all{&canvas(m_left), &canvas(opposite(m_left))};
    if (!m_error->isHidden()) all.push_back(&m_error->canvas());
    return all;
}

void LinkedPanes::flip() {
    m_left = opposite(m_left);
    layout()->removeWidget(m_panes[m_left]);
    static_cast<QBoxLayout*>(layout())->insertWidget(0, m_panes[m_left], 1);
    m_overlay->update();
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
    return linkBetween(cells[m_left], cells[opposite(m_left)]);
}

void LinkedPanes::zoom(double factor) const {
    // Panes that are framed alike must be zoomed only once.
    if (m_document.scene() != nullptr && m_document.scene()->isAligned) return canvas(Side::Source).zoom(factor);
    const bool sourceHasFocus = canvas(Side::Source).hasFocus() || m_error->canvas().hasFocus();
    if (!canvas(Side::Result).hasFocus()) canvas(Side::Source).zoom(factor);
    if (!sourceHasFocus) canvas(Side::Result).zoom(factor);
}

void LinkedPanes::resizeEvent(QResizeEvent* /*event*/) {
    m_overlay->setGeometry(rect());
    shareWidth();
}

void LinkedPanes::shareWidth() {
    // A pane that is a pixel wider would draw its cells a little apart from the others'.
    const int count = m_error->isHidden() ? 2 : 3;
    layout()->setContentsMargins(0, 0, (width() - (count - 1) * layout()->spacing()) % count, 0);
}

}  // namespace layoutscope
