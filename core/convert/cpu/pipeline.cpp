// Each thread keeps three tiles in flight: it loads one, shuffles the one before and stores the one before that, in
// small alternating steps, with prefetches ahead of the loads. Reading, arithmetic and writing then overlap, and memory
// sees only long rows and whole cache lines. Where the route allows, the shuffle reads the source and writes the target
// itself, and all that is left of the other stages is the prefetch.
//
// Slow cases: a source with no contiguous loop is loaded element by element, and short runs that are not whole cache
// lines cannot use streaming stores.

#include "core/convert/cpu/pipeline.h"

#include <algorithm>
#include <array>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/convert/cpu/tile_route.h"
#include "core/convert/cpu/tuning.h"

namespace layoutscope::cpu {
namespace {

/// Kept from one nest to the next, so that its pages are touched only once.
std::byte* threadScratch(std::int64_t sizeBytes) {
    thread_local std::unique_ptr<Buffer> buffer;
    if (!buffer || std::ssize(buffer->bytes()) < sizeBytes) buffer = std::make_unique<Buffer>(sizeBytes);
    return buffer->writable().data();
}

/// Deals `count` units out over `steps` steps.
class Pace {
public:
    Pace() = default;
    Pace(std::int64_t count, std::int64_t steps) : m_count(count), m_perStep((count << kFractionBits) / steps + 1) {}

    /// The first unit of a step, or the count after the last step.
    [[nodiscard]] std::int64_t at(std::int64_t step) const {
        return std::min(m_count, step * m_perStep >> kFractionBits);
    }

private:
    static constexpr int kFractionBits = 24;
    std::int64_t m_count = 0;
    std::int64_t m_perStep = 0;
};

/// A tile on its way through the stages.
struct TileInFlight {
    TileRows found;
    const TilePath* path = nullptr;
    std::int64_t firstSlot = 0;
    std::byte* rowBuffer = nullptr;  ///< Null if the rows are read in place.
    const std::byte* rows = nullptr;
    std::byte* runBuffer = nullptr;
    Pace lines;
    Pace blocks;

    std::size_t storedRuns = 0;
    std::int64_t storedElems = 0;  ///< Of the next run.
    std::int64_t creditElems = 0;
};

/// All that the tiles of a nest share.
class Pipeline {
public:
    /// @pre The tile's extents divide the nest's.
    Pipeline(const Nest& nest, const Tile& tile, const RowLoader& loader, const RunWriter& writer)
        : m_nest(nest),
          m_tile(tile),
          m_loader(loader),
          m_writer(writer),
          m_finder(nest, tile, loader.sourcePitchBits()),
          m_route(nest, tile, loader, writer),
          m_steps(std::max<std::int64_t>(1, tileBytes() / kStepBytes)),
          m_pieceElems(tile.rowCount * 3 >= m_steps * 2 ? tile.rowElems
                                                        : roundUp(ceilDiv(tile.elementCount(), m_steps), 64)),
          m_piecesPerRow(ceilDiv(tile.rowElems, m_pieceElems)),
          m_pieces(tile.rowCount * m_piecesPerRow, m_steps),
          m_runs(std::ssize(m_route.runSlots), m_steps),
          m_stepElems(ceilDiv(tile.elementCount(), m_steps)) {
        for (std::size_t loop = nest.loops.size(); loop-- > 0;) {
            if (tile.extents[loop] < nest.loops[loop].extent) m_tileOrder.push_back(loop);
        }
        // Tiles follow the source, unless they share cache lines of the target.
        if (m_route.alignedRuns) {
            std::ranges::stable_sort(m_tileOrder, {}, [&](std::size_t loop) { return sourceDistance(nest, loop); });
        }
    }

    [[nodiscard]] std::int64_t tileCount() const { return m_nest.pointCount() / m_tile.elementCount(); }
    /// Where the elements are widest.
    [[nodiscard]] std::int64_t tileBytes() const {
        return m_tile.elementCount() * std::max(ceilDiv(m_writer.targetBits(), 8), m_loader.sourceWidthBytes());
    }

    void run(std::int64_t firstTile, std::int64_t endTile) const {
        // A tile's rows are kept until it is stored only if there is no shuffle, and then it is stored a turn sooner.
        const std::int64_t buffersBytes = m_route.rowsBytes + m_route.runsBytes;
        std::byte* const memory = threadScratch(2 * buffersBytes + m_loader.scratchBytes(m_tile.elementCount()));
        std::byte* const scratch = memory + 2 * buffersBytes;

        std::array<TileInFlight, 4> flight;
        const std::int64_t count = endTile - firstTile;
        const auto inFlight = [&](std::int64_t tile) {
            return tile >= 0 && tile < count ? &flight[tile % 4] : nullptr;
        };
        const std::int64_t ahead = std::min(kPrefetchSteps, m_steps);
        Index corner = cornerOf(firstTile);
        enter(corner, memory, flight[0]);
        for (std::int64_t turn = 0; turn < count + 2; ++turn) {
            TileInFlight* const next = inFlight(turn + 1);
            TileInFlight* const loading = inFlight(turn);
            TileInFlight* const loaded = inFlight(turn - 1);
            TileInFlight* shuffled = inFlight(turn - 2);
            if (shuffled && (!shuffled->path->shuffle || shuffled->path->shufflesIntoTarget)) shuffled = nullptr;
            if (next) enter(corner, memory + (turn + 1) % 2 * buffersBytes, *next);
            for (std::int64_t step = 0; step < m_steps; ++step) {
                const bool wraps = step + ahead >= m_steps;
                if (const TileInFlight* early = wraps ? next : loading)
                    prefetch(*early, step + ahead - (wraps ? m_steps : 0));
                if (loading && loading->rowBuffer) load(*loading, step, scratch);
                if (loaded && loaded->path->shuffle) shuffle(*loaded, step);
                if (loaded && !loaded->path->shuffle) store(*loaded, loaded->rows, step);
                if (shuffled) store(*shuffled, shuffled->runBuffer, step);
            }
        }
        m_writer.finish();
    }

private:
    [[nodiscard]] Index cornerOf(std::int64_t tile) const {
        Index corner(m_nest.loops.size());
        for (const std::size_t loop : m_tileOrder) {
            const std::int64_t tiles = m_nest.loops[loop].extent / m_tile.extents[loop];
            corner[loop] = tile % tiles * m_tile.extents[loop];
            tile /= tiles;
        }
        return corner;
    }

    /// Sets out the tile at `corner`, and moves `corner` on to the next one.
    void enter(Index& corner, std::byte* buffers, TileInFlight& tile) const {
        m_finder.find(corner, tile.found);
        tile.rows = m_route.inPlace && !tile.found.padded ? m_loader.inPlace(tile.found.baseElems, m_route.reachBytes)
                                                          : nullptr;
        tile.path = tile.rows ? &*m_route.inPlace : &m_route.buffered;
        tile.rowBuffer = tile.rows ? nullptr : buffers;
        if (!tile.rows) tile.rows = buffers;
        tile.runBuffer = buffers + m_route.rowsBytes;
        tile.lines = Pace(std::ssize(tile.found.lineBytes), m_steps);
        tile.blocks = Pace(tile.path->shuffle ? tile.path->shuffle->blockCount() : 0, m_steps);
        tile.storedRuns = 0;
        tile.creditElems = 0;
        tile.firstSlot = m_nest.targetStart;
        for (const std::size_t loop : m_tileOrder) tile.firstSlot += corner[loop] * m_nest.loops[loop].targetStride;

        for (const std::size_t loop : m_tileOrder) {
            corner[loop] += m_tile.extents[loop];
            if (corner[loop] < m_nest.loops[loop].extent) break;
            corner[loop] = 0;
        }
    }

    void prefetch(const TileInFlight& tile, std::int64_t step) const {
        const std::int64_t* bytes = tile.found.lineBytes.data();
        m_loader.prefetch(tile.found.baseElems, {bytes + tile.lines.at(step), bytes + tile.lines.at(step + 1)});
        if (m_route.alignedRuns || !m_writer.streaming()) return;
        // A line that a run only partly covers has to be read before it is written.
        for (std::int64_t run = m_runs.at(step); run < m_runs.at(step + 1); ++run) {
            const std::int64_t first = tile.firstSlot + m_route.runSlots[run];
            const std::int64_t end = first + m_tile.runElems;
            if (!m_writer.startsLine(first)) prefetchLine(m_writer.at(first));
            if (!m_writer.startsLine(end)) prefetchLine(m_writer.at(end));
        }
    }

    /// Loads the step's pieces. A piece is a row, or part of one that is longer than a step.
    void load(const TileInFlight& tile, std::int64_t step, std::byte* scratch) const {
        const TileRows& found = tile.found;
        const std::int64_t begin = m_pieces.at(step);
        const std::int64_t end = m_pieces.at(step + 1);
        const std::int64_t pitch = m_route.rowPitchBytes;
        if (m_piecesPerRow == 1) {
            const std::span<const Row> some = std::span(found.rows).subspan(begin, end - begin);
            m_loader.load({found.baseElems, some, m_tile.rowElems, pitch, found.padded}, scratch,
                          tile.rowBuffer + begin * pitch);
            return;
        }
        for (std::int64_t piece = begin; piece < end; ++piece) {
            const std::int64_t at = piece / m_piecesPerRow;
            const std::int64_t column = piece % m_piecesPerRow * m_pieceElems;
            const std::int64_t length = std::min(m_pieceElems, m_tile.rowElems - column);
            const auto clipped = [&](std::int64_t edge) {
                return static_cast<std::int32_t>(std::clamp<std::int64_t>(edge - column, 0, length));
            };
            Row part{found.rows[at].offsetElems + column, clipped(found.rows[at].first), clipped(found.rows[at].end)};
            if (part.first == part.end) part = {};
            m_loader.load({found.baseElems, {&part, 1}, length, length * m_loader.widthBytes(), found.padded}, scratch,
                          tile.rowBuffer + at * pitch + column * m_loader.widthBytes());
        }
    }

    void shuffle(const TileInFlight& tile, std::int64_t step) const {
        tile.path->shuffle->run(tile.rows, tile.blocks.at(step), tile.blocks.at(step + 1),
                                tile.path->shufflesIntoTarget ? m_writer.at(tile.firstSlot) : tile.runBuffer);
    }

    /// Stores about a step's share of the runs. It stops inside a run only at the end of a cache line.
    void store(TileInFlight& tile, const std::byte* runs, std::int64_t step) const {
        tile.creditElems += step + 1 < m_steps ? m_stepElems : m_tile.elementCount();
        while (tile.creditElems > 0 && tile.storedRuns < m_route.runSlots.size()) {
            const std::int64_t slot = tile.firstSlot + m_route.runSlots[tile.storedRuns] + tile.storedElems;
            const std::int64_t left = m_tile.runElems - tile.storedElems;
            const std::int64_t count = 2 * left <= 3 * m_stepElems
                                           ? left
                                           : std::min(left, m_writer.nextLineStart(slot + tile.creditElems) - slot);
            m_writer.write(runs + tile.path->runBytes[tile.storedRuns] + tile.storedElems * m_loader.widthBytes(),
                           count, slot);
            tile.creditElems -= count;
            tile.storedElems = count == left ? 0 : tile.storedElems + count;
            if (count == left) ++tile.storedRuns;
        }
    }

    const Nest& m_nest;
    const Tile& m_tile;
    const RowLoader& m_loader;
    const RunWriter& m_writer;
    RowFinder m_finder;
    TileRoute m_route;
    std::int64_t m_steps;  ///< For each tile.
    std::int64_t m_pieceElems;
    std::int64_t m_piecesPerRow;
    Pace m_pieces;
    Pace m_runs;
    std::int64_t m_stepElems;
    std::vector<std::size_t> m_tileOrder;  ///< The loops that go from tile to tile, fastest first.
};

/// Short runs leave room for long rows, but pay only if they are whole cache lines.
Tile bestTile(const Nest& nest, const RowLoader& loader, const RunWriter& writer) {
    TileNeeds needs{loader.sourcePitchBits(), 8 * loader.widthBytes(), writer.targetBits(), true};
    if (Tile tile = chooseTile(nest, needs); hasAlignedRuns(nest, tile, writer)) return tile;
    needs.alignedRuns = false;
    return chooseTile(nest, needs);
}

}  // namespace

void runNest(const Nest& nest, const RowLoader& loader, const RunWriter& writer) {
    std::vector<Nest> pending = {nest};
    while (!pending.empty()) {
        Nest whole = std::move(pending.back());
        pending.pop_back();
        const Tile tile = bestTile(whole, loader, writer);
        for (std::size_t loop = 0; loop < whole.loops.size(); ++loop) {
            const std::int64_t extent = whole.loops[loop].extent;
            const std::int64_t covered = extent - extent % tile.extents[loop];
            if (covered == extent) continue;
            pending.push_back(whole.slice(loop, covered, extent));
            whole.loops[loop].extent = covered;
        }
        const Pipeline pipeline(whole, tile, loader, writer);
        parallelFor(pipeline.tileCount(), ceilDiv(kTaskBytes, pipeline.tileBytes()),
                    [&](std::int64_t begin, std::int64_t end) { pipeline.run(begin, end); });
    }
}

}  // namespace layoutscope::cpu
