#pragma once

#include <string>

#include "core/analysis/explain/explain.h"

namespace layoutscope {

/// A NumPy function, `undo(data)`, from the suspect's bytes to an array in the reference's shape and units.
[[nodiscard]] std::string undoCode(const Candidate& candidate);

}  // namespace layoutscope
