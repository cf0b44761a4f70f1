#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>

#include "core/convert/cuda/device.h"
#include "core/convert/cuda/resident_source.h"
#include "core/convert/cuda/staging.h"
#include "core/convert/plan.h"

namespace layoutscope::gpu {

/// Does the work of nests on the card. It may put some off until flush().
class NestRunner {
public:
    NestRunner() = default;
    NestRunner(const NestRunner&) = delete;
    NestRunner& operator=(const NestRunner&) = delete;
    virtual ~NestRunner() = default;

    /// Whether the target must start as zeros.
    [[nodiscard]] virtual bool needsZeroedTarget() const = 0;
    /// The addresses stay the same until the next flush().
    virtual void add(const Nest& nest, const std::byte* source, std::byte* target) = 0;
    /// Queues whatever was put off.
    virtual void flush() = 0;
};

/// Sizes that tests shrink, so that small tensors take every path.
struct TransferLimits {
    std::int64_t stagingBytes = std::int64_t{8} << 20;  ///< Of each pinned buffer, and of a resident source's pages.
    std::int64_t pieceBytes = std::int64_t{256} << 20;  ///< Of the result, or of a packed source, on the card at once.
    std::int64_t smallestPieceBytes = std::int64_t{1} << 20;
    std::int64_t residentBytes = INT64_MAX;  ///< A larger source goes in pieces even if the card has room.
};

/// Gets sources onto the card and results back, for both GPU backends. The last source stays there. A result goes in
/// pieces, and so does a source that does not fit. Safe to share between threads, which take turns.
class Transfers {
public:
    /// `device` is null in a build without the toolkit.
    explicit Transfers(std::shared_ptr<Device> device, TransferLimits limits = {});

    [[nodiscard]] BackendStatus status();
    /// Has the contract of Backend::run().
    void run(const Conversion& conversion, SlotRange range, std::span<std::byte> out, NestRunner& runner);

    /// The whole result, left on the card, of a source whose storage is the bytes `card`. Nothing crosses the bus but
    /// tables. The work is done when this returns.
    [[nodiscard]] Allocation runOnCard(const Conversion& conversion, std::span<const std::byte> card,
                                       NestRunner& runner, const std::stop_token& stop);
    void download(std::span<std::byte> out, const std::byte* card);

    /// For a runner, during a run.
    [[nodiscard]] Device& device() { return *m_device; }
    [[nodiscard]] Staging& staging() { return *m_staging; }

private:
    void runInPieces(const Conversion& conversion, SlotRange range, std::span<std::byte> out, NestRunner& runner);
    void makeResident(const StoredArray& array);
    [[nodiscard]] std::int64_t pieceBytes();

    std::mutex m_mutex;
    std::shared_ptr<Device> m_device;
    TransferLimits m_limits;
    std::once_flag m_statusAsked;
    BackendStatus m_status;
    std::optional<Staging> m_staging;
    std::optional<ResidentSource> m_resident;
};

/// For a real card. The backends share it, and so the resident source.
[[nodiscard]] std::shared_ptr<Transfers> runtimeTransfers(int ordinal = 0);

}  // namespace layoutscope::gpu
