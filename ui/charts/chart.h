#pragma once

// qcustomplot.h is slow to compile, so only the charts themselves include this.

#include <qcustomplot.h>

#include "ui/document/document.h"
#include "ui/theme.h"
#include "ui/widgets/basics.h"

namespace layoutscope {

/// A themed plot that follows the document while it is visible.
class Chart : public QCustomPlot {
public:
    /// The chart under its title.
    [[nodiscard]] QWidget* framed(QWidget* control = nullptr) {
        auto* header = new QHBoxLayout;
        header->addWidget(m_title, 1);
        if (control != nullptr) header->addWidget(control);
        auto* frame = new QWidget;
        auto* column = new QVBoxLayout(frame);
        column->setContentsMargins({});
        column->setSpacing(2);
        column->addLayout(header);
        column->addWidget(this, 1);
        return frame;
    }

protected:
    /// `dataChanged` is the signal to draw again on. It comes with every new scene.
    Chart(Document& shownDocument, const char* objectName, void (Document::*dataChanged)()) : document(shownDocument) {
        setObjectName(objectName);
        setMinimumSize(120, 70);
        setFocusPolicy(Qt::NoFocus);
        setLocale(QLocale::c());
        setAttribute(Qt::WA_OpaquePaintEvent);
        setPlottingHint(QCP::phImmediateRefresh, false);
        m_title->setObjectName(QString(objectName) + "Title");
        m_title->setTextFormat(Qt::RichText);
        m_title->setFont(textFont(0.92));
        m_title->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        m_title->setFixedHeight(fontMetrics().height() + 2);
        axisRect()->setMinimumMargins({4, 5, 10, 2});
        connect(&document, &Document::sceneChanged, this, [this] { m_drawable = false; });
        connect(&document, dataChanged, this, &Chart::refresh);
        // One rectangle: to copy the plot into several, Qt would wait for its thread pool.
        connect(&document.view(), &ViewState::activeSpotChanged, this,
                [this] { update(boundsOfMark(m_mark) | boundsOfMark(activeMark())); });
    }

    /// Called only when there is a scene. Returns whether there is anything to draw.
    virtual bool showData() = 0;
    /// Where an element lies among what is drawn, in pixels. Its mark is painted over the plot, so that hovering
    /// redraws little.
    [[nodiscard]] virtual std::optional<QRectF> markOf(const Index& element) const = 0;
    virtual void drawMark(QPainter& painter, const QRectF& mark) const {
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(theme().text, 1.6));
        painter.drawEllipse(mark);
    }

    void refresh() {
        m_drawable = false;
        if (!isVisible()) return;
        restyle();
        m_drawable = document.scene() != nullptr && showData();
        for (const char* name : {"grid", "main", "axes"}) layer(name)->setVisible(m_drawable);
        replot(rpQueuedReplot);
    }

    void setTitle(const QString& html) { m_title->setText(html); }

    void showEvent(QShowEvent* /*event*/) override { refresh(); }

    void changeEvent(QEvent* event) override {
        if (event->type() == QEvent::StyleChange) refresh();
        QCustomPlot::changeEvent(event);
    }

    void paintEvent(QPaintEvent* event) override {
        if (bufferDevicePixelRatio() != devicePixelRatioF()) {
            setBufferDevicePixelRatio(devicePixelRatioF());
            replot(rpQueuedRefresh);
        }
        QCustomPlot::paintEvent(event);
        m_mark = activeMark();
        QPainter painter(this);
        if (m_mark) drawMark(painter, *m_mark);
    }

    [[nodiscard]] bool isDrawable() const { return m_drawable; }

    Document& document;

    /// Of the element in hand.
    [[nodiscard]] virtual std::optional<QRectF> activeMark() const {
        const std::optional<Spot> spot = m_drawable ? document.view().activeSpot() : std::nullopt;
        const std::optional<Index> element =
            spot ? document.scene()->buffers[spot->side].indexAt(spot->slot) : std::nullopt;
        return element && document.scene()->isLinked() ? markOf(*element) : std::nullopt;
    }

private:
    static QRect boundsOfMark(const std::optional<QRectF>& mark) {
        return mark ? mark->toAlignedRect().adjusted(-2, -2, 2, 2) : QRect();
    }

    void restyle() {
        setBackground(theme().card);
        for (QCPAxis* axis : {xAxis, yAxis}) {
            axis->ticker()->setTickCount(axis == xAxis ? 4 : 3);
            axis->ticker()->setTickStepStrategy(QCPAxisTicker::tssReadability);
            axis->setNumberFormat("g");
            axis->setBasePen(axis == xAxis ? QPen(theme().hatching) : Qt::NoPen);
            axis->setTickPen(axis == xAxis ? QPen(theme().hatching) : Qt::NoPen);
            axis->setTickLength(0, axis == xAxis ? 3 : 0);
            axis->setSubTicks(false);
            axis->setTickLabelColor(theme().muted);
            axis->setTickLabelFont(textFont(0.86));
            axis->setTickLabelPadding(axis == xAxis ? 1 : 5);
            axis->setPadding(0);
            axis->grid()->setPen(axis == yAxis ? QPen(theme().padding) : Qt::NoPen);
            axis->grid()->setZeroLinePen(Qt::NoPen);
        }
    }

    bool m_drawable = false;
    std::optional<QRectF> m_mark;  ///< As last painted.
    QLabel* m_title = makeLabel({}, Tone::Muted);
};

}  // namespace layoutscope
