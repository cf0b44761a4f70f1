#pragma once

#include <QWidget>

#include "ui/document/document.h"

namespace layoutscope {

/// The values before and after the cast, with the ends of the target's range and the element in hand marked.
[[nodiscard]] QWidget* makeHistogramChart(Document& document);

/// That histogram, the device offset against the host offset, and the largest cast error along an axis.
class ChartsPage : public QWidget {
public:
    explicit ChartsPage(Document& document);
};

}  // namespace layoutscope
