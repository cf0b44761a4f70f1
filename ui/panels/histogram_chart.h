#pragma once

#include "ui/document/document.h"

class QWidget;

namespace layoutscope {

/// The values before and after the cast, with the ends of the target's range and the element in hand marked.
[[nodiscard]] QWidget* makeHistogramChart(const Document& document);

}  // namespace layoutscope
