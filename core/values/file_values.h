#pragma once

// From a file's entry to its real values.

#include "core/io/input.h"
#include "core/values/values.h"

namespace layoutscope {

/// The tensors that a file keeps beside one of integers or narrow floats.
struct ScaleEntries {
    const TensorEntry* scales = nullptr;
    const TensorEntry* zeroPoints = nullptr;  ///< Null if there are none.
    Shape block;
};

/// Those that are named after `codes` and suit its shape. `entryNamed` gives null for a name that it does not have.
[[nodiscard]] std::optional<ScaleEntries> findScales(
    const TensorEntry& codes, const std::function<const TensorEntry*(const std::string&)>& entryNamed);
[[nodiscard]] std::optional<ScaleEntries> findScales(const TensorEntry& codes, const Listing& listing);

struct ValuesInput {
    Values values;
    std::vector<std::string> notes;
};

/// As readTensor(), but quantised values are decoded on demand, with their scales. A description with a dtype asks for
/// the stored codes instead.
[[nodiscard]] ValuesInput readValues(const TensorEntry& entry, const InputDescription& description,
                                     const std::optional<ScaleEntries>& scales);

}  // namespace layoutscope
