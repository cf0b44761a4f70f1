#pragma once

class QWidget;

namespace layoutscope {

/// Opens a table of each dtype's range, and its name and code in every framework.
void showDTypeDialog(QWidget& parent);

}  // namespace layoutscope
