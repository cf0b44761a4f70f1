#pragma once

#include <filesystem>
#include <vector>

#include "core/view/mapping.h"

namespace layoutscope {

/// One row for each slot of the box: the logical index, then the slot, byte and value on the host and on the device.
/// Padding has only its own side's. The file appears whole or not at all, and is none of `inputs`.
void writeMappingCsv(const Scene& scene, Side side, const Box& box, const std::filesystem::path& path,
                     const std::vector<std::filesystem::path>& inputs, const PassControl& control = {});

}  // namespace layoutscope
