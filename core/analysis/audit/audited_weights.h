#pragma once

#include "core/io/listing.h"

namespace layoutscope::auditing {

/// With each quantised weight in place of its parts. Two checkpoints in one scheme that we cannot decode stay as they
/// are, and can still be held to be copies.
[[nodiscard]] std::shared_ptr<const Listing> weightsToAudit(const std::shared_ptr<const Listing>& stored,
                                                            const Listing& partner);

}  // namespace layoutscope::auditing
