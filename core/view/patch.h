#pragma once

// Reading a buffer's cells many at a time, for passes that work in vectors.

#include <optional>
#include <span>
#include <vector>

#include "core/analysis/element_runs.h"
#include "core/view/grid.h"
#include "core/view/shown_buffer.h"

namespace layoutscope {

/// A rectangle of at most kMostRunElems cells. What is read from it is row-major.
struct Patch {
    std::span<const CellRun> runs;             ///< Of its first row.
    std::span<const std::int64_t> rowOffsets;  ///< From the slots of the first row to those of each. Rising, from 0.
    std::int64_t width = 0;

    [[nodiscard]] std::int64_t cellCount() const { return width * std::ssize(rowOffsets); }
};

/// Copies a patch's elements, with a whole byte for a 4-bit one. Throws if converting fails.
void gatherPatch(SlotBuffer::Cursor& cursor, const Patch& patch, std::byte* out);

/// Reads patches of a ShownBuffer on one thread. A copy is for another thread. The buffer must outlive them.
class PatchReader {
public:
    explicit PatchReader(const ShownBuffer& buffer);

    [[nodiscard]] bool givesFloats() const { return m_decoder.givesFloats(); }
    [[nodiscard]] bool hasPadding() const { return m_elementMask.has_value(); }
    [[nodiscard]] std::vector<SlotBuffer::Cursor*> cursors();

    /// @pre T is double, or float if givesFloats().
    template <typename T>
    [[nodiscard]] std::span<const T> values(const Patch& patch, RunRoom<T>& room);
    /// Gives each cell CellSummary's flags for padding, or none. @pre hasPadding().
    template <typename T>
    void markPadding(const Patch& patch, std::span<const T> values, std::uint8_t* flags);

private:
    const ShownBuffer* m_buffer;
    SlotBuffer::Cursor m_values;
    std::optional<SlotBuffer::Cursor> m_elementMask;
    RunDecoder m_decoder;
};

}  // namespace layoutscope
