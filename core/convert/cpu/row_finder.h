#pragma once

#include <cstdint>
#include <vector>

#include "core/convert/cpu/move_kernels.h"
#include "core/convert/cpu/tile.h"

namespace layoutscope::cpu {

/// The rows of one tile. Neighbouring tiles usually differ only in `baseElems`, so the rest is kept between them.
struct TileRows {
    std::int64_t baseElems = 0;
    std::vector<Row> rows;
    bool padded = false;
    std::vector<std::int64_t> lineBytes;  ///< A byte in each cache line that the rows touch, counted from baseElems.
    std::vector<std::int64_t> madeFor;    ///< The state of each bound and table.
    std::vector<std::int64_t> wanted;     ///< Scratch for the next state.
};

/// Works out where a tile's rows lie and which parts of them are padding. All that is irregular in a nest ends here.
class RowFinder {
public:
    /// @pre `nest` and `tile` outlive this object.
    RowFinder(const Nest& nest, const Tile& tile, int sourcePitchBits);

    /// `corner` is the tile's first point.
    void find(const Index& corner, TileRows& found) const;

private:
    /// A bound's position is base + atRow[row] + step·(column / columnsPerStep).
    struct TileBound {
        std::vector<std::int64_t> atRow;
        std::int64_t step = 0;
        std::int64_t columnsPerStep = 1;
        std::int64_t least = 0;  ///< Over the tile, without the base.
        std::int64_t most = 0;
    };

    [[nodiscard]] std::vector<std::int64_t> atRowStarts(const std::vector<std::int64_t>& steps) const;
    void clip(const TileBound& bound, std::int64_t base, std::int64_t limit, std::vector<Row>& rows) const;
    void listLines(TileRows& found) const;

    const Nest& m_nest;
    const Tile& m_tile;
    int m_sourcePitchBits;
    LinearForm m_source;
    std::vector<std::int64_t> m_rowOffsets;
    std::vector<TileBound> m_bounds;
    std::vector<std::vector<std::int64_t>> m_tableEntries;  ///< For each table and row.
};

}  // namespace layoutscope::cpu
