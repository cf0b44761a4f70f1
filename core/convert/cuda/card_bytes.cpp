#include "core/convert/cuda/card_bytes.h"

#include "core/base/fail.h"
#include "core/convert/cuda/kernel_runner.h"
#include "core/convert/reference.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope::gpu {

CardBytes::CardBytes(std::shared_ptr<Transfers> card, Allocation memory, std::int64_t sizeBytes)
    : transfers(std::move(card)), bytes(memory.get(), sizeBytes) {
    if (const BackendStatus status = transfers->status(); !status.available)
        fail("the tensor is on a card, but the cuda backend cannot run here: {}", status.detail);
    const auto fetch = [from = transfers, owned = std::move(memory)](std::int64_t first, std::int64_t count,
                                                                     std::byte* out) {
        from->download({out, static_cast<std::size_t>(count)}, owned.get() + first);
    };
    storage = std::make_shared<ComputedStorage>(sizeBytes, 1, fetch, nullptr);
}

CardBytes convertOnCard(const Conversion& conversion, const CardBytes& source, const std::stop_token& stop) {
    // Few, since each waits twice for the bus.
    constexpr std::int64_t kSamples = 32;
    KernelRunner runner(*source.transfers, conversion);
    CardBytes result(source.transfers, source.transfers->runOnCard(conversion, source.bytes, runner, stop),
                     conversion.resultBytes());
    const StoredArray stored{
        .storage = result.storage, .dtype = conversion.dtype, .shape = {conversion.layout.slotCount()}};
    sampleAgainstReference(conversion, conversion.allSlots(), kSamples,
                           [&](std::int64_t slot) { return stored.bitsAt(slot); });
    return result;
}

}  // namespace layoutscope::gpu
