#include "core/convert/cpu/tile_route.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/convert/cpu/tuning.h"

namespace layoutscope::cpu {
namespace {

constexpr std::int64_t kMaxShuffleBytes = std::int64_t{1} << 30;

/// The distance between rows, or runs, in a buffer. Short ones are packed. Long ones take an odd number of lines, which
/// spreads a column over all of the cache's sets.
std::int64_t pitchFor(std::int64_t lengthBytes) {
    return lengthBytes < 4 * kLineBytes ? lengthBytes : (ceilDiv(lengthBytes, kLineBytes) | 1) * kLineBytes;
}

void setStrides(const std::vector<std::size_t>& loops, const Shape& extents, std::int64_t stride,
                std::vector<std::int64_t>& strides) {
    for (const std::size_t loop : loops) {
        strides[loop] = stride;
        stride *= extents[loop];
    }
}

/// How far the elements lie from the first one, at most, forwards or in either direction.
std::int64_t reachOf(const Shape& extents, const std::vector<std::int64_t>& strides, bool forwardsOnly) {
    std::int64_t reach = 0;
    for (std::size_t loop = 0; loop < extents.size(); ++loop) {
        if (strides[loop] > 0 || !forwardsOnly) reach += std::abs(strides[loop]) * (extents[loop] - 1);
    }
    return reach;
}

/// `box` has the output strides of the buffer of runs. `targetStrides` is empty if the shuffle may not write there.
TilePath pathFor(const Tile& tile, const ShuffleGeometry& box, const std::vector<std::int64_t>& targetStrides,
                 bool streaming) {
    const bool runsAreInRows = std::ranges::all_of(
        tile.alongRun, [&](std::size_t loop) { return box.inStrideBytes[loop] == box.outStrideBytes[loop]; });
    if (runsAreInRows) {
        std::vector<std::int64_t> starts = offsetsOver(tile.acrossRuns, tile.extents, box.inStrideBytes);
        for (std::int64_t& start : starts) start += box.inStartBytes;
        return {.runBytes = std::move(starts)};
    }
    if (!targetStrides.empty()) {
        ShuffleGeometry direct = box;
        direct.outStrideBytes = targetStrides;
        Shuffle shuffle(std::move(direct), streaming ? ShuffleOutput::Streamed : ShuffleOutput::Target);
        if (shuffle.blockCount() > 0) return {std::move(shuffle), true};
    }
    return {Shuffle(box, ShuffleOutput::Buffer), false, offsetsOver(tile.acrossRuns, tile.extents, box.outStrideBytes)};
}

std::optional<std::int64_t> phaseOf(const Nest& nest, const Tile& tile, const RowLoader& loader) {
    for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
        const std::int64_t stepBits = nest.loops[loop].sourceStride * tile.extents[loop] * loader.sourcePitchBits();
        if (tile.extents[loop] < nest.loops[loop].extent && stepBits % (8 * kLineBytes) != 0) return std::nullopt;
    }
    return reinterpret_cast<std::uintptr_t>(loader.at(nest.sourceStart)) % kLineBytes;
}

}  // namespace

bool hasAlignedRuns(const Nest& nest, const Tile& tile, const RunWriter& writer) {
    for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
        const std::int64_t inRun = std::ranges::count(tile.alongRun, loop) > 0 ? tile.extents[loop] : 1;
        const Loop& whole = nest.loops[loop];
        if (inRun < whole.extent && whole.targetStride * inRun % writer.slotsPerLine() != 0) return false;
    }
    return writer.startsLine(nest.targetStart) && tile.runElems % writer.slotsPerLine() == 0;
}

bool crowdsChannels(const Nest& nest, const RunWriter& writer) {
    const std::int64_t crowdingBits = 8 * crowdingStrideBytes();
    return crowdingBits > 0 && writer.streaming() && writer.onlyCopies() &&
           std::ranges::any_of(nest.loops, [&](const Loop& loop) {
               return loop.extent > 1 && std::abs(loop.sourceStride) == 1 &&
                      loop.targetStride * writer.targetBits() % crowdingBits == 0;
           });
}

TileRoute::TileRoute(const Nest& nest, const Tile& tile, const RowLoader& loader, const RunWriter& writer)
    : alignedRuns(hasAlignedRuns(nest, tile, writer)), sourcePhase(phaseOf(nest, tile, loader)) {
    const std::int64_t width = loader.widthBytes();
    std::vector<std::int64_t> sourceStrides;
    std::vector<std::int64_t> targetStrides;
    for (const Loop& loop : nest.loops) {
        sourceStrides.push_back(loop.sourceStride * width);
        targetStrides.push_back(loop.targetStride);
    }
    runSlots = offsetsOver(tile.acrossRuns, tile.extents, targetStrides);
    for (std::int64_t& stride : targetStrides) stride *= width;
    const bool mayShuffleIntoTarget = (alignedRuns || !writer.streaming()) && writer.onlyCopies() &&
                                      !crowdsChannels(nest, writer) &&
                                      reachOf(tile.extents, targetStrides, false) < kMaxShuffleBytes;
    if (!mayShuffleIntoTarget) targetStrides.clear();

    ShuffleGeometry box{.loops = tile.alongRun, .extents = tile.extents, .widthBytes = width};
    box.loops.insert(box.loops.end(), tile.acrossRuns.begin(), tile.acrossRuns.end());
    box.inStrideBytes.resize(nest.loops.size());
    box.outStrideBytes.resize(nest.loops.size());

    const std::int64_t runPitchBytes = pitchFor(tile.runElems * width);
    setStrides(tile.alongRun, tile.extents, width, box.outStrideBytes);
    setStrides(tile.acrossRuns, tile.extents, runPitchBytes, box.outStrideBytes);
    runsBytes = roundUp(std::ssize(runSlots) * runPitchBytes + kSlackBytes, kLineBytes);

    // Rows that already follow each other as the runs do are packed, so that they become the runs.
    const bool inRunOrder = std::equal(tile.alongRow.begin(), tile.alongRow.end(), box.loops.begin());
    rowPitchBytes = inRunOrder ? tile.rowElems * width : pitchFor(tile.rowElems * width);
    rowsBytes = roundUp(tile.rowCount * rowPitchBytes + kSlackBytes, kLineBytes);
    setStrides(tile.alongRow, tile.extents, width, box.inStrideBytes);
    setStrides(tile.acrossRows, tile.extents, rowPitchBytes, box.inStrideBytes);
    for (const std::size_t loop : tile.alongRow) {
        if (nest.loops[loop].sourceStride > 0) continue;
        box.inStartBytes += box.inStrideBytes[loop] * (tile.extents[loop] - 1);
        box.inStrideBytes[loop] = -box.inStrideBytes[loop];
    }

    if (loader.onlyCopies() && nest.tables.empty() && reachOf(tile.extents, sourceStrides, false) < kMaxShuffleBytes) {
        ShuffleGeometry inSource = box;
        inSource.inStartBytes = 0;
        inSource.inStrideBytes = sourceStrides;
        inPlace = pathFor(tile, inSource, targetStrides, writer.streaming());
        const auto collides = [&] { return inPlace->shuffle && inPlace->shuffle->rowsCollide(sourcePhase == 0); };
        // Such a tile needs the buffer of runs in any case, and one of rows as well would make the core the limit.
        if (collides() && crowdsChannels(nest, writer)) inPlace->shuffle.emplace(inSource, ShuffleOutput::Buffer, true);
        if (collides()) inPlace.reset();
        reachBytes = reachOf(tile.extents, sourceStrides, true) + width + kSlackBytes;
    }
    if (inPlace && nest.bounds.empty()) {
        Shape extents;
        for (const Loop& loop : nest.loops) extents.push_back(loop.extent);
        if (loader.holds(nest.sourceStart, reachOf(extents, sourceStrides, true) + width + kSlackBytes)) return;
    }
    buffered = pathFor(tile, box, targetStrides, writer.streaming());
}

}  // namespace layoutscope::cpu
