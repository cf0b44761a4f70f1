#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/convert/plan.h"

namespace layoutscope::gpu {

/// The part of a source that one nest reads, as rows without the gaps between them. It lets a source that is larger
/// than the card cross the bus about once, even in a transpose, where every piece of the result touches all of it.
class PackedSource {
public:
    /// `array` must outlive this.
    PackedSource(const StoredArray& array, const Nest& nest);

    /// The same points, reading the packed bytes.
    [[nodiscard]] const Nest& nest() const { return m_nest; }
    /// A multiple of kVectorBytes.
    [[nodiscard]] std::int64_t sizeBytes() const { return m_rowBytes * m_rowCount; }
    /// Writes the packed bytes that start at `offsetBytes`. Those that lie outside the source are zero.
    void read(std::span<std::byte> out, std::int64_t offsetBytes) const;

private:
    struct RowLoop {
        std::int64_t extent;
        std::int64_t strideBytes;
    };

    void readRow(std::span<std::byte> out, std::int64_t row, std::int64_t offsetBytes) const;

    std::span<const std::byte> m_footprint;
    Nest m_nest;
    std::vector<RowLoop> m_rowLoops;  ///< Fastest first.
    std::int64_t m_firstRowAt = 0;    ///< In the footprint.
    std::int64_t m_rowBytes = 0;
    std::int64_t m_rowCount = 1;
};

}  // namespace layoutscope::gpu
