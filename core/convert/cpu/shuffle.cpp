// The loops of a tile are split in three: those that continue each other in the output (a transpose's rows), those that
// continue each other in the input (its columns), and the rest. Offset tables let each side span several loops, so a
// 3x3 kernel or a block of 4 channels still fills whole vectors. What no transpose suits is gathered.

#include "core/convert/cpu/shuffle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/convert/cpu/move_kernels.h"
#include "core/convert/cpu/tile.h"
#include "core/convert/cpu/tuning.h"

namespace layoutscope::cpu {
namespace {

std::vector<std::int32_t> narrowed(const std::vector<std::int64_t>& offsets, std::int64_t start = 0) {
    std::vector<std::int32_t> result;
    result.reserve(offsets.size());
    for (const std::int64_t offset : offsets) result.push_back(static_cast<std::int32_t>(start + offset));
    return result;
}

/// The starts of blocks that cover [0, count). The last one steps back to end at `count`, if it may and there is room.
std::vector<std::int32_t> blockStarts(std::int64_t count, std::int64_t size, bool stepsBack) {
    std::vector<std::int32_t> starts;
    for (std::int64_t start = 0; start < count; start += size) {
        starts.push_back(
            static_cast<std::int32_t>(stepsBack ? std::max<std::int64_t>(0, std::min(start, count - size)) : start));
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
    bool writesAllColumns = false;
    double cost = 1;  ///< For each cell, where moving cells one by one costs 1.
};

Shuffle::Shuffle(ShuffleGeometry geometry, ShuffleOutput output, bool fewRows)
    : m_box(std::move(geometry)),
      m_cellBytes(m_box.widthBytes),
      m_exact(output != ShuffleOutput::Buffer),
      m_streaming(output == ShuffleOutput::Streamed),
      m_fewRows(fewRows) {
    std::vector<std::size_t>& loops = m_box.loops;
    while (!loops.empty() && m_box.inStrideBytes[loops[0]] == m_cellBytes &&
           m_box.outStrideBytes[loops[0]] == m_cellBytes) {
        m_cellBytes *= m_box.extents[loops[0]];
        loops.erase(loops.begin());
    }
    if (const Sides sides = bestSides(); sides.kernel.move != nullptr) {
        listTransposes(sides);
    } else {
        listGathers();
    }
}

Shuffle::Sides Shuffle::bestSides() const {
    const std::vector<std::size_t>& loops = m_box.loops;
    Sides best;
    std::int64_t rowBytes = m_cellBytes;
    for (std::size_t count = 1; count < loops.size() && m_box.outStrideBytes[loops[count - 1]] == rowBytes; ++count) {
        rowBytes *= m_box.extents[loops[count - 1]];
        for (const bool dense : {true, false}) {
            Sides sides = sidesFor(count, dense);
            if (sides.kernel.move != nullptr && sides.cost < best.cost) best = std::move(sides);
        }
    }
    return best;
}

Shuffle::Sides Shuffle::sidesFor(std::size_t rowLoops, bool dense) const {
    const std::vector<std::size_t>& loops = m_box.loops;
    Sides sides;
    sides.rowLoops.assign(loops.begin(), loops.begin() + static_cast<std::ptrdiff_t>(rowLoops));
    sides.otherLoops.assign(loops.begin() + static_cast<std::ptrdiff_t>(rowLoops), loops.end());
    for (const std::size_t loop : sides.rowLoops) sides.rows *= m_box.extents[loop];

    for (;;) {
        const auto next = std::ranges::find(sides.otherLoops, sides.columns * m_cellBytes,
                                            [&](std::size_t loop) { return m_box.inStrideBytes[loop]; });
        if (next == sides.otherLoops.end()) break;
        if (dense && m_box.outStrideBytes[*next] != sides.rows * sides.columns * m_cellBytes) break;
        sides.columns *= m_box.extents[*next];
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
    const auto considerTranspose = [&](std::int64_t rows) {
        const BlockKernel transpose = blockKernels().transpose(m_cellBytes, rows, m_exact);
        consider(transpose, 1 + 0.5 * (transpose.rows + transpose.columns));
    };
    const std::int64_t columnBytes = sides.rows * m_cellBytes;
    // Streaming stores are combined into lines in very few buffers, so each line has to be written in one go.
    // A column shorter than a vector spills into whatever follows it.
    const bool selfContained = m_streaming ? columnBytes % kLineBytes == 0 : columnBytes >= 16;
    if (dense || selfContained) considerTranspose(m_fewRows ? std::min(sides.rows, kFewestWays) : sides.rows);
    if (m_fewRows) return sides;
    if (dense && !m_exact && columnBytes < kLineBytes)
        considerTranspose(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(sides.rows))));
    if (columnBytes >= kLineBytes ? selfContained : dense && sides.columns * columnBytes % kLineBytes == 0) {
        const BlockKernel lines = blockKernels().lineTranspose(m_cellBytes, sides.rows);
        consider(lines, 1 + 0.7 * (lines.rows + lines.columns));
    }
    if (!m_exact) {
        const std::size_t first = sides.columnLoops.front();
        const bool joined = m_box.outStrideBytes[first] == columnBytes && m_box.extents[first] * columnBytes % 16 == 0;
        const BlockKernel scatter = blockKernels().scatter(m_cellBytes, sides.rows, joined);
        consider(scatter, 1 + 0.5 * (scatter.rows + (joined ? scatter.rows : scatter.columns)));
    }
    const BlockKernel interleave = blockKernels().interleave(m_cellBytes, sides.rows);
    if (dense && interleave.move != nullptr && sides.columns >= interleave.columns &&
        (!m_streaming || sides.columns % interleave.columns == 0)) {
        consider(interleave, 1.0 + 2 * interleave.rows);
    }
    sides.writesAllColumns = sides.kernel.move == interleave.move;
    if (m_exact) return sides;

    std::int64_t packedStride = sides.columns * m_cellBytes;
    const bool rowsArePacked = std::ranges::all_of(sides.rowLoops, [&](std::size_t loop) {
        return m_box.inStrideBytes[loop] == std::exchange(packedStride, packedStride * m_box.extents[loop]);
    });
    const BlockKernel deinterleave = blockKernels().deinterleave(m_cellBytes, sides.columns);
    if (rowsArePacked && sides.rows >= deinterleave.rows) consider(deinterleave, 1.0 + 2 * deinterleave.columns);
    return sides;
}

void Shuffle::listTransposes(const Sides& sides) {
    m_kernel = sides.kernel;
    m_rowCount = sides.rows;
    m_rowBytes = narrowed(offsetsOver(sides.rowLoops, m_box.extents, m_box.inStrideBytes));
    // Rows that do not exist repeat the first. What they write is covered by the next column, or is slack.
    m_rowBytes.resize(std::max<std::size_t>(m_rowBytes.size(), m_kernel.rows));
    m_columnBytes = narrowed(offsetsOver(sides.columnLoops, m_box.extents, m_box.outStrideBytes));

    const std::vector<std::int32_t> xs = blockStarts(sides.rows, m_kernel.rows, true);
    const std::vector<std::int32_t> ys = blockStarts(sides.columns, m_kernel.columns, sides.writesAllColumns);
    // Blocks go in groups that use up whole cache lines on both sides.
    const std::size_t xGroup = m_fewRows ? 1 : ceilDiv(kLineBytes, m_kernel.rows * m_cellBytes);
    const std::size_t yGroup = ceilDiv(kLineBytes, m_kernel.columns * m_cellBytes);
    std::vector<Block> blocks;
    for (std::size_t firstY = 0; firstY < ys.size(); firstY += yGroup) {
        for (std::size_t firstX = 0; firstX < xs.size(); firstX += xGroup) {
            for (std::size_t y = firstY; y < std::min(firstY + yGroup, ys.size()); ++y) {
                for (std::size_t x = firstX; x < std::min(firstX + xGroup, xs.size()); ++x)
                    blocks.push_back({xs[x], ys[y]});
            }
        }
    }
    repeatOver(sides.otherLoops, blocks);
}

void Shuffle::listGathers() {
    m_kernel = {blockKernels().gather(m_cellBytes, m_exact)};
    if (m_kernel.move == nullptr) return;
    auto firstOther = m_box.loops.begin();
    for (std::int64_t bytes = m_cellBytes;
         firstOther != m_box.loops.end() && m_box.outStrideBytes[*firstOther] == bytes;) {
        bytes *= m_box.extents[*firstOther++];
    }
    m_rowBytes = narrowed(offsetsOver({m_box.loops.begin(), firstOther}, m_box.extents, m_box.inStrideBytes));
    std::int64_t count = std::ssize(m_rowBytes);
    if (blockKernels().permute != nullptr && m_cellBytes < 8 && count > 1 && std::abs(m_rowBytes[1]) < 16) {
        m_windows = windowsOverRows();
        if (2 * std::ssize(m_windows) <= count) {
            m_kernel = {blockKernels().permute};
            count = std::ssize(m_windows);
        }
    }

    const std::int64_t perBlock = ceilDiv(8 * kLineBytes, std::max<std::int64_t>(m_cellBytes, 16));
    std::vector<Block> blocks;
    for (std::int64_t first = 0; first < count; first += perBlock) {
        blocks.push_back(
            {static_cast<std::int32_t>(first), static_cast<std::int32_t>(std::min(perBlock, count - first))});
    }
    repeatOver({firstOther, m_box.loops.end()}, blocks);
}

std::vector<Window> Shuffle::windowsOverRows() const {
    const auto cell = static_cast<std::int32_t>(m_cellBytes);
    std::vector<Window> windows;
    for (std::int32_t first = 0, end = 0; first < std::ssize(m_rowBytes); first = end) {
        std::int32_t least = m_rowBytes[first];
        std::int32_t most = least;
        for (; end < std::ssize(m_rowBytes) && (end + 1 - first) * cell <= 16; ++end) {
            if (std::max(most, m_rowBytes[end]) + cell - std::min(least, m_rowBytes[end]) > 16) break;
            least = std::min(least, m_rowBytes[end]);
            most = std::max(most, m_rowBytes[end]);
        }
        Window& window = windows.emplace_back(Window{.inBytes = least, .outBytes = first * cell});
        for (std::int32_t byte = 0; byte < (end - first) * cell; ++byte) {
            window.order[byte] = static_cast<std::uint8_t>(m_rowBytes[first + byte / cell] - least + byte % cell);
        }
    }
    return windows;
}

void Shuffle::repeatOver(const std::vector<std::size_t>& loops, const std::vector<Block>& blocks) {
    const std::vector<std::int32_t> ins =
        narrowed(offsetsOver(loops, m_box.extents, m_box.inStrideBytes), m_box.inStartBytes);
    const std::vector<std::int32_t> outs = narrowed(offsetsOver(loops, m_box.extents, m_box.outStrideBytes));
    m_blocks.reserve(ins.size() * blocks.size());
    for (std::size_t at = 0; at < ins.size(); ++at) {
        for (const Block& block : blocks) m_blocks.push_back({block.x, block.y, ins[at], outs[at]});
    }
}

bool Shuffle::rowsCollide(bool startsLine) const {
    // Lines that are a multiple of 4 KiB apart share a set.
    constexpr std::int64_t kSets = 64;
    if (m_rowCount == 0) return false;
    const bool aligned =
        startsLine && std::ranges::all_of(m_rowBytes, [](std::int32_t row) { return row % kLineBytes == 0; });
    if (aligned && m_kernel.columns * m_cellBytes >= kLineBytes) return false;
    std::array<int, kSets> perSet{};
    const auto rows = std::min<std::size_t>(
        m_rowCount, m_fewRows ? m_kernel.rows : std::max<std::int64_t>(kLineBytes / m_cellBytes, 16));
    return std::ranges::any_of(std::span(m_rowBytes).first(rows),
                               [&](std::int32_t row) { return ++perSet[row >> 6 & (kSets - 1)] > firstLevelWays(); });
}

void Shuffle::run(const std::byte* in, std::int64_t begin, std::int64_t end, std::byte* out, Prefetcher& ahead) const {
    const BlockMove move{in,
                         out,
                         m_rowBytes.data(),
                         m_columnBytes.data(),
                         m_windows.data(),
                         static_cast<std::int32_t>(m_columnBytes.size()),
                         static_cast<std::int32_t>(m_cellBytes),
                         m_streaming};
    m_kernel.move(move, std::span(m_blocks).subspan(begin, end - begin), ahead);
}

}  // namespace layoutscope::cpu
