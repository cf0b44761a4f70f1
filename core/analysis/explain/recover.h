#pragma once

#include "core/analysis/explain/screen.h"

namespace layoutscope {

/// Recovers mappings from the values alone, and factors them into patterns. It stops at the first that fits the whole
/// sample better than `best`, the best lead so far, or when a fixed amount of work is done. `best` may be null.
[[nodiscard]] std::vector<Lead> recoverLeads(const Inquiry& inquiry, const Lead* best, const PassControl& control);

}  // namespace layoutscope
