#pragma once

#include "core/convert/conversion.h"

class QWidget;

namespace layoutscope {

/// Opens a table of how each backend's bytes and time compare on this conversion. Closing it stops the work.
void showBackendDialog(QWidget& parent, const Conversion& conversion);

}  // namespace layoutscope
