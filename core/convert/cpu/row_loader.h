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
    RowLoader(const StoredArray& source, const ScalarCast& cast, std::uint64_t fillBits);

    [[nodiscard]] int sourcePitchBits() const { return m_coding.pitchBits; }
    [[nodiscard]] std::int64_t sourceWidthBytes() const { return m_sourceWidthBytes; }
    /// Of an element in a tile buffer.
    [[nodiscard]] std::int64_t widthBytes() const { return m_widthBytes; }

    /// Whether a loaded element is the same bytes as in the source.
    [[nodiscard]] bool onlyCopies() const { return isNative() && m_cast.copies(); }
    /// The source from an element on, or null if fewer than `reachBytes` may be read there. @pre onlyCopies().
    [[nodiscard]] const std::byte* inPlace(std::int64_t baseElems, std::int64_t reachBytes) const;

    struct Request {
        std::int64_t baseElems;
        std::span<const Row> rows;
        std::int64_t rowElems;
        std::int64_t pitchBytes;
        bool padded;
    };

    /// May write kSlackBytes past the last row. `scratch` holds scratchBytes() for the elements requested.
    void load(const Request& request, std::byte* scratch, std::byte* out) const;
    [[nodiscard]] std::int64_t scratchBytes(std::int64_t elementCount) const;

    void prefetch(std::int64_t baseElems, std::span<const std::int64_t> lineBytes) const;

private:
    [[nodiscard]] bool isNative() const { return !m_coding.bigEndian && m_coding.pitchBits > 4; }
    void loadEachRow(const Request& request, std::byte* out) const;
    void gatherRaw(const Request& request, std::byte* out) const;
    void spreadWithFill(const Request& request, const std::byte* packed, std::byte* out) const;

    const MoveKernels& m_kernels;
    RunCast m_cast;
    ElementCoding m_coding;
    const std::byte* m_source;
    const std::byte* m_sourceEnd;
    std::int64_t m_sourceWidthBytes;
    std::int64_t m_widthBytes;
    std::uint64_t m_fillWord;
};

}  // namespace layoutscope::cpu
