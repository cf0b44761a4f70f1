#pragma once

#include <QWidget>
#include <functional>

#include "core/report/audit_pictures.h"

namespace layoutscope {

/// Draws a Plot in the theme's colours, as the HTML report does in SVG.
class PlotView : public QWidget {
public:
    explicit PlotView(const char* objectName);

    void setPlot(auditing::Plot plot);
    [[nodiscard]] const auditing::Plot& plot() const { return m_plot; }
    /// Puts a ring around the point of this pair.
    void setChosen(std::optional<std::size_t> pair);
    [[nodiscard]] QPointF positionOf(double x, double y) const;

    /// Gets the pair of the point that was clicked.
    std::function<void(std::size_t)> clicked;

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    [[nodiscard]] QRectF area() const;
    void drawAxes(QPainter& painter) const;

    auditing::Plot m_plot;
    std::optional<std::size_t> m_chosen;
};

}  // namespace layoutscope
