#pragma once

#include "core/analysis/audit/audit.h"

class QWidget;

namespace layoutscope {

/// Opens a window on every element of one checked pair and their difference, with the other tensor read as `layout`.
void showPairWindow(QWidget& parent, const auditing::Audit& audit, const auditing::AuditedPair& pair,
                    const Layout& layout);

}  // namespace layoutscope
