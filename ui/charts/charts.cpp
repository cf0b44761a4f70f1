#include "ui/charts/charts.h"

#include <QBoxLayout>
#include <QMenu>
#include <QToolButton>

#include "ui/charts/chart.h"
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

class HistogramChart : public Chart {
public:
    HistogramChart(Document& shownDocument, const char* objectName)
        : Chart(shownDocument, objectName, &Document::analysisChanged) {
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
        const bool compares = document.scene()->compared.has_value();
        if (isAnyShape(document.shown()->settings) || !document.scene()->isLinked()) {
            setTitle(compares ? "" : "A shape alone has no values");
            return false;
        }
        const auto key = [](const QColor& colour, const QString& symbol, const QString& text) {
            return QString(" &nbsp;<span style='color: %1'>%2</span> %3").arg(colour.name(), symbol, text);
        };
        QString title = "Values" +
                        key(paleAccent(), "■",
                            qText(nameOf(conversion.source.dtype())) + (conversion.cast.rescale ? ", rescaled" : "")) +
                        key(theme().axes[1], "□", qText(nameOf(conversion.dtype)));
        if (compares) title = "Values" + key(paleAccent(), "■", "reference") + key(theme().axes[1], "□", "other");
        const bool showsPacking = document.scene()->showsPacking();
        m_after->setVisible(!showsPacking);
        setTitle(showsPacking ? "Values" : title);
        if (!document.castReport() || !showBins(*document.castReport())) return false;

        const DType target = conversion.dtype;
        const double ends[] = {valueOf(lowestBits(target), target), valueOf(highestBits(target), target)};
        for (int i = 0; i < 2; ++i) {
            placeAt(*m_rangeEnds[i], !compares && xAxis->range().contains(ends[i]) ? ends[i] : NAN);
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
        const double value = intendedValue(valueOf(conversion.source.bitsAt(element), conversion.source.dtype()),
                                           document.scene()->compared ? CastOptions{} : conversion.cast);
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
        if (scene.compared) return false;
        const Layout& host = scene.buffers[scene.host].layout;
        const MemoryTrace all = traceBox(scene, scene.host, Box::whole(host.deviceShape()), kMostPoints);
        const QString title = scene.showsPacking()     ? "Stored offset by position"
                              : scene.showsRegisters() ? "Register by host offset"
                                                       : "Device offset by host offset";
        setTitle(all.sampled ? title + ", sampled" : title);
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
        const auto slotOn = [&](Side side) { return static_cast<double>(scene.buffers[side].slotOf(element)); };
        return QRectF(-4, -4, 8, 8).translated(m_all->coordsToPixels(slotOn(scene.host), slotOn(opposite(scene.host))));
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

std::vector<std::size_t> longAxesOf(const Scene& scene) {
    const Shape& shape = scene.conversion.source.shape();
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) axes.push_back(axis);
    }
    return axes;
}

class ErrorChart : public Chart {
public:
    /// With a `place`, it starts on that one of the axes that are longer than 1.
    ErrorChart(Document& shownDocument, std::optional<std::size_t> place)
        : Chart(shownDocument, place ? "axisErrors" : "errors", &Document::analysisChanged),
          m_place(place),
          m_axisName(place ? "" : "c") {
        xAxis->setTicker(QSharedPointer<CountTicker>::create());
        setCursor(Qt::CrossCursor);
        m_chooser->setObjectName(place ? "" : "errorAxis");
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
        const std::vector<std::size_t> usual = longAxesOf(*document.scene());
        if (m_axis == names.size()) m_axis = m_place && *m_place < usual.size() ? usual[*m_place] : 0;
        m_chooser->setVisible(errors() != nullptr);
        const bool exact = document.castReport() && document.castReport()->largestError == 0;
        const QString what = m_place ? "error" : "cast error";
        setTitle(!document.scene()->isLinked() ? "Nothing was measured"
                 : exact                       ? "No " + what + " among finite values"
                 : names.empty()               ? "A scalar has no axis to chart"
                                               : "Largest " + what);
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

    std::optional<std::size_t> m_place;
    std::string m_axisName;
    std::size_t m_axis = 0;
    QToolButton* m_chooser = new QToolButton;
    QCPBars* m_bars = new QCPBars(xAxis, yAxis);
};

}  // namespace

QWidget* makeHistogramChart(Document& document, const char* objectName) {
    return (new HistogramChart(document, objectName))->framed();
}

QWidget* makeRowOfCharts(const QList<QWidget*>& charts) {
    auto* page = new QWidget;
    auto* row = new QHBoxLayout(page);
    row->setContentsMargins(12, 7, 8, 6);
    row->setSpacing(16);
    for (QWidget* chart : charts) {
        chart->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        row->addWidget(chart, 1);
    }
    return page;
}

QWidget* makeChartsPage(Document& document) {
    auto* errors = new ErrorChart(document, std::nullopt);
    QWidget* framed = errors->framed(errors->chooser());
    QObject::connect(&document, &Document::sceneChanged, framed,
                     [&document, framed] { framed->setHidden(document.scene()->showsPacking()); });
    return makeRowOfCharts({makeHistogramChart(document), (new OffsetChart(document))->framed(), framed});
}

QWidget* makeErrorByAxisPage(Document& document) {
    constexpr std::size_t kMostCharts = 4;
    QList<QWidget*> frames;
    for (std::size_t place = 0; place < kMostCharts; ++place) {
        auto* chart = new ErrorChart(document, place);
        QWidget* frame = frames.emplace_back(chart->framed(chart->chooser()));
        QObject::connect(&document, &Document::sceneChanged, frame, [&document, frame, place] {
            frame->setVisible(place == 0 ||
                              (document.scene()->isLinked() && place < longAxesOf(*document.scene()).size()));
        });
    }
    return makeRowOfCharts(frames);
}

}  // namespace layoutscope
