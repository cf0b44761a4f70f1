#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "core/convert/cuda/device.h"

namespace layoutscope::gpu {

/// Moves bytes between ordinary memory and the card through two pinned buffers: the host fills or drains one while the
/// card transfers the other.
class Staging {
public:
    /// Writes the bytes of an upload that start at `offsetBytes`.
    using Producer = std::function<void(std::span<std::byte> piece, std::int64_t offsetBytes)>;

    Staging(Device& device, std::int64_t bufferBytes) : m_device(device), m_bufferBytes(bufferBytes) {}

    /// The bytes have been read when this returns, and reach the card before anything that is queued later runs.
    void upload(std::byte* card, std::span<const std::byte> bytes);
    void upload(std::byte* card, std::int64_t sizeBytes, const Producer& produce);
    /// Waits for everything that was queued before.
    void download(std::span<std::byte> out, const std::byte* card);

    /// Of all uploads so far, as the host saw them.
    [[nodiscard]] std::int64_t uploadedBytes() const { return m_uploadedBytes; }
    [[nodiscard]] double uploadSeconds() const { return m_uploadSeconds; }

private:
    /// The other buffer, once the card has finished with it.
    int nextBuffer();

    Device& m_device;
    std::int64_t m_bufferBytes;
    std::array<Allocation, Device::kMarks> m_buffers;
    int m_current = 0;
    std::int64_t m_uploadedBytes = 0;
    double m_uploadSeconds = 0;
};

}  // namespace layoutscope::gpu
