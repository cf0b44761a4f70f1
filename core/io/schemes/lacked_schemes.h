#pragma once

// Schemes that we cannot decode are still named, so that their codes are never taken for values.

#include "core/io/listing.h"
#include "core/io/schemes/config.h"

namespace layoutscope::schemes {

/// "hqq" or "awq (gemv)"; empty unless the config, or with none the tensors' names, tell of a scheme that we lack.
[[nodiscard]] std::string lackedSchemeOf(const Listing& listing, const Config& config);

/// Makes an unreadable weight of each layer that has integers or narrow floats, and adds one note for them all.
void refuseLayers(Listing& listing, const std::string& scheme);

}  // namespace layoutscope::schemes
