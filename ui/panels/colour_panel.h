#pragma once

#include <QWidget>

#include "ui/document/document.h"

namespace layoutscope {

/// What the colours stand for, their map and their range, above the legend.
class ColourPanel : public QWidget {
public:
    explicit ColourPanel(Document& document);
};

/// "by value", "by index c", "by host offset" or "by cast error". @pre The document has a scene.
[[nodiscard]] QString colourByText(const Document& document);

}  // namespace layoutscope
