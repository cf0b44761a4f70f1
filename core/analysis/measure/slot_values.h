#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/analysis/search/transform.h"
#include "core/tensor/stored_array.h"
#include "core/values/value_decoder.h"

namespace layoutscope {

/// Random access to the values of a dense array's bytes under any reading. Cheap to copy.
class SlotValues {
public:
    /// @pre `dense` is as densified() returns it, and the offset lies inside it.
    SlotValues(const StoredArray& dense, const ByteReading& reading)
        : m_storage(dense.storage),
          m_reading(reading),
          m_offsetBytes(dense.offsetBytes + reading.byteOffset),
          m_data(dense.storage->computed() != nullptr ? nullptr : data()),
          m_bits(elementCount(dense.shape) * bitsOf(dense.dtype) - 8 * reading.byteOffset),
          m_count(m_bits / bitsOf(reading.dtype)),
          m_decoder(reading.dtype) {}

    [[nodiscard]] const ByteReading& reading() const { return m_reading; }
    [[nodiscard]] std::int64_t count() const { return m_count; }
    /// Works out all of a computed array.
    [[nodiscard]] const std::byte* data() const { return m_storage->bytes().data() + m_offsetBytes; }
    [[nodiscard]] std::int64_t byteCount() const { return (m_bits + 7) / 8; }

    /// @pre 0 <= slot < count().
    [[nodiscard]] double operator[](std::int64_t slot) const {
        return m_data != nullptr ? decoded(m_data, slot) : computedAt(slot);
    }

    /// The first slots as an array. @pre There are enough of them.
    [[nodiscard]] StoredArray array(const Shape& shape) const {
        return {.storage = m_storage,
                .offsetBytes = m_offsetBytes,
                .dtype = m_reading.dtype,
                .shape = shape,
                .bigEndian = m_reading.bigEndian};
    }

private:
    [[nodiscard]] double decoded(const std::byte* bytes, std::int64_t slot) const {
        if (!m_reading.bigEndian) return m_decoder(bytes, slot);
        const int width = unpackedBytesOf(m_reading.dtype);
        std::array<std::byte, 8> swapped{};
        for (int i = 0; i < width && i < 8; ++i) swapped[i] = bytes[slot * width + width - 1 - i];
        return m_decoder(swapped.data(), 0);
    }
    /// Quick for slots that are read in rising order.
    [[nodiscard]] double computedAt(std::int64_t slot) const;

    std::shared_ptr<const Storage> m_storage;
    ByteReading m_reading;
    std::int64_t m_offsetBytes;
    const std::byte* m_data;  ///< Null if the array is computed.
    std::int64_t m_bits;
    std::int64_t m_count;
    ValueDecoder m_decoder;
};

}  // namespace layoutscope
