#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>

#include "core/convert/cuda/device.h"
#include "tests/core/gpu/host_kernels.h"

namespace layoutscope::gpu {

/// Zeros that take no memory until they are written.
[[nodiscard]] Allocation sparseMemory(std::int64_t sizeBytes);

/// A card made of host memory. Allocations have their exact size and start as rubbish, and queued work runs as late as
/// it may, so a missing wait gives wrong bytes. A misuse throws std::logic_error.
class HostDevice final : public Device {
public:
    struct Counts {
        std::int64_t bytesToCard = 0;
        std::int64_t bytesToHost = 0;
        std::int64_t peakBytes = 0;
        int questions = 0;  ///< For its report, its free memory or an allocation.
        int turns = 0;      ///< A thread selects the card once each time that it takes the card's lock.
        int runsLaunches = 0;
        int transposeLaunches = 0;
        int gatherLaunches = 0;
    };

    DeviceReport found{.runtimeVersion = 13000,
                       .driverVersion = 13000,
                       .name = "Stand-in",
                       .computeCapability = 90,
                       .memoryBytes = std::int64_t{1} << 30};
    bool allocationsFail = false;  ///< Although there seems to be room, as when another program is quicker.
    bool launchesFail = false;     ///< At once, and without harm to later calls.
    bool kernelsFault = false;     ///< It shows at the next wait, and from then on in every call that asks the card.
    bool launchesDoNothing = false;
    Counts counts;
    Traffic* traffic = nullptr;  ///< If set, the kernels' accesses are counted.

    std::shared_ptr<void> select() override {
        ++counts.turns;
        return nullptr;
    }
    DeviceReport report() override {
        ++counts.questions;
        return found;
    }
    std::int64_t freeBytes() override;
    Allocation tryAllocate(std::int64_t sizeBytes) override;
    Allocation allocatePinned(std::int64_t sizeBytes) override;
    void copyToCard(std::byte* card, const std::byte* pinned, std::int64_t sizeBytes) override;
    void copyToHost(std::byte* pinned, const std::byte* card, std::int64_t sizeBytes) override;
    void copyOnCard(std::byte* to, const std::byte* from, std::int64_t sizeBytes) override;
    void zero(std::byte* card, std::int64_t sizeBytes) override;
    void launch(const TileLaunch& launch, const Buffers& buffers) override;
    void launch(const GatherLaunch& launch, const Buffers& buffers) override;
    void setMark(int mark) override { m_marks.at(mark) = m_doneCount + std::ssize(m_queue); }
    void waitForMark(int mark) override;

    void enqueue(std::function<void()> work) { m_queue.push_back(std::move(work)); }
    /// The allocation on the card that holds these bytes.
    [[nodiscard]] std::span<const std::byte> onCard(const std::byte* first, std::int64_t sizeBytes = 1) const;

private:
    using Allocations = std::map<const std::byte*, std::int64_t, std::greater<>>;

    Allocation allocateIn(Allocations& allocations, std::int64_t sizeBytes);
    void checkNoFault(std::string_view action) const;
    void runUntil(std::int64_t doneCount);
    template <typename Launch>
    void enqueueKernel(const Launch& launch, const Buffers& buffers);

    Allocations m_card;
    Allocations m_pinned;
    std::int64_t m_usedBytes = 0;
    std::deque<std::function<void()>> m_queue;
    std::int64_t m_doneCount = 0;
    std::array<std::int64_t, kMarks> m_marks{};
    bool m_faulted = false;
};

}  // namespace layoutscope::gpu
