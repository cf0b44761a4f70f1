// The charts that the core describes as a Plot.

#include "core/report/audit_pictures.h"
#include "ui/charts/chart.h"
#include "ui/charts/charts.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

/// A click on a point picks what it stands for.
class PlotChart : public Chart {
public:
    PlotChart(Document& shownDocument, const char* objectName, void (Document::*dataChanged)())
        : Chart(shownDocument, objectName, dataChanged) {
        for (QCPGraph* graph : m_graphs) {
            graph->setLineStyle(QCPGraph::lsNone);
            graph->setAdaptiveSampling(false);
        }
    }

protected:
    virtual void pick(std::int64_t /*subject*/) {}
    [[nodiscard]] std::optional<QRectF> markOf(const Index& /*element*/) const override { return std::nullopt; }

    bool showPlot(const QString& title, const Plot& plot) {
        setTitle(title);
        m_points = plot.distinctPoints();
        std::ranges::sort(m_points, {}, &Plot::Point::x);  // The library adds to the end quickly.
        for (const auto& [axis, described] : {std::pair(xAxis, &plot.x), {yAxis, &plot.y}}) {
            const auto named = QSharedPointer<QCPAxisTickerText>::create();
            for (const auto& [value, label] : described->ticks) named->addTick(value, qText(label));
            axis->setTicker(described->ticks.empty() ? QSharedPointer<QCPAxisTicker>::create()
                                                     : named.staticCast<QCPAxisTicker>());
            axis->ticker()->setTickCount(3);
            axis->setRange(described->low, described->high);
        }
        for (QCPGraph* graph : m_graphs) graph->data()->clear();
        for (const Plot::Point& point : m_points) graphOf(point.mark).addData(point.x, point.y);
        const double dotPx = m_points.size() > 300 ? 2.5 : 4.5;
        graphOf(Plot::Mark::Expected).setScatterStyle({QCPScatterStyle::ssCircle, theme().hatching, dotPx + 2});
        graphOf(Plot::Mark::Fine)
            .setScatterStyle({QCPScatterStyle::ssDisc, QPen(theme().accent, 0), QBrush(theme().accent), dotPx});
        graphOf(Plot::Mark::Wrong)
            .setScatterStyle({QCPScatterStyle::ssCross, QPen(theme().danger, dotPx / 3), Qt::NoBrush, dotPx + 2});
        return !m_points.empty();
    }

    [[nodiscard]] QRectF ringAt(double x, double y) const {
        return QRectF(-6, -6, 12, 12).translated(m_graphs[0]->coordsToPixels(x, y));
    }

    void mousePressEvent(QMouseEvent* event) override {
        if (!isDrawable()) return;
        const auto distanceOf = [&](const Plot::Point& point) {
            return QLineF(ringAt(point.x, point.y).center(), event->position()).length();
        };
        pick(std::ranges::min(m_points, {}, distanceOf).subject);
    }

private:
    [[nodiscard]] QCPGraph& graphOf(Plot::Mark mark) const {
        return *m_graphs[mark == Plot::Mark::Expected ? 0 : mark == Plot::Mark::Fine ? 1 : 2];
    }

    std::vector<Plot::Point> m_points;
    std::array<QCPGraph*, 3> m_graphs{addGraph(), addGraph(), addGraph()};  ///< What is wrong lies on top.
};

class LayerChart : public PlotChart {
public:
    explicit LayerChart(Document& shownDocument) : PlotChart(shownDocument, "layerErrors", &Document::pairsChanged) {
        connect(&document, &Document::sceneChanged, this, &LayerChart::refresh);
    }

private:
    bool showData() override {
        const std::shared_ptr<const PairList>& list = document.audit().list();
        if (!list) return false;
        return showPlot(list->trace() ? "Relative error by layer: • noise, × bad, ○ downstream"
                                      : "Relative error by " + qText(list->errors().x.title) + ": • ok, × failed",
                        list->errors());
    }

    [[nodiscard]] std::optional<QRectF> activeMark() const override {
        if (!isDrawable() || !document.audit().list()) return std::nullopt;
        const std::vector<Plot::Point>& points = document.audit().list()->errors().points;
        const auto own = std::ranges::lower_bound(points, document.pairRow(), {}, &Plot::Point::subject);
        return own != points.end() && own->subject == document.pairRow() ? std::optional(ringAt(own->x, own->y))
                                                                         : std::nullopt;
    }

    void pick(std::int64_t subject) override { document.choosePair(static_cast<int>(subject)); }
};

class ValueChart : public PlotChart {
public:
    explicit ValueChart(Document& shownDocument) : PlotChart(shownDocument, "against", &Document::analysisChanged) {
        m_diagonal->point1->setCoords(0, 0);
        m_diagonal->point2->setCoords(1, 1);
        m_diagonal->setLayer("grid");
    }

private:
    bool showData() override {
        m_diagonal->setPen(QPen(theme().hatching, 1, Qt::DashLine));
        const Plot plot = valueAgainstValue(*document.scene());
        return showPlot(
            plot.points.empty() ? "No finite values to plot" : "Other by reference: a sample, and the worst", plot);
    }

    [[nodiscard]] std::optional<QRectF> markOf(const Index& element) const override {
        const auto [x, y] = document.scene()->compared->valuesAt(element);
        return std::isfinite(x + y)
                   ? std::optional(ringAt(x, std::clamp(y, yAxis->range().lower, yAxis->range().upper)))
                   : std::nullopt;
    }

    void pick(std::int64_t subject) override { document.view().selectElement(subject); }

    QCPItemStraightLine* m_diagonal = new QCPItemStraightLine(this);
};

class RowChart : public PlotChart {
public:
    explicit RowChart(Document& shownDocument) : PlotChart(shownDocument, "rows", &Document::analysisChanged) {}

private:
    bool showData() override {
        const std::shared_ptr<const PairRow>& row = document.shown()->sources.pair;
        const Plot plot = row && row->pair.result ? rowAgainstRow(row->pair) : Plot{};
        const bool departs = !plot.points.empty() && plot.points.front().mark == Plot::Mark::Expected;
        return showPlot(plot.points.empty() ? ""
                        : departs           ? "Rows' origins: × found, ○ expected"
                                            : "Where each row came from",
                        plot);
    }
};

}  // namespace

QWidget* makeErrorByLayerChart(Document& document) {
    return (new LayerChart(document))->framed();
}

QWidget* makeAgainstPage(Document& document) {
    QWidget* rows = (new RowChart(document))->framed();
    QObject::connect(&document, &Document::settingsChanged, rows, [&document, rows] {
        rows->setVisible(document.settings().compares(ComparisonKind::Checkpoints));
    });
    return makeRowOfCharts(
        {(new ValueChart(document))->framed(), makeHistogramChart(document, "bothHistograms"), rows});
}

}  // namespace layoutscope
