#pragma once

#include <functional>
#include <mutex>

#include "core/tensor/stored_array.h"

namespace layoutscope {

/// Elements that are worked out as they are read, such as the values of a quantised weight. StoredArray::bitsAt() and
/// Converter ask only for those that they need. Whoever calls bytes() gets them all, in a SpillBuffer.
class ComputedStorage final : public Storage {
public:
    /// Writes `count` elements, from the one at position `first`. It is called on any thread.
    using Compute = std::function<void(std::int64_t first, std::int64_t count, std::byte* out)>;

    /// `source` is what they are worked out from, and answers for their checks. It may be null.
    ComputedStorage(std::int64_t count, int elementBytes, Compute compute, std::shared_ptr<const Storage> source);

    [[nodiscard]] std::span<const std::byte> bytes() const override;
    [[nodiscard]] const ComputedStorage* computed() const override { return this; }
    void checkIntact() const override;
    void verifyChecksum() const override;

    [[nodiscard]] std::int64_t sizeBytes() const { return m_count * m_elementBytes; }
    /// @pre The bytes lie inside. They may start and end within elements.
    void read(std::int64_t offsetBytes, std::span<std::byte> out) const;

private:
    std::int64_t m_count;
    int m_elementBytes;
    Compute m_compute;
    std::shared_ptr<const Storage> m_source;
    mutable std::mutex m_mutex;
    mutable std::unique_ptr<const Storage> m_all;
};

/// A row-major array on such a storage. A 4-bit element takes a whole byte.
[[nodiscard]] StoredArray computedArray(DType dtype, const Shape& shape, ComputedStorage::Compute compute,
                                        std::shared_ptr<const Storage> source = nullptr);

}  // namespace layoutscope
