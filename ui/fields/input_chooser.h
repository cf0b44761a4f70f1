#pragma once

#include "ui/document/document.h"

namespace layoutscope {

/// Names one side of a comparison. Its list offers the open files, their tensors, and a way to open another.
[[nodiscard]] QWidget* makeInputChooser(Document& document, Side side);

}  // namespace layoutscope
