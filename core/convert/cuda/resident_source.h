#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/convert/cuda/nest_geometry.h"
#include "core/convert/cuda/staging.h"
#include "core/tensor/stored_array.h"

namespace layoutscope::gpu {

/// A source's place on the card. Pages are sent when a nest first needs them, so looking at a corner of a huge tensor
/// reads only that corner. Element (0, 0, ...) is aligned there, wherever it lies on the host.
class ResidentSource {
public:
    /// What to allocate for an array.
    [[nodiscard]] static std::int64_t sizeBytesFor(const StoredArray& array);

    ResidentSource(const StoredArray& array, Allocation memory, std::int64_t pageBytes);

    /// The storage is not kept alive, and one that has gone matches nothing.
    [[nodiscard]] bool holds(const StoredArray& array) const;
    /// Makes sure that these elements of the array are on the card. @pre holds(array).
    void require(const StoredArray& array, Interval elements, Staging& staging);
    /// Element (0, 0, ...).
    [[nodiscard]] const std::byte* data() const { return m_memory.get() + m_dataAt; }
    [[nodiscard]] std::int64_t sentBytes() const { return m_sentBytes; }
    [[nodiscard]] const std::weak_ptr<const Storage>& storage() const { return m_storage; }
    [[nodiscard]] std::span<const std::byte> footprint() const { return m_footprint; }

private:
    std::weak_ptr<const Storage> m_storage;
    std::span<const std::byte> m_footprint;
    std::int64_t m_leadBytes;  ///< Of the footprint, before element (0, 0, ...).
    std::int64_t m_dataAt;
    Allocation m_memory;
    std::int64_t m_pageBytes;
    std::vector<bool> m_pageIsSent;
    std::int64_t m_sentBytes = 0;
};

}  // namespace layoutscope::gpu
