#pragma once

// A quantiser and a packer for each checkpoint scheme, written from the formats' descriptions.

#include <map>

#include "tests/core/analysis/weights.h"

namespace layoutscope {

/// The layer "up", whose float tensor is `floatName`.
struct QuantisedLayer {
    std::vector<SampleTensor> tensors;  ///< The codes come first. All are needed.
    std::string config;
    std::vector<float> values;  ///< What they stand for.
    bool needsConfig = false;
    std::string floatName = "up.weight";
};

/// By a name for the test. Each takes a matrix whose rows and columns are multiples of 32.
[[nodiscard]] const std::map<std::string, std::function<QuantisedLayer(const Weights&)>>& checkpointQuantisers();

}  // namespace layoutscope
