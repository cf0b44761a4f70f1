#pragma once

#include <string>

#include "core/analysis/search/changes/change.h"

namespace layoutscope {

/// A clause with no full stop, such as "a sigmoid was left out". `shape` is the reference's.
[[nodiscard]] std::string changeWords(const Change& change, const Shape& shape);

}  // namespace layoutscope
