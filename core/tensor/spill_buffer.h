#pragma once

// Room for what grows with a tensor and cannot be worked out piece by piece, such as an inflated one. All of it
// together takes a bounded amount of memory. The rest lies in nameless temporary files, which the kernel pages in and
// out like any mapped input.

#include <memory>
#include <optional>

#include "core/tensor/guarded_mapping.h"
#include "core/tensor/spill_vector.h"

namespace layoutscope {

/// Smaller buffers are ordinary memory, and are not counted.
inline constexpr std::int64_t kLeastSpilledBytes = std::int64_t{4} << 20;
/// Of all the others in the process. One that would pass this goes into a file.
inline constexpr std::int64_t kMostUnspilledBytes = std::int64_t{64} << 20;

/// Aligned to a cache line. Its file lies in TMPDIR, or without that in /var/tmp or /tmp. If neither of those two can
/// be written, it is memory.
class SpillBuffer final : public Storage {
public:
    enum class Writer {
        ThisProcess,  ///< The bytes are not initialised.
        ForkedChild,  ///< They start as zeros, and a child's writes reach its parent.
    };

    /// Claims all its room at once, or throws an Error that says where room is lacking.
    explicit SpillBuffer(std::int64_t sizeBytes, Writer writer = Writer::ThisProcess);
    ~SpillBuffer() override;

    [[nodiscard]] std::span<const std::byte> bytes() const override { return m_bytes; }
    [[nodiscard]] std::span<std::byte> writable() { return m_bytes; }
    /// Of the file that holds all the bytes, or -1. It stays this object's.
    [[nodiscard]] int descriptor() const { return m_file && !m_file->hasFaulted() ? m_descriptor : -1; }

private:
    /// @pre The bytes are already counted against the allowance.
    void mapMemory(std::int64_t sizeBytes, Writer writer);
    /// False if there is no folder for it.
    [[nodiscard]] bool mapFile(std::int64_t sizeBytes);

    std::span<std::byte> m_bytes;
    std::optional<Buffer> m_small;
    std::optional<GuardedMapping> m_file;
    int m_descriptor = -1;
};

}  // namespace layoutscope
