#pragma once

#include <QWidget>

#include "ui/document/document.h"

namespace layoutscope {

/// The values before and after the cast, with the ends of the target's range and the element in hand marked.
[[nodiscard]] QWidget* makeHistogramChart(Document& document, const char* objectName = "histogram");
/// Each pair of an audit. A click on one shows it.
[[nodiscard]] QWidget* makeErrorByLayerChart(Document& document);
/// A page on which they are equally wide.
[[nodiscard]] QWidget* makeRowOfCharts(const QList<QWidget*>& charts);

/// The histogram, the device offset against the host offset, and the largest cast error along an axis.
[[nodiscard]] QWidget* makeChartsPage(Document& document);
/// A comparison's largest error along each axis.
[[nodiscard]] QWidget* makeErrorByAxisPage(Document& document);
/// Value against value, both histograms, and for a pair of an audit row against row.
[[nodiscard]] QWidget* makeAgainstPage(Document& document);

}  // namespace layoutscope
