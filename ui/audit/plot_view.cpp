#include "ui/audit/plot_view.h"

#include <QMouseEvent>
#include <QPainter>

#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {

using auditing::Plot;

PlotView::PlotView(const char* objectName) {
    setObjectName(objectName);
    setMinimumSize(200, 110);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    setFont(textFont(0.86));
}

void PlotView::setPlot(Plot plot) {
    m_plot = std::move(plot);
    update();
}

void PlotView::setChosen(std::optional<std::size_t> pair) {
    m_chosen = pair;
    update();
}

QRectF PlotView::area() const {
    const int line = fontMetrics().height();
    return QRectF(rect()).adjusted(line + fontMetrics().horizontalAdvance("0.01%") + 8, 6, -8, -2 * line - 2);
}

QPointF PlotView::positionOf(double x, double y) const {
    const auto share = [](const Plot::Axis& axis, double value) { return (value - axis.low) / (axis.high - axis.low); };
    return {area().left() + share(m_plot.x, x) * area().width(),
            area().bottom() - share(m_plot.y, y) * area().height()};
}

void PlotView::drawAxes(QPainter& painter) const {
    const QRectF inside = area();
    const int line = fontMetrics().height();
    const auto write = [&](QPointF at, int alignment, const std::string& text) {
        painter.setPen(theme().muted);
        painter.drawText(QRectF(at, at), alignment | Qt::TextDontClip, qText(text));
    };
    for (const auto& [value, label] : m_plot.y.ticks) {
        const double y = std::round(positionOf(0, value).y());
        painter.fillRect(QRectF(inside.left(), y, inside.width(), 1), theme().padding);
        write({inside.left() - 5, y}, Qt::AlignRight | Qt::AlignVCenter, label);
    }
    for (const auto& [value, label] : m_plot.x.ticks)
        write({positionOf(value, 0).x(), inside.bottom() + 2}, Qt::AlignHCenter | Qt::AlignTop, label);
    write({inside.center().x(), inside.bottom() + 2 + line}, Qt::AlignHCenter | Qt::AlignTop, m_plot.x.title);
    painter.rotate(-90);
    write({-inside.center().y(), 0}, Qt::AlignHCenter | Qt::AlignTop, m_plot.y.title);
    painter.rotate(90);
}

void PlotView::paintEvent(QPaintEvent* /*event*/) {
    if (m_plot.points.empty()) return;
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    drawAxes(painter);
    const double radius = std::clamp(area().width() / (m_plot.x.high - m_plot.x.low), 1.4, 3.0);
    for (const Plot::Mark mark : {Plot::Mark::Expected, Plot::Mark::Fine, Plot::Mark::Wrong}) {
        painter.setPen(mark == Plot::Mark::Fine    ? Qt::NoPen
                       : mark == Plot::Mark::Wrong ? QPen(theme().danger, radius / 2)
                                                   : QPen(theme().muted, 0.8));
        painter.setBrush(mark == Plot::Mark::Fine ? QBrush(theme().accent) : Qt::NoBrush);
        for (const Plot::Point& point : m_plot.points) {
            if (point.mark != mark) continue;
            const QPointF at = positionOf(point.x, point.y);
            if (mark != Plot::Mark::Wrong) {
                painter.drawEllipse(at, radius, radius);
                continue;
            }
            for (const QPointF& arm : {QPointF(radius, radius), QPointF(radius, -radius)})
                painter.drawLine(at - arm, at + arm);
        }
    }
    painter.setPen(QPen(theme().text, 1.2));
    for (const Plot::Point& point : m_plot.points) {
        if (point.pair == m_chosen) painter.drawEllipse(positionOf(point.x, point.y), 7, 7);
    }
}

void PlotView::mousePressEvent(QMouseEvent* event) {
    constexpr double kReachPx = 14;
    const auto distance = [&](const Plot::Point& point) {
        return (positionOf(point.x, point.y) - event->position()).manhattanLength();
    };
    const auto nearest = std::ranges::min_element(m_plot.points, {}, distance);
    if (clicked && nearest != m_plot.points.end() && distance(*nearest) <= kReachPx) clicked(nearest->pair);
}

}  // namespace layoutscope
