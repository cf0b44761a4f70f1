#pragma once

// Opening the second of two tensors, which may lean on the first for what its file does not say.

#include "core/analysis/explain/explain.h"
#include "core/io/input.h"

namespace layoutscope {

/// The description with `shape` as its logical shape, if it has none and the entry is bare bytes or a device layout.
[[nodiscard]] InputDescription withShapeIfNeeded(InputDescription description, const TensorEntry& entry,
                                                 const Shape& shape);

struct SuspectInput {
    Suspect suspect;
    std::vector<std::string> notes;
};

/// As readTensor(), except that bare bytes need no description, and quantised values are decoded.
[[nodiscard]] SuspectInput readSuspect(const TensorEntry& entry, InputDescription description,
                                       const Shape& referenceShape);

}  // namespace layoutscope
