// The loops of a tile are split in three: those that continue each other in the output (a transpose's rows), those that
// continue each other in the input (its columns), and the rest. Offset tables let each side span several loops, so a
// 3x3 kernel or a block of 4 channels still fills whole vectors.

#include "core/convert/cpu/shuffle.h"

#include <algorithm>
#include <utility>

#include "core/base/arithmetic.h"

namespace layoutscope::cpu {
namespace {

std::vector<std::int32_t> narrowed(const std::vector<std::int64_t>& offsets, std::int64_t start = 0) {
    std::vector<std::int32_t> result;
    result.reserve(offsets.size());
    for (const std::int64_t offset : offsets) result.push_back(static_cast<std::int32_t>(start + offset));
    return result;
}

void setStrides(const std::vector<std::size_t>& loops, const Shape& extents, std::int64_t stride,
                std::vector<std::int64_t>& strides) {
    for (const std::size_t loop : loops) {
        strides[loop] = stride;
        stride *= extents[loop];
    }
}

/// The starts of blocks that cover [0, count). The last one steps back to end at `count`, if there is room.
std::vector<std::int32_t> blockStarts(std::int64_t count, std::int64_t size) {
    std::vector<std::int32_t> starts;
    for (std::int64_t start = 0; start < count; start += size) {
        starts.push_back(static_cast<std::int32_t>(std::max<std::int64_t>(0, std::min(start, count - size))));
    }
    return starts;
}

}  // namespace

struct Shuffle::Sides {
    std::vector<std::size_t> rowLoops;
    std::vector<std::size_t> columnLoops;
    std::vector<std::size_t> otherLoops;
    std::int64_t rows = 1;
    std::int64_t columns = 1;
    BlockKernel kernel;
    double cost = 1;  ///< For each cell, where moving cells one by one costs 1.
};

Shuffle::Shuffle(const Nest& nest, const Tile& tile, std::int64_t widthBytes, std::int64_t rowPitchBytes)
    : m_kernels(moveKernels()),
      m_rowPitchBytes(rowPitchBytes),
      m_runPitchBytes(tile.runElems * widthBytes),
      m_inStrides(nest.loops.size()),
      m_outStrides(nest.loops.size()),
      m_cellBytes(widthBytes) {
    std::vector<std::size_t> loops = tile.alongRun;
    loops.insert(loops.end(), tile.acrossRuns.begin(), tile.acrossRuns.end());
    const auto backwards = [&](std::size_t loop) { return nest.loops[loop].sourceStride < 0; };
    const bool reverses = std::ranges::any_of(tile.alongRow, backwards);
    if (!reverses && std::equal(tile.alongRow.begin(), tile.alongRow.end(), loops.begin())) {
        m_rowPitchBytes = tile.rowElems * widthBytes;
        return;
    }

    setStrides(tile.alongRow, tile.extents, widthBytes, m_inStrides);
    setStrides(tile.acrossRows, tile.extents, m_rowPitchBytes, m_inStrides);
    std::int64_t inStart = 0;
    for (const std::size_t loop : tile.alongRow) {
        if (!backwards(loop)) continue;
        inStart += m_inStrides[loop] * (tile.extents[loop] - 1);
        m_inStrides[loop] = -m_inStrides[loop];
    }
    // An odd number of lines between long runs spreads a block's stores over the cache's sets.
    const std::int64_t spreadPitch =
        m_runPitchBytes % (4 * kLineBytes) == 0 ? m_runPitchBytes + kLineBytes : m_runPitchBytes;
    setStrides(tile.alongRun, tile.extents, widthBytes, m_outStrides);
    setStrides(tile.acrossRuns, tile.extents, spreadPitch, m_outStrides);
    while (!loops.empty() && m_inStrides[loops[0]] == m_cellBytes && m_outStrides[loops[0]] == m_cellBytes) {
        m_cellBytes *= tile.extents[loops[0]];
        loops.erase(loops.begin());
    }

    const Sides sides = bestSides(loops, tile.extents);
    if (sides.kernel.move == nullptr) {
        m_cellBytesAt = narrowed(offsetsOver(loops, tile.extents, m_inStrides), inStart);
        return;
    }
    m_runPitchBytes = spreadPitch;
    listBlocks(sides, tile.extents);
    for (Block& block : m_blocks) block.inBytes += static_cast<std::int32_t>(inStart);
}

Shuffle::Sides Shuffle::bestSides(const std::vector<std::size_t>& loops, const Shape& extents) const {
    Sides best;
    std::int64_t rowBytes = m_cellBytes;
    for (std::size_t count = 1; count < loops.size() && m_outStrides[loops[count - 1]] == rowBytes; ++count) {
        rowBytes *= extents[loops[count - 1]];
        Sides sides = sidesFor(loops, count, extents);
        if (sides.kernel.move != nullptr && sides.cost < best.cost) best = std::move(sides);
    }
    return best;
}

Shuffle::Sides Shuffle::sidesFor(const std::vector<std::size_t>& loops, std::size_t rowLoops,
                                 const Shape& extents) const {
    Sides sides;
    sides.rowLoops.assign(loops.begin(), loops.begin() + static_cast<std::ptrdiff_t>(rowLoops));
    sides.otherLoops.assign(loops.begin() + static_cast<std::ptrdiff_t>(rowLoops), loops.end());
    for (const std::size_t loop : sides.rowLoops) sides.rows *= extents[loop];

    // With fewer rows than a vector has lanes, the columns have to follow each other in the output.
    const bool fewRows = sides.rows * m_cellBytes < 16;
    bool dense = true;
    for (;;) {
        const auto next = std::ranges::find(sides.otherLoops, sides.columns * m_cellBytes,
                                            [&](std::size_t loop) { return m_inStrides[loop]; });
        if (next == sides.otherLoops.end()) break;
        const bool follows = m_outStrides[*next] == sides.rows * sides.columns * m_cellBytes;
        if (fewRows && !follows) break;
        dense = dense && follows;
        sides.columns *= extents[*next];
        sides.columnLoops.push_back(*next);
        sides.otherLoops.erase(next);
    }
    if (sides.columns == 1) return sides;

    const auto consider = [&](BlockKernel kernel, double costPerBlock) {
        if (kernel.move == nullptr) return;
        const auto blocks =
            static_cast<double>(ceilDiv(sides.rows, kernel.rows) * ceilDiv(sides.columns, kernel.columns));
        const double cost = blocks * costPerBlock / static_cast<double>(sides.rows * sides.columns);
        if (cost >= sides.cost) return;
        sides.kernel = kernel;
        sides.cost = cost;
    };
    // A block costs about its loads and stores.
    const BlockKernel transpose = m_kernels.transposeKernel(m_cellBytes, sides.rows);
    consider(transpose, 1 + 0.5 * (transpose.rows + transpose.columns));
    const BlockKernel interleave = m_kernels.interleaveKernel(m_cellBytes, sides.rows);
    if (dense && sides.columns >= interleave.columns) consider(interleave, 1.0 + 2 * interleave.rows);

    std::int64_t packedStride = sides.columns * m_cellBytes;
    const bool rowsArePacked = std::ranges::all_of(sides.rowLoops, [&](std::size_t loop) {
        return m_inStrides[loop] == std::exchange(packedStride, packedStride * extents[loop]);
    });
    const BlockKernel deinterleave = m_kernels.deinterleaveKernel(m_cellBytes, sides.columns);
    if (rowsArePacked && sides.rows >= deinterleave.rows) consider(deinterleave, 1.0 + 2 * deinterleave.columns);
    return sides;
}

void Shuffle::listBlocks(const Sides& sides, const Shape& extents) {
    m_kernel = sides.kernel;
    m_rowBytes = narrowed(offsetsOver(sides.rowLoops, extents, m_inStrides));
    // Rows that do not exist repeat the first. What they write is covered by the next column, or is slack.
    m_rowBytes.resize(std::max<std::size_t>(m_rowBytes.size(), m_kernel.rows));
    m_columnBytes = narrowed(offsetsOver(sides.columnLoops, extents, m_outStrides));

    const std::vector<std::int32_t> xs = blockStarts(sides.rows, m_kernel.rows);
    const std::vector<std::int32_t> ys = blockStarts(sides.columns, m_kernel.columns);
    const std::vector<std::int32_t> ins = narrowed(offsetsOver(sides.otherLoops, extents, m_inStrides));
    const std::vector<std::int32_t> outs = narrowed(offsetsOver(sides.otherLoops, extents, m_outStrides));
    // Blocks go in groups that use up whole cache lines on both sides.
    const std::size_t xGroup = ceilDiv(kLineBytes, m_kernel.rows * m_cellBytes);
    const std::size_t yGroup = ceilDiv(kLineBytes, m_kernel.columns * m_cellBytes);
    for (std::size_t other = 0; other < ins.size(); ++other) {
        for (std::size_t firstY = 0; firstY < ys.size(); firstY += yGroup) {
            for (std::size_t firstX = 0; firstX < xs.size(); firstX += xGroup) {
                for (std::size_t y = firstY; y < std::min(firstY + yGroup, ys.size()); ++y) {
                    for (std::size_t x = firstX; x < std::min(firstX + xGroup, xs.size()); ++x) {
                        m_blocks.push_back({xs[x], ys[y], ins[other], outs[other]});
                    }
                }
            }
        }
    }
}

void Shuffle::run(const std::byte* rows, std::int64_t begin, std::int64_t end, std::byte* runs) const {
    if (m_blocks.empty()) {
        m_kernels.gatherCells(rows, std::span(m_cellBytesAt).subspan(begin, end - begin), m_cellBytes,
                              runs + begin * m_cellBytes);
    } else {
        m_kernel.move(
            {rows, runs, m_rowBytes.data(), m_columnBytes.data(), static_cast<std::int32_t>(m_columnBytes.size())},
            std::span(m_blocks).subspan(begin, end - begin));
    }
}

}  // namespace layoutscope::cpu
