#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/convert/cpu/move_kernels.h"
#include "core/convert/cpu/tile.h"

namespace layoutscope::cpu {

/// The rows of a tile, counted from its base in the source. Most tiles of a nest differ only in that base.
struct TileRows {
    std::vector<Stretch> stretches;  ///< By rising place in the buffer.
    bool padded = false;
    std::int64_t longestElems = 0;        ///< Of the stretches.
    std::int64_t reachElems = 0;          ///< No data lies further on.
    std::vector<std::int64_t> lineBytes;  ///< A byte in each cache line that the rows touch.
};

/// How rows are to lie in their buffer.
struct RowFormat {
    int sourcePitchBits = 8;
    std::int64_t pitchElems = 0;
    std::int64_t pieceElems = 0;             ///< A stretch that is much longer is split into pieces of this size.
    std::optional<std::int64_t> phaseBytes;  ///< See TileRoute::sourcePhase.
    std::int64_t partnerElems = 0;           ///< See NibblePairs.
    std::int64_t parts = 1;                  ///< The cache lines are listed from this many parts of the rows by turns.
};

/// Works out where a tile's rows lie and which parts of them are padding. All that is irregular in a nest ends here.
/// Each thread needs its own.
class RowFinder {
public:
    /// The rows of this many of the latest tiles stay valid.
    static constexpr std::size_t kKept = 4;

    /// @pre `nest` and `tile` outlive this object.
    RowFinder(const Nest& nest, const Tile& tile, const RowFormat& format);

    /// `corner` is the tile's first point.
    [[nodiscard]] std::int64_t baseElems(const Index& corner) const { return m_source.at(corner); }
    [[nodiscard]] const TileRows& find(const Index& corner);

private:
    /// Elements [first, end) are data, and the rest padding.
    struct Row {
        std::int64_t offsetElems = 0;  ///< Of element 0, which need not exist.
        std::int32_t first = 0;
        std::int32_t end = 0;
    };

    struct Kept {
        TileRows rows;
        std::vector<std::int64_t> madeFor;  ///< The state of each bound and table.
        std::int64_t lastUse = 0;
    };

    /// A bound's position is base + atRow[row] + step·(column / columnsPerStep).
    struct TileBound {
        std::vector<std::int64_t> atRow;
        std::int64_t step = 0;
        std::int64_t columnsPerStep = 1;
        std::int64_t least = 0;  ///< Over the tile, without the base.
        std::int64_t most = 0;
    };

    [[nodiscard]] std::vector<std::int64_t> atRowStarts(const std::vector<std::int64_t>& steps) const;
    void listRows();
    void clip(const TileBound& bound, std::int64_t base, std::int64_t limit);
    void listStretches(TileRows& found) const;
    void listLines(TileRows& found) const;

    const Nest& m_nest;
    const Tile& m_tile;
    RowFormat m_format;
    LinearForm m_source;
    std::vector<std::int64_t> m_rowOffsets;
    std::vector<TileBound> m_bounds;
    std::vector<std::vector<std::int64_t>> m_tableEntries;  ///< For each table and row.

    std::vector<std::int64_t> m_state;  ///< Of each bound and table, in the latest tile.
    std::vector<Row> m_rows;            ///< Scratch.
    std::array<Kept, kKept> m_kept;
    std::int64_t m_uses = 0;
};

}  // namespace layoutscope::cpu
