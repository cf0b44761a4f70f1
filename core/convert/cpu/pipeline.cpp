// Each thread keeps three tiles in flight: it loads one, shuffles the one before and stores the one before that, in
// small alternating steps, with prefetches a few steps ahead of the loads. Reading, arithmetic and writing then
// overlap, and memory sees only long rows and whole cache lines.
//
// Slow cases: a source with no contiguous loop is loaded element by element, and runs shorter than a few cache lines
// cannot use streaming stores.

#include "core/convert/cpu/pipeline.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/convert/cpu/shuffle.h"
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
    Pace(std::int64_t count, std::int64_t steps) : m_count(count), m_perStep((count << kFractionBits) / steps + 1) {}

    /// The first unit of a step, or the count after the last step.
    [[nodiscard]] std::int64_t at(std::int64_t step) const {
        return std::min(m_count, step * m_perStep >> kFractionBits);
    }

private:
    static constexpr int kFractionBits = 24;
    std::int64_t m_count;
    std::int64_t m_perStep;
};

/// All that the tiles of a nest share.
class Pipeline {
public:
    /// @pre The tile's extents divide the nest's.
    Pipeline(const Nest& nest, const Tile& tile, const RowLoader& loader, std::byte* target, bool streaming)
        : m_nest(nest),
          m_tile(tile),
          m_loader(loader),
          m_kernels(moveKernels()),
          m_widthBytes(loader.targetWidthBytes()),
          m_finder(nest, tile, loader.sourcePitchBits()),
          m_shuffle(nest, tile, m_widthBytes, loader.pitchBytes(tile.rowElems)),
          m_target(target + nest.targetStart * m_widthBytes),
          m_runBytes(tile.runElems * m_widthBytes),
          m_streaming(streaming && m_runBytes >= 2 * kLineBytes),
          m_steps(std::max<std::int64_t>(1, tileBytes() / kStepBytes)),
          m_pieceElems(tile.rowCount * 3 >= m_steps * 2 ? tile.rowElems
                                                        : roundUp(ceilDiv(tile.elementCount(), m_steps), 64)),
          m_piecesPerRow(ceilDiv(tile.rowElems, m_pieceElems)) {
        for (std::size_t loop = nest.loops.size(); loop-- > 0;) {
            if (tile.extents[loop] < nest.loops[loop].extent) m_tileOrder.push_back(loop);
        }
        std::ranges::stable_sort(m_tileOrder, {}, [&](std::size_t loop) { return sourceDistance(nest, loop); });
        for (const Loop& loop : nest.loops) m_targetStrideBytes.push_back(loop.targetStride * m_widthBytes);
        m_runStarts = offsetsOver(tile.acrossRuns, tile.extents, m_targetStrideBytes);
    }

    [[nodiscard]] std::int64_t tileCount() const { return m_nest.pointCount() / m_tile.elementCount(); }
    /// On the wider side.
    [[nodiscard]] std::int64_t tileBytes() const {
        return m_tile.elementCount() * std::max(m_widthBytes, m_loader.sourceWidthBytes());
    }

    void run(std::int64_t firstTile, std::int64_t endTile) const {
        const std::int64_t rowsBytes = roundUp(m_tile.rowCount * m_shuffle.rowPitchBytes() + kSlackBytes, kLineBytes);
        const std::int64_t runsBytes =
            roundUp(std::ssize(m_runStarts) * m_shuffle.runPitchBytes() + kSlackBytes, kLineBytes);
        std::byte* const memory =
            threadScratch(2 * (rowsBytes + runsBytes) + m_loader.scratchBytes(m_tile.elementCount()));
        const std::array rows = {memory, memory + rowsBytes};
        const std::array runs =
            m_shuffle.needed() ? std::array{rows[1] + rowsBytes, rows[1] + rowsBytes + runsBytes} : rows;
        std::byte* const scratch = memory + 2 * (rowsBytes + runsBytes);

        std::array<TileRows, 2> found;
        std::array<std::byte*, 4> targets{};
        Index corner = cornerOf(firstTile);
        const auto enter = [&](std::int64_t tile) {
            m_finder.find(corner, found[tile % 2]);
            targets[tile % 4] = m_target + std::inner_product(corner.begin(), corner.end(), m_targetStrideBytes.begin(),
                                                              std::int64_t{0});
            advance(corner);
        };

        const std::int64_t count = endTile - firstTile;
        const std::int64_t storeLag = m_shuffle.needed() ? 2 : 1;
        const std::int64_t ahead = std::min(kPrefetchSteps, m_steps);
        const Pace loads(m_tile.rowCount * m_piecesPerRow, m_steps);
        const Pace shuffles(m_shuffle.unitCount(), m_steps);
        const std::int64_t storeBytes = roundUp(ceilDiv(m_tile.elementCount() * m_widthBytes, m_steps), kLineBytes);
        enter(0);
        for (std::int64_t tile = 0; tile < count + storeLag; ++tile) {
            if (tile + 1 < count) enter(tile + 1);
            const std::array lines = {Pace(std::ssize(found[0].lineBytes), m_steps),
                                      Pace(std::ssize(found[1].lineBytes), m_steps)};
            const std::int64_t stored = tile - storeLag;
            StoreCursor cursor;
            for (std::int64_t step = 0; step < m_steps; ++step) {
                const bool wraps = step + ahead >= m_steps;
                if (const std::int64_t next = tile + (wraps ? 1 : 0); next < count) {
                    const std::int64_t early = step + ahead - (wraps ? m_steps : 0);
                    const std::int64_t* bytes = found[next % 2].lineBytes.data();
                    m_loader.prefetch(found[next % 2].baseElems,
                                      {bytes + lines[next % 2].at(early), bytes + lines[next % 2].at(early + 1)});
                }
                if (tile < count) load(found[tile % 2], loads.at(step), loads.at(step + 1), scratch, rows[tile % 2]);
                if (m_shuffle.needed() && tile >= 1 && tile <= count) {
                    m_shuffle.run(rows[(tile - 1) % 2], shuffles.at(step), shuffles.at(step + 1), runs[(tile - 1) % 2]);
                }
                if (stored >= 0)
                    store(runs[stored % 2], targets[stored % 4], step + 1 < m_steps ? storeBytes : kMaxSize, cursor);
            }
        }
        if (m_streaming) m_kernels.finishStreaming();
    }

private:
    struct StoreCursor {
        std::size_t run = 0;
        std::int64_t byte = 0;
        std::int64_t creditBytes = 0;
    };

    [[nodiscard]] Index cornerOf(std::int64_t tile) const {
        Index corner(m_nest.loops.size());
        for (const std::size_t loop : m_tileOrder) {
            const std::int64_t tiles = m_nest.loops[loop].extent / m_tile.extents[loop];
            corner[loop] = tile % tiles * m_tile.extents[loop];
            tile /= tiles;
        }
        return corner;
    }

    void advance(Index& corner) const {
        for (const std::size_t loop : m_tileOrder) {
            corner[loop] += m_tile.extents[loop];
            if (corner[loop] < m_nest.loops[loop].extent) return;
            corner[loop] = 0;
        }
    }

    /// Loads pieces [begin, end). A piece is a row, or part of one that is longer than a step.
    void load(const TileRows& found, std::int64_t begin, std::int64_t end, std::byte* scratch, std::byte* rows) const {
        const std::int64_t pitch = m_shuffle.rowPitchBytes();
        if (m_piecesPerRow == 1) {
            const std::span<const Row> some = std::span(found.rows).subspan(begin, end - begin);
            m_loader.load({found.baseElems, some, m_tile.rowElems, pitch, found.padded}, scratch, rows + begin * pitch);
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
            m_loader.load({found.baseElems, {&part, 1}, length, length * m_widthBytes, found.padded}, scratch,
                          rows + at * pitch + column * m_widthBytes);
        }
    }

    /// Stores about `budgetBytes` more of a tile. It stops inside a run only at the end of a cache line.
    void store(const std::byte* runs, std::byte* target, std::int64_t budgetBytes, StoreCursor& cursor) const {
        cursor.creditBytes += budgetBytes;
        while (cursor.creditBytes > 0 && cursor.run < m_runStarts.size()) {
            const std::byte* in = runs + cursor.run * m_shuffle.runPitchBytes() + cursor.byte;
            std::byte* out = target + m_runStarts[cursor.run] + cursor.byte;
            const auto skew = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(out) % kLineBytes);
            const std::int64_t size =
                std::min(m_runBytes - cursor.byte, roundUp(cursor.creditBytes + skew, kLineBytes) - skew);
            if (m_streaming) {
                m_kernels.streamBytes(in, size, out);
            } else {
                std::memcpy(out, in, size);
            }
            cursor.creditBytes -= size;
            cursor.byte += size;
            if (cursor.byte == m_runBytes) cursor = {cursor.run + 1, 0, cursor.creditBytes};
        }
    }

    const Nest& m_nest;
    const Tile& m_tile;
    const RowLoader& m_loader;
    const MoveKernels& m_kernels;
    std::int64_t m_widthBytes;
    RowFinder m_finder;
    Shuffle m_shuffle;
    std::byte* m_target;
    std::int64_t m_runBytes;
    bool m_streaming;
    std::int64_t m_steps;  ///< For each tile.
    std::int64_t m_pieceElems;
    std::int64_t m_piecesPerRow;
    std::vector<std::size_t> m_tileOrder;  ///< The loops that go from tile to tile, fastest first.
    std::vector<std::int64_t> m_targetStrideBytes;
    std::vector<std::int64_t> m_runStarts;  ///< In bytes from the tile's first slot.
};

}  // namespace

void runNest(const Nest& nest, const RowLoader& loader, std::byte* target, bool streaming) {
    std::vector<Nest> pending = {nest};
    while (!pending.empty()) {
        Nest whole = std::move(pending.back());
        pending.pop_back();
        const Tile tile = chooseTile(whole, loader.sourceWidthBytes(), loader.targetWidthBytes());
        for (std::size_t loop = 0; loop < whole.loops.size(); ++loop) {
            const std::int64_t extent = whole.loops[loop].extent;
            const std::int64_t covered = extent - extent % tile.extents[loop];
            if (covered == extent) continue;
            pending.push_back(whole.slice(loop, covered, extent));
            whole.loops[loop].extent = covered;
        }
        const Pipeline pipeline(whole, tile, loader, target, streaming);
        parallelFor(pipeline.tileCount(), ceilDiv(kTaskBytes, pipeline.tileBytes()),
                    [&](std::int64_t begin, std::int64_t end) { pipeline.run(begin, end); });
    }
}

}  // namespace layoutscope::cpu
