#pragma once

#include <string_view>

#include "core/convert/target.h"
#include "core/io/listing.h"

namespace layoutscope {

/// Small tensors made by formula, so that the window has something to show before any file is open. No extent fills a
/// block of 16, so every device form has padding. The listing has no path.
[[nodiscard]] Listing exampleListing();

/// The conversion that shows an example best; the default one for any other name.
[[nodiscard]] TargetDescription exampleTarget(std::string_view name);

}  // namespace layoutscope
