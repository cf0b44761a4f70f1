#pragma once

#include "ui/document/document.h"

class QWidget;

namespace layoutscope {

/// Asks for an index, a slot or a byte on either side, and selects it. @pre The document has a scene.
void showGoToDialog(QWidget& parent, Document& document);

}  // namespace layoutscope
