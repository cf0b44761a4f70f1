#pragma once

// Tensors that are already on a card, such as PyTorch's, and whose results stay there.

#include <memory>
#include <stop_token>

#include "core/convert/cuda/transfers.h"

namespace layoutscope::gpu {

/// Memory on a card. Cheap to copy.
struct CardBytes {
    /// Throws if the card cannot be used.
    CardBytes(std::shared_ptr<Transfers> card, Allocation memory, std::int64_t sizeBytes);

    std::shared_ptr<Transfers> transfers;
    std::span<std::byte> bytes;
    /// The same bytes for a StoredArray. It keeps them alive, and fetches those that the host reads.
    std::shared_ptr<const Storage> storage;
};

/// Converts with our kernels, and samples the result against the reference. Throws Cancelled, or an Error if the card
/// fails. @pre The source's storage is `source.storage`, and whatever writes it has run or is in the card's queue.
[[nodiscard]] CardBytes convertOnCard(const Conversion& conversion, const CardBytes& source,
                                      const std::stop_token& stop = {});

}  // namespace layoutscope::gpu
