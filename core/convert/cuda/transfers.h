#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "core/convert/card_costs.h"
#include "core/convert/cuda/device.h"
#include "core/convert/cuda/kept_memory.h"
#include "core/convert/cuda/resident_source.h"
#include "core/convert/cuda/staging.h"
#include "core/convert/cuda/tile_tables.h"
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
    /// The source and the pieces together take no more than this, nor than this share of what is free.
    std::int64_t cardBytes = std::int64_t{1} << 30;
    double freeShare = 0.125;
    /// All of it is given back after so long without a run. With zero, nothing is kept from one run to the next.
    std::chrono::milliseconds idleTime = std::chrono::seconds(30);
};

/// Gets sources onto the card and results back, for both GPU backends. The last source and the buffers stay there
/// until it is idle. A result goes in pieces, and so does a source that does not fit. Safe to share between threads,
/// which take turns.
class Transfers {
public:
    /// `device` is null in a build without the toolkit.
    explicit Transfers(std::shared_ptr<Device> device, TransferLimits limits = {});

    [[nodiscard]] BackendStatus status();
    /// Does not touch the card, nor wait for a run.
    [[nodiscard]] CardState stateFor(const StoredArray& array);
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
    [[nodiscard]] TileTableCache& tileCache() { return m_tileCache; }
    /// Where they lie on the card for whatever is queued before the next call.
    [[nodiscard]] const std::byte* sendTables(const std::vector<std::byte>& tables);

private:
    class Turn;

    /// All that is kept on the card.
    struct Kept {
        std::optional<std::int64_t> budgetBytes;
        std::optional<ResidentSource> resident;
        KeptBuffer target;
        KeptBuffer window;
        KeptTables tables;
    };

    /// What stateFor() reads.
    struct Published {
        CardState state;
        std::optional<std::int64_t> budgetBytes;  ///< The last one.
        std::weak_ptr<const Storage> storage;
        std::span<const std::byte> footprint;
    };

    void runInPieces(const Conversion& conversion, SlotRange range, std::int64_t maxBytes, std::span<std::byte> out,
                     NestRunner& runner);
    void makeResident(const StoredArray& array, std::int64_t budgetBytes);
    [[nodiscard]] std::int64_t pieceBytes(std::int64_t budgetBytes) const;
    [[nodiscard]] bool fits(const StoredArray& array, std::int64_t budgetBytes) const;
    void publish();
    void giveBackWhenIdle(const std::stop_token& stop);

    std::shared_ptr<Device> m_device;
    TransferLimits m_limits;
    std::once_flag m_statusAsked;
    BackendStatus m_status;

    std::mutex m_publishing;
    Published m_published;

    std::mutex m_mutex;  ///< Held for a whole run. It guards all below.
    std::optional<Staging> m_staging;
    KeptPlan m_plan;
    TileTableCache m_tileCache;
    Kept m_kept;
    std::optional<std::chrono::steady_clock::time_point> m_idleAt;  ///< Empty while nothing is kept.
    std::condition_variable_any m_used;
    std::jthread m_idler;
};

/// For a real card. The backends share it, and so the resident source.
[[nodiscard]] std::shared_ptr<Transfers> runtimeTransfers(int ordinal = 0);

}  // namespace layoutscope::gpu
