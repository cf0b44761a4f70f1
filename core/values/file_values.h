#pragma once

// From a file's entry to its real values.

#include "core/io/input.h"
#include "core/values/quantised.h"

namespace layoutscope {

/// Null if the entry is not quantised, or is empty. Throws if its parts are missing or contradict each other.
[[nodiscard]] std::shared_ptr<const Quantised> quantisedOf(const TensorEntry& entry);

struct ValuesInput {
    Values values;
    std::vector<std::string> notes;
};

/// As readTensor(), but a quantised weight is decoded on demand. With no `part`, that gives its values, unless the
/// description has a dtype, which asks for what is stored.
[[nodiscard]] ValuesInput readValues(const TensorEntry& entry, const InputDescription& description,
                                     std::optional<WeightPart> part = {});

/// The listing as a model's weights: each quantised one has its own name and shape, and its other parts are left out.
[[nodiscard]] std::shared_ptr<const Listing> listingOfWeights(const std::shared_ptr<const Listing>& stored);

}  // namespace layoutscope
