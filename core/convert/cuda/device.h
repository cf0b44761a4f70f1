#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/convert/backend.h"
#include "core/convert/cuda/launch.h"

namespace layoutscope::gpu {

/// What the CUDA runtime found. Versions are 1000·major + 10·minor.
struct DeviceReport {
    int runtimeVersion = 0;  ///< Zero in a build without the toolkit.
    int driverVersion = 0;   ///< Zero if there is no driver.
    std::string failure;     ///< The runtime's words, if it found no usable card.
    std::string name;
    int computeCapability = 0;  ///< 90 for 9.0.
    std::int64_t memoryBytes = 0;
    std::vector<int> machineCode;  ///< The compute capabilities that this program has it for. Empty if not known.
};

/// Whether the driver has to compile the kernels for this card, which takes seconds.
[[nodiscard]] bool compilesFirst(const DeviceReport& report);

/// Whether kernels can run, and on what or why not.
[[nodiscard]] BackendStatus statusOf(const DeviceReport& report);

/// Throws the Error for a failed call. `action` completes "the GPU could not ...".
[[noreturn]] void failOnDevice(std::string_view action, std::string_view reason);

/// Releasing it waits for the queue, and is safe on any thread.
using Allocation = std::shared_ptr<std::byte>;

/// The little of the CUDA runtime that the backends need, so that tests can put a stand-in behind them. Copies and
/// launches join one queue and run later, in order. A failure may surface in any later call. For one thread at a time.
class Device {
public:
    /// How many places in the queue can be marked at once.
    static constexpr int kMarks = 2;

    Device() = default;
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    virtual ~Device() = default;

    /// Makes this card the thread's current one until the result goes. The other calls need that, except report().
    [[nodiscard]] virtual std::shared_ptr<void> select() { return nullptr; }
    [[nodiscard]] virtual DeviceReport report() = 0;
    [[nodiscard]] virtual std::int64_t freeBytes() = 0;
    /// On the card, aligned to 256 bytes. Null if there is no room.
    [[nodiscard]] virtual Allocation tryAllocate(std::int64_t sizeBytes) = 0;
    /// On the host, for copies to use.
    [[nodiscard]] virtual Allocation allocatePinned(std::int64_t sizeBytes) = 0;

    virtual void copyToCard(std::byte* card, const std::byte* pinned, std::int64_t sizeBytes) = 0;
    virtual void copyToHost(std::byte* pinned, const std::byte* card, std::int64_t sizeBytes) = 0;
    virtual void copyOnCard(std::byte* to, const std::byte* from, std::int64_t sizeBytes) = 0;
    virtual void zero(std::byte* card, std::int64_t sizeBytes) = 0;
    virtual void launch(const TileLaunch& launch, const Buffers& buffers) = 0;
    virtual void launch(const GatherLaunch& launch, const Buffers& buffers) = 0;

    /// Marks the present end of the queue.
    virtual void setMark(int mark) = 0;
    /// Returns once everything before the mark has run; at once if it was never set.
    virtual void waitForMark(int mark) = 0;

    /// Throws if there is no room, saying how much was wanted, and `what` for.
    [[nodiscard]] Allocation allocate(std::int64_t sizeBytes, std::string_view what);
};

/// A card as CUDA numbers them. It is not touched until it is asked something. Null in a build without the toolkit.
[[nodiscard]] std::shared_ptr<Device> makeRuntimeDevice(int ordinal = 0);

}  // namespace layoutscope::gpu
