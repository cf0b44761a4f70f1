// The one file that includes qcustomplot.h, which is slow to compile.

#include "ui/panels/charts.h"

#include <qcustomplot.h>

#include <QBoxLayout>
#include <QMenu>
#include <QToolButton>

#include "ui/theme.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

QColor paleAccent() {
    return blend(theme().card.rgb(), theme().accent.rgb(), 0.5);
}

/// Writes 1.5M where QCustomPlot would write 1.5·10⁶.
class CountTicker : public QCPAxisTicker {
protected:
    double getTickStep(const QCPRange& range) override {
        return std::max(1.0, std::floor(QCPAxisTicker::getTickStep(range)));
    }

    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override {
        for (const auto& [unit, suffix] : {std::pair(1e12, "T"), {1e9, "G"}, {1e6, "M"}, {1e3, "k"}}) {
            if (tick >= unit) return numberText(tick / unit, 3) + suffix;
        }
        return numberText(tick);
    }
};

/// Leaves out labels where they would run together, as the long ones of a narrow range do.
class SpacedTicker : public QCPAxisTicker {
public:
    explicit SpacedTicker(const QCPAxis& axis) : m_axis(axis) {}

protected:
    QVector<QString> createLabelVector(const QVector<double>& ticks, const QLocale& locale, QChar format,
                                       int precision) override {
        QVector<QString> labels = QCPAxisTicker::createLabelVector(ticks, locale, format, precision);
        const QFontMetrics metrics(m_axis.tickLabelFont());
        int widestPx = 0;
        for (const QString& label : labels) widestPx = std::max(widestPx, metrics.horizontalAdvance(label + "  "));
        // Ticks are made before the plot is laid out, so the axis may not have its width yet.
        const double roomPx = 0.85 * m_axis.parentPlot()->width();
        const int every = 1 + static_cast<int>(widestPx * static_cast<double>(labels.size()) / roomPx);
        for (int i = 0; i < labels.size(); ++i) {
            if (i % every != 0) labels[i].clear();
        }
        return labels;
    }

private:
    const QCPAxis& m_axis;
};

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
    virtual void drawMark(QPainter& painter, const QRectF& mark) const = 0;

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

    Document& document;

private:
    [[nodiscard]] std::optional<QRectF> activeMark() const {
        const std::optional<Spot> spot = m_drawable ? document.view().activeSpot() : std::nullopt;
        const std::optional<Index> element =
            spot ? document.scene()->buffers[spot->side].layout.indexAt(spot->slot) : std::nullopt;
        return element ? markOf(*element) : std::nullopt;
    }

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

class HistogramChart : public Chart {
public:
    explicit HistogramChart(Document& shownDocument) : Chart(shownDocument, "histogram", &Document::analysisChanged) {
        m_after->setLineStyle(QCPGraph::lsStepCenter);
        m_before->setAntialiased(false);
        m_after->setAntialiased(false);
        xAxis->setTicker(QSharedPointer<SpacedTicker>::create(*xAxis));
        yAxis->setTicker(QSharedPointer<CountTicker>::create());
    }

private:
    static void placeAt(QCPItemStraightLine& line, double value) {
        line.setVisible(std::isfinite(value));
        line.point1->setCoords(value, 0);
        line.point2->setCoords(value, 1);
    }

    bool showData() override {
        const Conversion& conversion = document.scene()->conversion;
        if (isAnyShape(document.shown()->settings)) {
            setTitle("A shape alone has no values");
            return false;
        }
        const auto key = [](const QColor& colour, const QString& symbol, const QString& text) {
            return QString(" &nbsp;<span style='color: %1'>%2</span> %3").arg(colour.name(), symbol, text);
        };
        QString title = "Values" +
                        key(paleAccent(), "■",
                            qText(nameOf(conversion.source.dtype())) + (conversion.cast.rescale ? ", rescaled" : "")) +
                        key(theme().axes[1], "□", qText(nameOf(conversion.dtype)));
        setTitle(title);
        if (!document.castReport() || !showBins(*document.castReport())) return false;

        const DType target = conversion.dtype;
        const double ends[] = {valueOf(lowestBits(target), target), valueOf(highestBits(target), target)};
        for (int i = 0; i < 2; ++i) {
            placeAt(*m_rangeEnds[i], xAxis->range().contains(ends[i]) ? ends[i] : NAN);
            m_rangeEnds[i]->setPen(QPen(theme().danger, 1, Qt::DashLine));
        }
        if (m_rangeEnds[0]->visible() || m_rangeEnds[1]->visible())
            setTitle(title + key(theme().danger, "¦", "its range"));
        return true;
    }

    bool showBins(const CastReport& report) {
        const Histogram& bins = report.histogramBefore;
        const auto binCount = static_cast<int>(bins.counts().size());
        QVector<double> centres;
        QVector<double> before;
        QVector<double> after;
        double tallest = 1;
        // An empty bin at each end closes the outline.
        for (int bin = -1; bin <= binCount; ++bin) {
            const bool inside = bin >= 0 && bin < binCount;
            centres << bins.centreOf(bin);
            before << (inside ? static_cast<double>(bins.counts()[bin]) : 0);
            after << (inside ? static_cast<double>(report.histogramAfter.counts()[bin]) : 0);
            tallest = std::max({tallest, before.back(), after.back()});
        }
        if (binCount == 0 || !QCPRange::validRange(centres.front(), centres.back())) return false;
        m_before->setData(centres, before, true);
        m_before->setWidth(bins.binWidth());
        m_before->setPen(Qt::NoPen);
        m_before->setBrush(paleAccent());
        m_after->setData(centres, after, true);
        m_after->setPen(QPen(theme().axes[1], 1));
        xAxis->setRange(centres.front(), centres.back());
        yAxis->setRange(0, std::max(tallest * 1.08, 3.0));
        return true;
    }

    [[nodiscard]] std::optional<QRectF> markOf(const Index& element) const override {
        const Conversion& conversion = document.scene()->conversion;
        const double value =
            intendedValue(valueOf(conversion.source.bitsAt(element), conversion.source.dtype()), conversion.cast);
        if (!xAxis->range().contains(value)) return std::nullopt;
        return QRectF(std::floor(xAxis->coordToPixel(value)), axisRect()->top(), 1, axisRect()->height());
    }

    void drawMark(QPainter& painter, const QRectF& mark) const override { painter.fillRect(mark, theme().text); }

    QCPBars* m_before = new QCPBars(xAxis, yAxis);
    QCPGraph* m_after = addGraph();
    std::array<QCPItemStraightLine*, 2> m_rangeEnds{new QCPItemStraightLine(this), new QCPItemStraightLine(this)};
};

class OffsetChart : public Chart {
public:
    explicit OffsetChart(Document& shownDocument) : Chart(shownDocument, "offsets", &Document::sceneChanged) {
        for (QCPGraph* points : {m_all, m_selected}) {
            points->setLineStyle(QCPGraph::lsNone);
            points->setAdaptiveSampling(false);
        }
        for (QCPAxis* axis : {xAxis, yAxis}) axis->setTicker(QSharedPointer<CountTicker>::create());
        setCursor(Qt::CrossCursor);
        connect(&document.view(), &ViewState::traceChanged, this, &OffsetChart::refresh);
    }

private:
    static constexpr std::int64_t kMostPoints = 2000;

    void plot(QCPGraph& graph, const MemoryTrace& trace, const QColor& colour, double sizePx) const {
        const Side host = document.scene()->host;
        QVector<double> hostSlots;
        QVector<double> deviceSlots;
        for (const BothSides<std::int64_t>& place : spreadOver(trace, kMostPoints)) {
            hostSlots << static_cast<double>(place[host]);
            deviceSlots << static_cast<double>(place[opposite(host)]);
        }
        graph.setData(hostSlots, deviceSlots);
        graph.setScatterStyle({QCPScatterStyle::ssDisc, Qt::NoPen, QBrush(colour), sizePx});
        graph.setPen(QPen(colour, 0));
    }

    bool showData() override {
        const Scene& scene = *document.scene();
        const Layout& host = scene.buffers[scene.host].layout;
        const MemoryTrace all = traceBox(scene, scene.host, Box::whole(host.deviceShape()), kMostPoints);
        setTitle(all.sampled ? "Device offset by host offset, sampled" : "Device offset by host offset");
        plot(*m_all, all, blend(theme().muted.rgb(), theme().accent.rgb(), 0.4),
             all.elementCount < 100 && !all.sampled ? 4 : 1.6);
        plot(*m_selected, document.view().trace().value_or(MemoryTrace{}), theme().axes[1],
             all.elementCount < 100 && !all.sampled ? 5 : 3);
        const auto span = [](QCPAxis& axis, const Layout& layout) {
            const auto count = static_cast<double>(std::max<std::int64_t>(layout.slotCount(), 2));
            axis.setRange(-0.03 * count, 1.03 * count - 1);
        };
        span(*xAxis, host);
        span(*yAxis, scene.buffers[opposite(scene.host)].layout);
        return !all.ribbons.empty();
    }

    [[nodiscard]] std::optional<QRectF> markOf(const Index& element) const override {
        const Scene& scene = *document.scene();
        const auto slotOn = [&](Side side) { return static_cast<double>(scene.buffers[side].layout.slotOf(element)); };
        return QRectF(-4, -4, 8, 8).translated(m_all->coordsToPixels(slotOn(scene.host), slotOn(opposite(scene.host))));
    }

    void drawMark(QPainter& painter, const QRectF& mark) const override {
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(theme().text, 1.6));
        painter.drawEllipse(mark);
    }

    void mousePressEvent(QMouseEvent* event) override {
        const QCPGraphDataContainer& points = *m_all->data();
        if (points.isEmpty()) return;
        const auto nearest =
            std::ranges::min_element(points.constBegin(), points.constEnd(), {}, [&](const QCPGraphData& point) {
                return QLineF(m_all->coordsToPixels(point.key, point.value), event->position()).length();
            });
        document.view().setSelection(Selection{{document.scene()->host, static_cast<std::int64_t>(nearest->key)}});
    }

    QCPGraph* m_all = addGraph();
    QCPGraph* m_selected = addGraph();
};

class ErrorChart : public Chart {
public:
    explicit ErrorChart(Document& shownDocument) : Chart(shownDocument, "errors", &Document::analysisChanged) {
        xAxis->setTicker(QSharedPointer<CountTicker>::create());
        setCursor(Qt::CrossCursor);
        m_chooser->setObjectName("errorAxis");
        m_chooser->setFont(textFont(0.92));
        m_chooser->setFixedHeight(fontMetrics().height() + 2);
        connect(m_chooser, &QToolButton::clicked, this, &ErrorChart::offerAxes);
    }

    [[nodiscard]] QWidget* chooser() const { return m_chooser; }

private:
    void offerAxes() {
        auto* menu = new QMenu(this);
        menu->setAttribute(Qt::WA_DeleteOnClose);
        for (const std::string& name : document.scene()->axisNames()) {
            menu->addAction(qText(name), this, [this, name] {
                m_axisName = name;
                refresh();
            });
        }
        menu->popup(m_chooser->mapToGlobal(m_chooser->rect().bottomLeft()));
    }

    /// Null when there is nothing to draw.
    [[nodiscard]] const AxisErrors* errors() const {
        const std::optional<CastReport>& report = document.castReport();
        return report && report->largestError > 0 && m_axis < report->errorsByAxis.size()
                   ? &report->errorsByAxis[m_axis]
                   : nullptr;
    }

    [[nodiscard]] double centreOf(std::int64_t bar) const {
        return (static_cast<double>(bar) + 0.5) * static_cast<double>(errors()->indicesPerBar) - 0.5;
    }

    bool showData() override {
        const std::vector<std::string> names = document.scene()->axisNames();
        m_axis = std::ranges::find(names, m_axisName) - names.begin();
        if (m_axis == names.size()) m_axis = 0;
        m_chooser->setVisible(errors() != nullptr);
        const bool exact = document.castReport() && document.castReport()->largestError == 0;
        setTitle(exact           ? "No cast error among finite values"
                 : names.empty() ? "A scalar has no axis to chart"
                                 : "Largest cast error");
        if (errors() == nullptr) return false;
        m_chooser->setText("by " + qText(names[m_axis]) + " ▾");
        const std::int64_t count = std::ssize(errors()->bars);
        m_bars->data()->clear();
        for (std::int64_t bar = 0; bar < count; ++bar) m_bars->addData(centreOf(bar), errors()->bars[bar].error);
        m_bars->setWidth(static_cast<double>(errors()->indicesPerBar) * (count > 64 ? 1 : 0.82));
        m_bars->setAntialiased(false);
        m_bars->setPen(Qt::NoPen);
        m_bars->setBrush(theme().hatching);
        xAxis->setRange(-0.7, static_cast<double>(count * errors()->indicesPerBar) - 0.3);
        yAxis->setRange(0, document.castReport()->largestError * 1.05);
        return true;
    }

    [[nodiscard]] std::optional<QRectF> markOf(const Index& element) const override {
        const std::int64_t bar = element[m_axis] / errors()->indicesPerBar;
        return QRectF(m_bars->coordsToPixels(centreOf(bar) - m_bars->width() / 2, errors()->bars[bar].error),
                      m_bars->coordsToPixels(centreOf(bar) + m_bars->width() / 2, 0));
    }

    void drawMark(QPainter& painter, const QRectF& mark) const override {
        painter.fillRect(QRectF(mark.topLeft(), mark.size().expandedTo({1, 0})),
                         theme().axes[m_axis % theme().axes.size()]);
    }

    /// A bar leads to the element that has its error.
    void mousePressEvent(QMouseEvent* event) override {
        if (errors() == nullptr) return;
        const double bar =
            (xAxis->pixelToCoord(event->position().x()) + 0.5) / static_cast<double>(errors()->indicesPerBar);
        if (bar < 0 || bar >= static_cast<double>(errors()->bars.size())) return;
        const std::int64_t position = errors()->bars[static_cast<std::size_t>(bar)].position;
        if (position >= 0) document.view().selectElement(position);
    }

    std::string m_axisName = "c";
    std::size_t m_axis = 0;
    QToolButton* m_chooser = new QToolButton;
    QCPBars* m_bars = new QCPBars(xAxis, yAxis);
};

}  // namespace

QWidget* makeHistogramChart(Document& document) {
    return (new HistogramChart(document))->framed();
}

ChartsPage::ChartsPage(Document& document) {
    auto* errors = new ErrorChart(document);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(12, 7, 8, 6);
    row->setSpacing(16);
    for (QWidget* chart :
         {makeHistogramChart(document), (new OffsetChart(document))->framed(), errors->framed(errors->chooser())}) {
        chart->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        row->addWidget(chart, 1);
    }
}

}  // namespace layoutscope
