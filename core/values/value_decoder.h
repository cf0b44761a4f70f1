#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/tensor/dtype.h"

namespace layoutscope {

/// valueOf() for loops over many elements of a dense little-endian buffer, as a Converter writes it.
class ValueDecoder {
public:
    explicit ValueDecoder(DType dtype);

    [[nodiscard]] double operator()(const std::byte* data, std::int64_t offsetElems) const {
        switch (m_format.bits) {
            case 4:
                return m_table[load<std::uint8_t>(data, offsetElems >> 1) >> (offsetElems & 1) * 4 & 15];
            case 8:
                return m_table[load<std::uint8_t>(data, offsetElems)];
            case 16:
                return m_table[load<std::uint16_t>(data, offsetElems)];
            case 32:
                return loadWide<float, std::int32_t, std::uint32_t>(data, offsetElems);
            default:
                return loadWide<double, std::int64_t, std::uint64_t>(data, offsetElems);
        }
    }

private:
    static_assert(std::endian::native == std::endian::little);

    template <typename T>
    static T load(const std::byte* data, std::int64_t offsetElems) {
        T value;
        std::memcpy(&value, data + offsetElems * static_cast<std::int64_t>(sizeof value), sizeof value);
        return value;
    }

    template <typename Float, typename Signed, typename Unsigned>
    [[nodiscard]] double loadWide(const std::byte* data, std::int64_t offsetElems) const {
        if (m_format.kind == NumberKind::Float) return load<Float>(data, offsetElems);
        if (m_format.kind == NumberKind::Signed) return static_cast<double>(load<Signed>(data, offsetElems));
        return static_cast<double>(load<Unsigned>(data, offsetElems));
    }

    NumberFormat m_format;
    const double* m_table = nullptr;  ///< Every value of a type of up to 16 bits.
};

}  // namespace layoutscope
