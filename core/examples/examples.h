#pragma once

#include <string_view>

#include "core/convert/target.h"
#include "core/io/description.h"
#include "core/io/listing.h"

namespace layoutscope {

/// Small tensors made by formula, so that the window has something to show before any file is open. Every device form
/// has padding. The listing has no path.
[[nodiscard]] Listing exampleListing();

/// The conversion that shows an example best; the default one for any other name.
[[nodiscard]] TargetDescription exampleTarget(std::string_view name);

/// The example that has no data, and so takes any shape.
inline constexpr std::string_view kAnyShapeExample = "any shape";

/// readTensor() for that example: zeros, which take no memory. Throws a FieldError.
[[nodiscard]] Tensor blankTensor(const TensorEntry& entry, const InputDescription& description);

}  // namespace layoutscope
