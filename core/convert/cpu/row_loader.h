#pragma once

#include <cstdint>
#include <span>

#include "core/convert/cpu/row_finder.h"
#include "core/convert/cpu/run_cast.h"
#include "core/tensor/element.h"

namespace layoutscope::cpu {

/// How a conversion's elements get from the source into a tile buffer: decoded, cast, and with padding filled in.
/// A 4-bit element takes a byte there.
class RowLoader {
public:
    /// With `partnerElems`, as in NibblePairs, that byte holds the partner too, and the cast is a copy.
    RowLoader(const StoredArray& source, const ScalarCast& cast, std::uint64_t fillBits, std::int64_t partnerElems = 0);

    [[nodiscard]] int sourcePitchBits() const { return m_coding.pitchBits; }
    [[nodiscard]] std::int64_t sourceWidthBytes() const { return m_sourceWidthBytes; }
    [[nodiscard]] std::int64_t partnerElems() const { return m_partnerElems; }
    /// Of an element in a tile buffer.
    [[nodiscard]] std::int64_t widthBytes() const { return m_widthBytes; }

    /// Whether a loaded element is the same bytes as in the source.
    [[nodiscard]] bool onlyCopies() const { return isNative() && m_cast.copies(); }
    /// Whether `sizeBytes` may be read from an element on. @pre Elements are whole bytes.
    [[nodiscard]] bool holds(std::int64_t offsetElems, std::int64_t sizeBytes) const {
        return offsetElems * m_sourceWidthBytes + sizeBytes <= m_sourceEnd - m_source;
    }
    [[nodiscard]] const std::byte* at(std::int64_t offsetElems) const {
        return m_source + (offsetElems * m_coding.pitchBits >> 3);
    }

    struct Request {
        std::int64_t baseElems;
        const TileRows& rows;
        std::span<const Stretch> stretches;  ///< Some of those of `rows`; not empty.
    };

    /// May write kSlackBytes past the last stretch. `scratch` holds scratchBytes() for the whole of `buffer`.
    void load(const Request& request, std::byte* scratch, std::byte* buffer, Prefetcher& ahead) const;
    [[nodiscard]] std::int64_t scratchBytes(std::int64_t bufferBytes) const;

private:
    [[nodiscard]] bool isNative() const { return !m_coding.bigEndian && m_coding.pitchBits > 4; }
    /// Undecoded, with a byte for each 4-bit element. `out` is the place of the first stretch.
    void gatherRaw(const Request& request, std::byte* out, Prefetcher& ahead) const;

    const MoveKernels& m_kernels;
    RunCast m_cast;
    ElementCoding m_coding;
    const std::byte* m_source;
    const std::byte* m_sourceEnd;
    std::int64_t m_sourceWidthBytes;
    std::int64_t m_widthBytes;
    std::uint64_t m_fillWord;
    std::int64_t m_partnerElems;
};

}  // namespace layoutscope::cpu
