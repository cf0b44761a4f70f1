#pragma once

// Finds the quantised weights of files that keep codes and scales as ordinary tensors.

#include "core/io/listing.h"

namespace layoutscope {

/// Sets TensorEntry::quantised by the config beside the listing's file, and by the tensors' names and shapes. Leaves
/// alone what a reader has set, and the parts that it named. A weight that cannot be read says so when it is asked for.
void findQuantisedWeights(Listing& listing);

/// The last step of that: integers or narrow floats whose name ties them to scales.
void findNamedScales(Listing& listing);

/// Whether the name is one that quantisers give to a scale or zero point of activations, which is no weight's.
[[nodiscard]] bool namesActivationScale(std::string_view name);

}  // namespace layoutscope
