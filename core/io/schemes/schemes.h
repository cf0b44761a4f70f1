#pragma once

// Finds the quantised weights of files that keep codes and scales as ordinary tensors.

#include "core/io/listing.h"

namespace layoutscope {

/// Sets TensorEntry::quantised where a tensor's name ties it to scales. Leaves alone what a reader has set, and the
/// parts that it named.
void findQuantisedWeights(Listing& listing);

}  // namespace layoutscope
