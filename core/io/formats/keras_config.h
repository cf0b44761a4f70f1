#pragma once

#include <functional>

#include "core/io/listing.h"

namespace layoutscope {

/// Notes each layer's name, activation and numbers in a model's JSON as metadata: "PATH/epsilon", by the layer's path
/// in a .keras file, and also "NAME/epsilon". "PATH/inputs" has the paths of the layers that feed it, each with its
/// last slash and with spaces between. "layers/first" names a model's first convolution or dense layer. If `read`
/// throws an Error or the JSON is malformed, the listing gets a note.
void noteKerasConfig(const std::function<std::string()>& read, Listing& listing);

}  // namespace layoutscope
