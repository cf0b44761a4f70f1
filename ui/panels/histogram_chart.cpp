// The one file that includes qcustomplot.h, which is slow to compile.

#include "ui/panels/histogram_chart.h"

#include <qcustomplot.h>

#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

class HistogramChart : public QCustomPlot {
public:
    explicit HistogramChart(const Document& document)
        : m_document(document),
          m_before(new QCPBars(xAxis, yAxis)),
          m_after(addGraph()),
          m_rangeEnds{new QCPItemStraightLine(this), new QCPItemStraightLine(this)},
          m_marker(new QCPItemStraightLine(this)) {
        setObjectName("histogram");
        setMinimumSize(180, 90);
        m_after->setLineStyle(QCPGraph::lsStepCenter);
        m_before->setAntialiased(false);
        m_after->setAntialiased(false);
        // A layer of its own, so that hovering redraws one line.
        m_marker->setLayer("overlay");
        axisRect()->setMinimumMargins({4, 4, 10, 2});
        yAxis->ticker()->setTickCount(3);
        yAxis->ticker()->setTickStepStrategy(QCPAxisTicker::tssReadability);
        connect(&document, &Document::analysisChanged, this, &HistogramChart::showReport);
        connect(&document.view(), &ViewState::activeSpotChanged, this, [this] {
            placeMarker();
            m_marker->layer()->replot();
        });
        showReport();
    }

protected:
    void changeEvent(QEvent* event) override {
        if (event->type() == QEvent::StyleChange) showReport();
        QCustomPlot::changeEvent(event);
    }

    void paintEvent(QPaintEvent* event) override {
        if (bufferDevicePixelRatio() != devicePixelRatioF()) {
            setBufferDevicePixelRatio(devicePixelRatioF());
            replot(rpQueuedRefresh);
        }
        QCustomPlot::paintEvent(event);
    }

private:
    static void placeAt(QCPItemStraightLine& line, double value) {
        line.setVisible(std::isfinite(value));
        line.point1->setCoords(value, 0);
        line.point2->setCoords(value, 1);
    }

    void restyle() {
        setBackground(theme().card);
        for (QCPAxis* axis : {xAxis, yAxis}) {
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
        m_before->setPen(Qt::NoPen);
        m_before->setBrush(QColor(blend(theme().card.rgb(), theme().accent.rgb(), 0.5)));
        m_after->setPen(QPen(theme().axes[1], 1));
        m_marker->setPen(QPen(theme().text, 1));
        for (QCPItemStraightLine* end : m_rangeEnds) end->setPen(QPen(theme().danger, 1, Qt::DashLine));
    }

    void showReport() {
        restyle();
        const CastReport report = m_document.castReport().value_or(CastReport{});
        const Histogram& bins = report.histogramBefore;
        const auto binCount = static_cast<int>(bins.counts().size());
        QVector<double> centres;
        QVector<double> before;
        QVector<double> after;
        double tallest = 1;
        // An empty bin at each end closes the outline.
        for (int bin = -1; binCount > 0 && bin <= binCount; ++bin) {
            const bool inside = bin >= 0 && bin < binCount;
            centres << bins.centreOf(bin);
            before << (inside ? static_cast<double>(bins.counts()[bin]) : 0);
            after << (inside ? static_cast<double>(report.histogramAfter.counts()[bin]) : 0);
            tallest = std::max({tallest, before.back(), after.back()});
        }
        m_before->setData(centres, before, true);
        m_before->setWidth(bins.binWidth());
        m_after->setData(centres, after, true);
        const bool drawable = binCount > 0 && QCPRange::validRange(centres.front(), centres.back());
        for (QCPLayerable* part : std::initializer_list<QCPLayerable*>{xAxis, yAxis, m_before, m_after}) {
            part->setVisible(drawable);
        }
        if (drawable) xAxis->setRange(centres.front(), centres.back());
        yAxis->setRange(0, std::max(tallest * 1.08, 3.0));

        for (QCPItemStraightLine* end : m_rangeEnds) end->setVisible(false);
        if (drawable) markRange();
        placeMarker();
        replot(rpQueuedRefresh);
    }

    void markRange() {
        const DType target = m_document.scene()->conversion.dtype;
        const double ends[] = {valueOf(lowestBits(target), target), valueOf(highestBits(target), target)};
        for (int i = 0; i < 2; ++i) {
            if (xAxis->range().contains(ends[i])) placeAt(*m_rangeEnds[i], ends[i]);
        }
    }

    void placeMarker() {
        m_marker->setVisible(false);
        const std::optional<Spot> spot = m_document.view().activeSpot();
        if (!spot || !xAxis->visible()) return;
        try {
            const Scene& scene = *m_document.scene();
            const Probe probe = probeAt(scene, *spot);
            if (!probe.element) return;
            const double value = valueOf(probe.details.source->bits, scene.buffers.source.dtype);
            placeAt(*m_marker, intendedValue(value, scene.conversion.cast));
        } catch (const Error&) {
            return;  // The inspector reads the same element, and says why it cannot.
        }
    }

    const Document& m_document;
    QCPBars* m_before;
    QCPGraph* m_after;
    std::array<QCPItemStraightLine*, 2> m_rangeEnds;
    QCPItemStraightLine* m_marker;
};

}  // namespace

QWidget* makeHistogramChart(const Document& document) {
    return new HistogramChart(document);
}

}  // namespace layoutscope
