// poolCells() goes through a buffer in the order of its memory, a stretch at a time, so each slot is converted once,
// however the cells are arranged. All cores then share the stretch's bins, and read them in patches.

#include <algorithm>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/base/right_of_way.h"
#include "core/view/patch.h"
#include "core/view/pool_kernels.h"
#include "core/view/raster.h"
#include "core/view/sweep.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kStripCells = ColumnSummaries<float>::kMostColumns;

/// Reads the numbers and flags of patches on one thread. A copy is for another thread, and shares what this one holds.
class CellReader {
public:
    CellReader(const RasterSource& source, bool findsCopies)
        : m_source(&source), m_own(source.buffer), m_findsCopies(findsCopies) {
        if (const ShownBuffer* twin = source.shading.twin()) m_twin.emplace(*twin);
        if (source.selection) m_selection = source.selection->cursors();
    }

    [[nodiscard]] bool givesFloats() const { return m_own.givesFloats() && !m_twin; }

    [[nodiscard]] std::vector<SlotBuffer::Cursor*> cursors() {
        std::vector<SlotBuffer::Cursor*> all = m_own.cursors();
        if (m_twin) all.push_back(m_twin->cursors().front());
        for (SlotBuffer::Cursor& condition : m_selection) all.push_back(&condition);
        return all;
    }

    template <typename T>
    void addPatch(const Patch& patch, ColumnSummaries<T>& columns, std::int64_t firstColumn) {
        RunRoom<T> room;
        RunRoom<std::uint8_t> flags;
        std::span<const T> numbers = m_own.values(patch, room);
        const bool isFlagged = m_own.hasPadding() || m_source->selection || m_findsCopies;
        if (m_own.hasPadding()) {
            m_own.markPadding(patch, numbers, flags.data());
        } else if (isFlagged) {
            std::fill_n(flags.begin(), numbers.size(), 0);
        }
        if (m_source->selection) flagSelected(patch, flags.data());
        if (m_findsCopies) flagCopies(patch, flags.data());
        RunRoom<double> twins;
        RunRoom<double> errors;
        if constexpr (std::is_same_v<T, double>) {
            if (m_twin) numbers = m_source->shading.numbersFrom(numbers, m_twin->values(patch, twins), errors.data());
        }
        columns.add(numbers, isFlagged ? flags.data() : nullptr, firstColumn, patch.width);
    }

private:
    void flagSelected(const Patch& patch, std::uint8_t* flags) {
        RunRoom<std::uint8_t> inAll;
        RunRoom<std::uint8_t> inOne;
        inAll.fill(1);
        for (SlotBuffer::Cursor& condition : m_selection) {
            gatherPatch(condition, patch, reinterpret_cast<std::byte*>(inOne.data()));
            for (std::int64_t i = 0, count = patch.cellCount(); i < count; ++i) inAll[i] &= inOne[i];
        }
        for (std::int64_t i = 0, count = patch.cellCount(); i < count; ++i)
            flags[i] |= inAll[i] * CellSummary::kSelected;
    }

    void flagCopies(const Patch& patch, std::uint8_t* flags) const {
        for (const std::int64_t offset : patch.rowOffsets) {
            for (const CellRun& run : patch.runs) {
                for (std::int64_t i = 0; i < run.length; ++i, ++flags) {
                    if (m_source->buffer.isCopy(run.slot + offset + i * run.strideElems)) *flags |= CellSummary::kCopy;
                }
            }
        }
    }

    const RasterSource* m_source;
    PatchReader m_own;
    std::optional<PatchReader> m_twin;
    std::vector<SlotBuffer::Cursor> m_selection;
    bool m_findsCopies;
};

/// The part of a run that lies among `slots`, and how many cells come before it.
std::pair<CellRun, std::int64_t> clipped(CellRun run, SlotRange slots) {
    const std::int64_t last = run.slot + (run.length - 1) * run.strideElems;
    if (run.slot >= slots.begin && last < slots.end) return {run, 0};
    if (run.slot < 0 || run.slot >= slots.end || last < slots.begin) return {{.length = 0}, 0};
    const std::int64_t skipped = std::max<std::int64_t>(ceilDiv(slots.begin - run.slot, run.strideElems), 0);
    run.length = std::min(run.length, ceilDiv(slots.end - run.slot, run.strideElems)) - skipped;
    run.slot += skipped * run.strideElems;
    return {run, skipped};
}

/// Pools areas of one stretch, on one thread.
template <typename T>
class AreaPooler {
public:
    AreaPooler(CellReader reader, const Grid& grid, const Stretch& stretch, const std::stop_token& stop)
        : m_reader(std::move(reader)), m_grid(grid), m_stretch(stretch), m_stop(stop) {}

    /// Adds an area that lies in one bin of rows to `line`, which has an entry for each bin of columns.
    void add(const CellArea& area, const Bins& columns, CellSummary* line) {
        std::int64_t bin = *columns.binOf(area.first.column);
        for (std::int64_t begin = area.first.column; begin <= area.last.column; begin += kStripCells) {
            const std::int64_t end = std::min(begin + kStripCells, area.last.column + 1);
            if (!readStrip({{area.first.row, begin}, {area.last.row, end - 1}})) continue;
            for (std::int64_t column = begin; column < end; column = columns.endOf(bin)) {
                while (columns.endOf(bin) <= column) ++bin;
                m_columns.addTo(line[bin], column - begin, std::min(columns.endOf(bin), end) - begin);
            }
        }
    }

private:
    /// Returns whether the stretch has any cell there.
    bool readStrip(const CellArea& strip) {
        const std::int64_t height = m_grid.rows().count;
        m_hasCells = false;
        for (std::int64_t top = strip.first.row / height * height; top <= strip.last.row; top += height) {
            const std::int64_t firstRow = std::max(strip.first.row, top + m_stretch.firstTileRow);
            const std::int64_t lastRow = std::min(strip.last.row, top + m_stretch.lastTileRow);
            if (firstRow > lastRow) continue;
            Cell corner{firstRow, strip.first.column};
            std::int64_t width = 0;
            for (std::int64_t column = corner.column; column <= strip.last.column;) {
                CellRun whole = m_grid.runAt({firstRow, column});
                whole.length = std::min(whole.length, strip.last.column + 1 - column);
                const auto [run, skipped] = clipped(whole, m_stretch.slots);
                if (run.length > 0 && column + skipped != corner.column + width) {
                    readRuns(corner, lastRow, std::exchange(width, 0), corner.column - strip.first.column);
                    corner.column = column + skipped;
                }
                if (run.length > 0) m_runs.push_back(run);
                width += run.length;
                column += whole.length;
            }
            readRuns(corner, lastRow, width, corner.column - strip.first.column);
        }
        return m_hasCells;
    }

    /// Reads the runs that have been collected, which start at `corner`, and the rows below them.
    void readRuns(Cell corner, std::int64_t lastRow, std::int64_t width, std::int64_t firstColumn) {
        if (m_runs.empty()) return;
        if (!std::exchange(m_hasCells, true)) m_columns.clear();
        for (std::int64_t row = corner.row; row <= lastRow;) {
            if (m_stop.stop_requested()) throw Cancelled();
            giveWay();
            const std::int64_t top = m_grid.offsetOfRow(row);
            const std::int64_t shift = m_grid.runAt({row, corner.column}).slot - m_runs.front().slot;
            for (CellRun& run : m_runs) run.slot += shift;
            m_rowOffsets.clear();
            for (const std::int64_t end = std::min(row + kMostRunElems / width, lastRow + 1); row < end; ++row)
                m_rowOffsets.push_back(m_grid.offsetOfRow(row) - top);
            m_reader.addPatch({m_runs, m_rowOffsets, width}, m_columns, firstColumn);
        }
        m_runs.clear();
    }

    ColumnSummaries<T> m_columns;
    CellReader m_reader;
    const Grid& m_grid;
    const Stretch& m_stretch;
    const std::stop_token& m_stop;
    std::vector<CellRun> m_runs;
    std::vector<std::int64_t> m_rowOffsets;
    bool m_hasCells = false;
};

template <typename T>
void poolStretch(const CellReader& reader, const Grid& grid, const Stretch& stretch, Raster& raster,
                 const std::stop_token& stop) {
    constexpr std::int64_t kShareWidthCells = 16 * kStripCells;
    constexpr std::int64_t kLeastTaskCells = std::int64_t{1} << 15;
    const Bins& rows = raster.rows;
    const Bins& columns = raster.columns;
    const auto [first, last] = stretch.bounds;
    const std::int64_t firstRowBin = *rows.binOf(first.row);
    const std::int64_t firstBin = *columns.binOf(first.column);
    const std::int64_t binCount = *columns.binOf(last.column) + 1 - firstBin;
    // No two threads share a bin.
    const std::int64_t across = std::min(ceilDiv(last.column + 1 - first.column, kShareWidthCells), binCount);
    const std::int64_t shares = (*rows.binOf(last.row) + 1 - firstRowBin) * across;
    parallelFor(shares, ceilDiv(shares * kLeastTaskCells, stretch.mostCells),
                [&](std::int64_t begin, std::int64_t end) {
                    AreaPooler<T> pooler(reader, grid, stretch, stop);
                    for (std::int64_t share = begin; share < end; ++share) {
                        const std::int64_t rowBin = firstRowBin + share / across;
                        const auto edge = [&](std::int64_t part) {
                            return columns.beginOf(firstBin + binCount * part / across);
                        };
                        const CellArea area{{std::max(rows.beginOf(rowBin), stretch.bounds.first.row),
                                             std::max(edge(share % across), stretch.bounds.first.column)},
                                            {std::min(rows.endOf(rowBin) - 1, stretch.bounds.last.row),
                                             std::min(edge(share % across + 1) - 1, stretch.bounds.last.column)}};
                        pooler.add(area, columns, &raster.planes.back()[rowBin * columns.count()]);
                    }
                });
}

}  // namespace

Raster poolCells(const RasterSource& source, const Bins& rows, const Bins& columns, const std::stop_token& stop) {
    /// A stretch is converted at once if at least one in so many of its slots is in view.
    constexpr std::int64_t kSparsest = 8;
    if (source.shading.hasNoOutliers()) return sampleCells(source, rows, columns, stop);
    Raster raster{.rows = rows, .columns = columns};
    const std::int64_t cellsInView = rows.cellCount() * columns.cellCount();
    CellReader reader(source, source.marksCopies(cellsInView));
    // A few cells come from cached pieces, which serve again when the view moves.
    std::vector<SlotBuffer::Cursor*> holders = reader.cursors();
    std::erase_if(holders, [&](const SlotBuffer::Cursor* cursor) { return cursor->buffer().keeps(cellsInView); });
    std::int64_t mostSlots = holders.empty() ? BufferLimits{}.stretchSlots : kMaxSize;
    for (const SlotBuffer::Cursor* cursor : holders) mostSlots = std::min(mostSlots, cursor->buffer().stretchSlots());

    for (const Grid& grid : source.planes) {
        if (raster.planes.empty() || source.shading.isByValue())
            raster.planes.emplace_back(rows.count() * columns.count());
        if (cellsInView == 0) continue;
        const CellArea view{{rows.beginOf(0), columns.beginOf(0)},
                            {rows.endOf(rows.count() - 1) - 1, columns.endOf(columns.count() - 1) - 1}};
        forEachStretch(grid, view, mostSlots, [&](const Stretch& stretch) {
            if (stretch.mostCells * kSparsest >= stretch.slots.size()) {
                for (SlotBuffer::Cursor* cursor : holders) cursor->hold(stretch.slots, stop);
            }
            (reader.givesFloats() ? poolStretch<float> : poolStretch<double>)(reader, grid, stretch, raster, stop);
        });
    }
    for (const SlotBuffer::Cursor* cursor : holders) cursor->buffer().checkIntact();
    return raster;
}

}  // namespace layoutscope
