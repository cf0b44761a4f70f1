#pragma once

// Bounds-checked access to a file's bytes. Readers hold bytes as string_views into a Storage.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string_view>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/tensor/stored_array.h"

namespace layoutscope {

using SharedStorage = std::shared_ptr<const Storage>;

[[nodiscard]] inline std::string_view viewOf(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// `part` as a Storage of its own that keeps `owner` alive. @pre `part` lies in owner->bytes().
[[nodiscard]] SharedStorage sliceOf(SharedStorage owner, std::string_view part);

/// The same elements, row-major and little-endian with 4-bit types packed. Copies only if they are not so already.
[[nodiscard]] StoredArray densified(const StoredArray& array);

/// The file ends before its own headers say that it does.
class CutOff : public Error {
public:
    /// `what` needs the file to be `neededBytes` long.
    CutOff(std::string_view what, std::uint64_t neededBytes, std::uint64_t fileBytes);
    explicit CutOff(std::string_view detail);
};

/// Throws if `rank` is past kMaxDeviceRank.
void checkRank(std::uint64_t rank);

/// Reads a file from front to back. Throws CutOff at its end.
class ByteReader {
public:
    explicit ByteReader(std::string_view bytes) : m_bytes(bytes) {}

    void setBigEndian(bool bigEndian) { m_bigEndian = bigEndian; }
    [[nodiscard]] std::size_t position() const { return m_position; }
    [[nodiscard]] std::string_view rest() const { return m_bytes.substr(m_position); }

    std::string_view take(std::uint64_t count, std::string_view what = "the header");

    template <typename T>
    T read() {
        std::array<char, sizeof(T)> bytes{};
        take(sizeof(T)).copy(bytes.data(), sizeof(T));
        if (m_bigEndian != (std::endian::native == std::endian::big)) std::reverse(bytes.begin(), bytes.end());
        return std::bit_cast<T>(bytes);
    }

    /// A length of type T, then that many bytes.
    template <typename T>
    std::string_view readString() {
        return take(read<T>());
    }

    /// `rank` extents of type T. Throws on a shape that is past the limits or negative.
    template <typename T>
    Shape readShape(std::uint64_t rank) {
        checkRank(rank);
        Shape shape(rank);
        for (std::int64_t& extent : shape) extent = static_cast<std::int64_t>(read<T>());
        static_cast<void>(elementCount(shape));
        return shape;
    }

private:
    std::string_view m_bytes;
    std::size_t m_position = 0;
    bool m_bigEndian = false;
};

}  // namespace layoutscope
