// Each thread keeps three tiles in flight: it loads one, shuffles the one before and stores the one before that, in
// small alternating steps, and every stage prefetches its share of what is loaded next. Reading, arithmetic and writing
// then overlap, and memory sees only long rows and whole cache lines. Where the route allows, the shuffle reads the
// source and writes the target itself, and the other stages fall away.
//
// Slow cases: a source with no contiguous loop is loaded element by element, and runs shorter than a cache line cannot
// use streaming stores.

#include "core/convert/cpu/pipeline.h"

#include <algorithm>
#include <array>
#include <atomic>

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

/// More than one pays only where the wait is for reading: from memory, with no table and no cast that widens.
std::int64_t partsToRead(const Nest& nest, const RowLoader& loader, const RunWriter& writer) {
    const bool waitsForReads =
        writer.streaming() && nest.tables.empty() && loader.sourcePitchBits() >= writer.targetBits();
    return waitsForReads ? partsReadAtOnce() : 1;
}

/// Tiles [begin, end).
struct Batch {
    std::int64_t begin = 0;
    std::int64_t end = 0;
};

/// Hands tiles to the threads, in batches that shrink towards the end so that all finish together. A thread goes from
/// one batch to the next without emptying its pipeline, which tasks of parallelFor could not do.
class TileQueue {
public:
    TileQueue(std::int64_t count, std::int64_t leastBatch)
        : m_count(count),
          m_leastBatch(leastBatch),
          m_threads(count <= leastBatch ? 1 : std::min<std::int64_t>(workerCount(), ceilDiv(count, leastBatch))) {}

    [[nodiscard]] std::int64_t threads() const { return m_threads; }

    /// Empty once all are taken.
    Batch take() {
        const std::int64_t size = std::max(m_leastBatch, (m_count - m_next.load()) / (4 * m_threads));
        const std::int64_t begin = std::min(m_next.fetch_add(size), m_count);
        return {begin, std::min(begin + size, m_count)};
    }

private:
    std::int64_t m_count;
    std::int64_t m_leastBatch;
    std::int64_t m_threads;
    std::atomic<std::int64_t> m_next = 0;
};

/// A tile on its way through the stages.
struct TileInFlight {
    const TileRows* found = nullptr;
    std::int64_t baseElems = 0;
    const TilePath* path = nullptr;
    std::int64_t firstSlot = 0;
    std::byte* rowBuffer = nullptr;  ///< Null if the rows are read in place.
    const std::byte* rows = nullptr;
    std::byte* runBuffer = nullptr;
    Pace lines;
    Pace stretches;
    Pace blocks;
    bool joinsPrevious = false;  ///< Its runs continue those of the tile before.
    bool joinsNext = false;

    std::size_t storedRuns = 0;
    std::int64_t storedElems = 0;  ///< Of the next run.
    std::int64_t creditElems = 0;
};

/// All that the tiles of a nest share.
class Pipeline {
public:
    /// @pre The tile's extents divide the nest's.
    Pipeline(const Nest& nest, const Tile& tile, const RowLoader& loader, const RunWriter& writer, std::int64_t spacing)
        : m_nest(nest),
          m_tile(tile),
          m_loader(loader),
          m_writer(writer),
          m_route(nest, tile, loader, writer),
          m_tileBytes(tile.elementCount() *
                      std::max(ceilDiv(writer.targetBits(), 8), loader.sourceWidthBytes() * spacing)),
          m_steps(std::max<std::int64_t>(1, m_tileBytes / kStepBytes)),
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
    [[nodiscard]] std::int64_t tileBytes() const { return m_tileBytes; }

    /// One thread's share.
    void run(TileQueue& queue) const {
        Batch batch = queue.take();
        if (batch.begin == batch.end) return;
        // A tile's rows are kept until it is stored only if there is no shuffle, and then it is stored a turn sooner.
        const std::int64_t buffersBytes = m_route.rowsBytes + m_route.runsBytes;
        std::byte* const memory = threadScratch(2 * buffersBytes + m_loader.scratchBytes(m_route.rowsBytes));
        std::byte* const scratch = memory + 2 * buffersBytes;

        const std::int64_t parts = m_route.alignedRuns ? partsToRead(m_nest, m_loader, m_writer) : 1;
        RowFinder finder(m_nest, m_tile,
                         {m_loader.sourcePitchBits(), m_route.rowPitchBytes / m_loader.widthBytes(),
                          roundUp(m_stepElems, kLineBytes), m_route.sourcePhase, m_loader.partnerElems(), parts});
        std::vector<Seam> seams(leavesSeams() ? m_route.runSlots.size() : 1);
        std::array<TileInFlight, RowFinder::kKept> flight;
        const std::int64_t lead = parts > 1 ? m_steps : std::min(kPrefetchSteps, m_steps);
        Index corner = cornerOf(batch.begin);
        TileInFlight* next = nullptr;
        TileInFlight* loading = nullptr;
        TileInFlight* loaded = nullptr;
        for (std::size_t turn = 0; turn == 0 || next || loading || loaded; ++turn) {
            TileInFlight* const shuffled =
                loaded && loaded->path->shuffle && !loaded->path->shufflesIntoTarget ? loaded : nullptr;
            loaded = loading;
            loading = next;
            next = batch.begin < batch.end ? &flight[turn % flight.size()] : nullptr;
            if (next) enter(finder, corner, memory + turn % 2 * buffersBytes, *next);
            if (next && ++batch.begin == batch.end) {
                batch = queue.take();
                corner = cornerOf(batch.begin);
            }
            const bool loads = loading && loading->rowBuffer;
            for (std::int64_t step = 0; step < m_steps; ++step) {
                const bool wraps = step + lead >= m_steps;
                const TileInFlight* early = wraps ? next : loading;
                Prefetcher ahead = early ? linesOf(*early, step + lead - (wraps ? m_steps : 0)) : Prefetcher();
                if (loads) {
                    ahead.release(1 + (loaded ? 1 : 0) + (shuffled ? 1 : 0));
                    load(*loading, step, scratch, ahead);
                }
                if (loaded) {
                    ahead.release(shuffled ? 2 : 1);
                    if (loaded->path->shuffle) {
                        shuffle(*loaded, step, ahead);
                    } else {
                        store(*loaded, loaded->rows, step, seams, ahead);
                    }
                }
                if (shuffled) {
                    ahead.release(1);
                    store(*shuffled, shuffled->runBuffer, step, seams, ahead);
                }
                ahead.fetchRest();
                if (loading && leavesSeams()) prefetchPartLines(*loading, step);
            }
        }
        m_writer.finish(seams);
    }

private:
    [[nodiscard]] bool leavesSeams() const { return m_writer.streaming() && !m_route.alignedRuns; }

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
    void enter(RowFinder& finder, Index& corner, std::byte* buffers, TileInFlight& tile) const {
        tile.found = &finder.find(corner);
        tile.baseElems = finder.baseElems(corner);
        const bool inPlace =
            m_route.inPlace && !tile.found->padded && m_loader.holds(tile.baseElems, m_route.reachBytes);
        tile.path = inPlace ? &*m_route.inPlace : &m_route.buffered;
        tile.rowBuffer = inPlace ? nullptr : buffers;
        tile.rows = inPlace ? m_loader.at(tile.baseElems) : buffers;
        tile.runBuffer = buffers + m_route.rowsBytes;
        tile.lines = Pace(std::ssize(tile.found->lineBytes), m_steps);
        if (!inPlace) tile.stretches = Pace(std::ssize(tile.found->stretches), m_steps);
        tile.blocks = Pace(tile.path->shuffle ? tile.path->shuffle->blockCount() : 0, m_steps);
        tile.storedRuns = 0;
        tile.creditElems = 0;
        tile.firstSlot = m_nest.targetStart;
        for (const std::size_t loop : m_tileOrder) tile.firstSlot += corner[loop] * m_nest.loops[loop].targetStride;
        if (!m_tileOrder.empty()) {
            const std::size_t loop = m_tileOrder.front();
            const bool joins = m_nest.loops[loop].targetStride * m_tile.extents[loop] == m_tile.runElems;
            tile.joinsPrevious = joins && corner[loop] > 0;
            tile.joinsNext = joins && corner[loop] + m_tile.extents[loop] < m_nest.loops[loop].extent;
        }

        for (const std::size_t loop : m_tileOrder) {
            corner[loop] += m_tile.extents[loop];
            if (corner[loop] < m_nest.loops[loop].extent) break;
            corner[loop] = 0;
        }
    }

    [[nodiscard]] Prefetcher linesOf(const TileInFlight& tile, std::int64_t step) const {
        const std::int64_t* bytes = tile.found->lineBytes.data();
        return {m_loader.at(tile.baseElems), {bytes + tile.lines.at(step), bytes + tile.lines.at(step + 1)}};
    }

    /// A line that is only partly written has to be read first.
    void prefetchPartLines(const TileInFlight& tile, std::int64_t step) const {
        if (tile.joinsPrevious && tile.joinsNext) return;
        for (std::int64_t run = m_runs.at(step); run < m_runs.at(step + 1); ++run) {
            const std::int64_t first = tile.firstSlot + m_route.runSlots[run];
            const std::int64_t end = first + m_tile.runElems;
            if (!tile.joinsPrevious && !m_writer.startsLine(first)) prefetchLine(m_writer.at(first));
            if (!tile.joinsNext && !m_writer.startsLine(end)) prefetchLine(m_writer.at(end));
        }
    }

    void load(const TileInFlight& tile, std::int64_t step, std::byte* scratch, Prefetcher& ahead) const {
        const Stretch* all = tile.found->stretches.data();
        const std::span some(all + tile.stretches.at(step), all + tile.stretches.at(step + 1));
        if (!some.empty()) m_loader.load({tile.baseElems, *tile.found, some}, scratch, tile.rowBuffer, ahead);
    }

    void shuffle(const TileInFlight& tile, std::int64_t step, Prefetcher& ahead) const {
        tile.path->shuffle->run(tile.rows, tile.blocks.at(step), tile.blocks.at(step + 1),
                                tile.path->shufflesIntoTarget ? m_writer.at(tile.firstSlot) : tile.runBuffer, ahead);
    }

    /// Stores about a step's share of the runs. It stops inside a run only at the end of a cache line.
    void store(TileInFlight& tile, const std::byte* runs, std::int64_t step, std::span<Seam> seams,
               Prefetcher& ahead) const {
        tile.creditElems += step + 1 < m_steps ? m_stepElems : m_tile.elementCount();
        while (tile.creditElems > 0 && tile.storedRuns < m_route.runSlots.size()) {
            const std::int64_t slot = tile.firstSlot + m_route.runSlots[tile.storedRuns] + tile.storedElems;
            const std::int64_t left = m_tile.runElems - tile.storedElems;
            const std::int64_t count = 2 * left <= 3 * m_stepElems
                                           ? left
                                           : std::min(left, m_writer.nextLineStart(slot + tile.creditElems) - slot);
            m_writer.write(runs + tile.path->runBytes[tile.storedRuns] + tile.storedElems * m_loader.widthBytes(),
                           count, slot, seams[std::min(tile.storedRuns, seams.size() - 1)], ahead);
            tile.creditElems -= count;
            tile.storedElems = count == left ? 0 : tile.storedElems + count;
            if (count == left) ++tile.storedRuns;
        }
    }

    const Nest& m_nest;
    const Tile& m_tile;
    const RowLoader& m_loader;
    const RunWriter& m_writer;
    TileRoute m_route;
    std::int64_t m_tileBytes;
    std::int64_t m_steps;  ///< For each tile.
    Pace m_runs;
    std::int64_t m_stepElems;
    std::vector<std::size_t> m_tileOrder;  ///< The loops that go from tile to tile, fastest first.
};

/// Short runs leave room for long rows, but pay only if they are whole cache lines that memory takes at speed.
Tile bestTile(const Nest& nest, const RowLoader& loader, const RunWriter& writer, std::int64_t spacing) {
    TileNeeds needs{loader.sourcePitchBits() * spacing,
                    8 * loader.widthBytes() * spacing,
                    writer.targetBits(),
                    kAlignedRowBytes,
                    writer.onlyCopies() ? std::max(kAlignedRunBytes, crowdingStrideBytes()) : kCastRunBytes,
                    std::max(kMinTileBytes, partsToRead(nest, loader, writer) * kReadPartBytes)};
    Tile tile = chooseTile(nest, needs);
    if (!writer.streaming() || (hasAlignedRuns(nest, tile, writer) && !crowdsChannels(nest, writer))) return tile;
    needs.leastBytes = kMinTileBytes;
    needs.goodRowBytes = kRaggedRowBytes;
    needs.goodRunBytes = kRaggedRunBytes;
    return chooseTile(nest, needs);
}

}  // namespace

void runNest(const Nest& nest, const RowLoader& loader, const RunWriter& writer) {
    std::vector<Nest> pending = {nest};
    while (!pending.empty()) {
        Nest whole = std::move(pending.back());
        pending.pop_back();
        const std::int64_t spacing = sourceSpacing(whole, loader.sourcePitchBits());
        const Tile tile = bestTile(whole, loader, writer, spacing);
        for (std::size_t loop = 0; loop < whole.loops.size(); ++loop) {
            const std::int64_t extent = whole.loops[loop].extent;
            const std::int64_t covered = extent - extent % tile.extents[loop];
            if (covered == extent) continue;
            pending.push_back(whole.slice(loop, covered, extent));
            whole.loops[loop].extent = covered;
        }
        const Pipeline pipeline(whole, tile, loader, writer, spacing);
        TileQueue queue(pipeline.tileCount(), ceilDiv(kTaskBytes, pipeline.tileBytes()));
        parallelFor(queue.threads(), 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) { pipeline.run(queue); });
    }
}

}  // namespace layoutscope::cpu
