#include "core/convert/cuda/program.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "core/base/arithmetic.h"
#include "core/convert/cuda/cast_choice.h"
#include "core/convert/cuda/nest_geometry.h"

namespace layoutscope::gpu {
namespace {

static_assert(GatherLaunch::kPadding == OffsetTable::kPadding);

/// Tables cost the host time, so a nest must be worth them, and more so once many have had theirs.
constexpr std::int64_t kMinTiledPoints = 1024;
constexpr int kManyParts = 32;
constexpr std::int64_t kMinTiledPointsAfterMany = std::int64_t{1} << 20;

/// Among the loops that have several tiles, the one that moves a bound furthest in one step.
std::optional<std::size_t> gridLoopOf(const Bound& bound, const Nest& nest, const TileShape& shape) {
    std::optional<std::size_t> found;
    std::int64_t furthest = 0;
    for (std::size_t l = 0; l < shape.size(); ++l) {
        const std::int64_t step = std::abs(bound.position.steps[l]);
        if (shape[l] == nest.loops[l].extent || step <= furthest) continue;
        found = l;
        furthest = step;
    }
    return found;
}

/// Nothing if all tiles are equal. Otherwise pieces of the nest that are closer to that, or no piece if it cannot be
/// cut.
std::optional<std::vector<Nest>> cutForEqualTiles(const Nest& nest, const TileShape& shape) {
    for (const Bound& bound : nest.bounds) {
        if (const auto loop = gridLoopOf(bound, nest, shape)) return cutAtBound(nest, bound, *loop);
    }
    for (std::size_t l = 0; l < shape.size(); ++l) {
        const std::int64_t extent = nest.loops[l].extent;
        const std::int64_t even = extent / shape[l] * shape[l];
        if (even < extent) return {{simplified(nest.slice(l, 0, even)), simplified(nest.slice(l, even, extent))}};
    }
    return std::nullopt;
}

}  // namespace

template <typename Entry>
std::uint32_t Program::appendTable(const std::vector<Entry>& entries) {
    const auto at = static_cast<std::uint32_t>(m_tables.size());
    const auto bytes = std::as_bytes(std::span(entries));
    m_tables.resize(roundUp(at + std::ssize(bytes), kVectorBytes));
    std::ranges::copy(bytes, m_tables.begin() + at);
    return at;
}

Program::Program(const Conversion& conversion, TileTableCache* cache)
    : m_cache(cache),
      m_cast(conversion.scalarCast()),
      m_coding(conversion.source.stored().coding()),
      m_castKind(chooseCastKind(m_cast, m_coding)),
      m_constants(makeCastConstants(m_cast, conversion.fillBits)) {
    if (m_castKind) m_constants.lookupAt = appendTable(makeLookupTable(*m_castKind, m_cast, m_coding));
}

void Program::add(const Nest& nest) {
    addSimplified(simplified(nest));
}

void Program::enqueue(Device& device, const Buffers& buffers) const {
    for (const Launch& launch : m_launches) std::visit([&](const auto& kind) { device.launch(kind, buffers); }, launch);
}

void Program::addSimplified(const Nest& nest) {
    const std::int64_t minPoints = m_partCount < kManyParts ? kMinTiledPoints : kMinTiledPointsAfterMany;
    if (m_castKind && nest.pointCount() >= minPoints) {
        const int lanes = ElementWidths{m_coding.pitchBits, m_cast.to.bits}.lanes();
        // Short or unaligned runs need more entries than their vectors.
        const std::int64_t most = std::min(kMaxTileVectors * lanes, kMaxTilePoints);
        if (addTiled(nest, most) || (most / 2 > kMaxTileEntries && addTiled(nest, most / 2))) return;
        if (addTiled(nest, kMaxTileEntries)) return;
    }
    addGathered(nest);
}

bool Program::addTiled(const Nest& nest, std::int64_t maxTilePoints) {
    const ElementWidths widths{m_coding.pitchBits, m_cast.to.bits};
    const std::optional<TileShape> chosen = chooseTileShape(nest, widths, maxTilePoints);
    if (!chosen) return false;
    const TileShape& shape = *chosen;
    if (const auto pieces = cutForEqualTiles(nest, shape)) {
        for (const Nest& piece : *pieces) addSimplified(piece);
        return !pieces->empty();
    }
    const std::optional<TileTables> tables =
        m_cache != nullptr ? m_cache->tablesFor(nest, shape, widths) : makeTileTables(nest, shape, widths);
    return tables && addPart(nest, shape, *tables);
}

bool Program::addPart(const Nest& nest, const TileShape& shape, const TileTables& tables) {
    TilePart part{.sourceStart = nest.sourceStart,
                  .targetStart = nest.targetStart,
                  .readCount = static_cast<std::uint32_t>(tables.reads.size()),
                  .writeCount = static_cast<std::uint32_t>(tables.moves.size() + tables.writes.size()),
                  .readsVectors = tables.readsVectors,
                  .writeMode = tables.writeMode};
    std::int64_t blockCount = 1;
    for (std::size_t l = shape.size(); l-- > 0;) {
        const Loop& loop = nest.loops[l];
        const std::int64_t count = loop.extent / shape[l];
        if (count == 1) continue;
        blockCount *= count;
        if (part.loopCount == TilePart::kMaxLoops || blockCount > kMaxCount) return false;
        part.loops[part.loopCount++] = {Divisor::of(count), loop.sourceStride * shape[l], loop.targetStride * shape[l]};
    }
    part.readsAt = appendTable(tables.reads);
    part.writesAt = tables.kernel == TileKernel::Runs ? appendTable(tables.moves) : appendTable(tables.writes);
    part.patternsAt = appendTable(tables.patterns);

    TileLaunch& launch = launchWithRoom(tables.kernel, blockCount);
    part.firstBlock = launch.blockCount;
    launch.parts[launch.partCount++] = part;
    launch.blockCount += blockCount;
    launch.sharedBytes = std::max(launch.sharedBytes, tables.sharedBytes);
    ++m_partCount;
    return true;
}

TileLaunch& Program::launchWithRoom(TileKernel kernel, std::int64_t blockCount) {
    for (Launch& launch : m_launches) {
        auto* tiles = std::get_if<TileLaunch>(&launch);
        if (tiles && tiles->kernel == kernel && tiles->partCount < TileLaunch::kMaxParts &&
            tiles->blockCount + blockCount <= kMaxCount) {
            return *tiles;
        }
    }
    const TileLaunch empty{.kernel = kernel, .cast = *m_castKind, .constants = m_constants};
    return std::get<TileLaunch>(m_launches.emplace_back(empty));
}

GatherForm Program::gatherForm(const LinearForm& form, const Nest& nest) {
    std::vector<GatherTerm> terms;
    std::int64_t inner = 1;
    for (std::size_t l = nest.loops.size(); l-- > 0; inner *= nest.loops[l].extent) {
        const std::int64_t extent = nest.loops[l].extent;
        if (form.steps[l] == 0) continue;
        GatherTerm* last = terms.empty() ? nullptr : &terms.back();
        const bool continuesLast = last && std::int64_t{last->inner.value} * last->extent.value == inner &&
                                   last->step * last->extent.value == form.steps[l];
        if (continuesLast) {
            last->extent = Divisor::of(last->extent.value * extent);
        } else {
            terms.push_back({Divisor::of(inner), Divisor::of(extent), form.steps[l]});
        }
    }
    return {.start = form.start, .termCount = static_cast<std::uint32_t>(terms.size()), .termsAt = appendTable(terms)};
}

void Program::addGathered(const Nest& nest) {
    if (nest.pointCount() > kMaxCount) {
        const std::int64_t extent = nest.loops.front().extent;
        addGathered(simplified(nest.slice(0, 0, extent / 2)));
        addGathered(simplified(nest.slice(0, extent / 2, extent)));
        return;
    }
    std::vector<GatherForm> bounds;
    for (const Bound& bound : nest.bounds) {
        bounds.push_back(gatherForm(bound.position, nest));
        bounds.back().limit = bound.limit;
    }
    std::vector<GatherForm> tables;
    for (const OffsetTable& table : nest.tables) {
        tables.push_back(gatherForm(table.entry, nest));
        tables.back().offsetsAt = appendTable(*table.offsets);
    }
    m_launches.emplace_back(GatherLaunch{
        .cast = m_cast,
        .coding = m_coding,
        .fillBits = m_constants.fillBits,
        .pointCount = static_cast<std::uint32_t>(nest.pointCount()),
        .blockCount = static_cast<std::uint32_t>(ceilDiv(nest.pointCount(), GatherLaunch::kBlockPoints)),
        .source = gatherForm(sourceForm(nest), nest),
        .target = gatherForm(targetForm(nest), nest),
        .boundCount = static_cast<std::uint32_t>(bounds.size()),
        .boundsAt = appendTable(bounds),
        .tableCount = static_cast<std::uint32_t>(tables.size()),
        .tablesAt = appendTable(tables),
    });
}

}  // namespace layoutscope::gpu
