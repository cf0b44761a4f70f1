#include "core/convert/cuda/tile_tables.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <span>

#include "core/base/arithmetic.h"
#include "core/convert/cuda/nest_geometry.h"
#include "core/convert/cuda/shared_layout.h"

namespace layoutscope::gpu {
namespace {

constexpr std::int64_t kPadding = RunMove::kPadding;

/// A form's value at each point of the first tile, in the target's order.
std::vector<std::int64_t> valuesOverTile(const LinearForm& form, const TileShape& shape) {
    std::vector<std::int64_t> values{form.start};
    for (std::size_t l = shape.size(); l-- > 0;) {
        const std::size_t inner = values.size();
        values.resize(inner * shape[l]);
        for (std::size_t i = inner; i < values.size(); ++i) values[i] = values[i - inner] + form.steps[l];
    }
    return values;
}

/// One side of a tile: an offset from the tile's origin, or kPadding, for each point.
class TileSide {
public:
    TileSide(const LinearForm& form, const Nest& nest, const TileShape& shape)
        : m_start(form.start), m_offsets(valuesOverTile({.steps = form.steps}, shape)) {
        for (std::size_t l = 0; l < shape.size(); ++l) {
            if (shape[l] < nest.loops[l].extent) m_tileStepBits |= form.steps[l] * shape[l];
        }
    }

    [[nodiscard]] const std::vector<std::int64_t>& offsets() const { return m_offsets; }

    /// Applies the nest's offset tables and bounds. False if an offset then needs more than 32 bits.
    [[nodiscard]] bool applyTablesAndBounds(const Nest& nest, const TileShape& shape) {
        std::vector<std::size_t> padding;
        for (const OffsetTable& table : nest.tables) {
            const std::vector<std::int64_t> entries = valuesOverTile(table.entry, shape);
            for (std::size_t point = 0; point < entries.size(); ++point) {
                const std::int64_t added = (*table.offsets)[entries[point]];
                if (added == OffsetTable::kPadding) padding.push_back(point);
                if (added != OffsetTable::kPadding) m_offsets[point] += added;
            }
        }
        for (const Bound& bound : nest.bounds) {
            const std::vector<std::int64_t> positions = valuesOverTile(bound.position, shape);
            for (std::size_t point = 0; point < positions.size(); ++point) {
                if (positions[point] < 0 || positions[point] >= bound.limit) padding.push_back(point);
            }
        }
        if (!fits32Bits()) return false;
        for (const std::size_t point : padding) m_offsets[point] = kPadding;
        return true;
    }

    [[nodiscard]] bool fits32Bits() const {
        return std::ranges::all_of(m_offsets, [](std::int64_t at) { return std::abs(at) < kMaxCount - kVectorBits; });
    }
    /// Whether what is aligned in one tile is aligned in all. `lanes` is a power of two.
    [[nodiscard]] bool tilesAlignAlike(std::int64_t lanes) const { return (m_tileStepBits & (lanes - 1)) == 0; }
    /// How many elements further into a vector than the first tile another may start.
    [[nodiscard]] std::int64_t furthestDrift(std::int64_t lanes) const {
        return tilesAlignAlike(lanes) ? 0 : lanes - (m_tileStepBits & -m_tileStepBits);
    }
    /// The offset of the aligned vector that holds an element.
    [[nodiscard]] std::int64_t vectorOf(std::int64_t offset, std::int64_t lanes) const {
        return offset - ((m_start + offset) & (lanes - 1));
    }

    /// Whether each `lanes` points are one aligned vector in every tile, or are all padding where that is allowed.
    [[nodiscard]] bool isVectors(std::int64_t lanes, bool allowPadding) const {
        if (!tilesAlignAlike(lanes) || std::ssize(m_offsets) % lanes != 0) return false;
        for (std::int64_t point = 0; point < std::ssize(m_offsets); ++point) {
            const std::int64_t lane = point & (lanes - 1);
            const std::int64_t first = m_offsets[point - lane];
            const bool fits = first == kPadding ? allowPadding && m_offsets[point] == kPadding
                                                : m_offsets[point] == vectorOf(first, lanes) + lane;
            if (!fits) return false;
        }
        return true;
    }

private:
    std::int64_t m_start;
    std::vector<std::int64_t> m_offsets;
    std::int64_t m_tileStepBits = 0;
};

/// Short runs would waste most of each line that a warp touches, so they go through shared memory.
bool hasLongRuns(const Nest& nest, ElementWidths widths) {
    const Loop& inner = nest.loops.back();
    return isAllPadding(nest) || (inner.sourceStride == 1 && inner.extent * widths.sourceBits / 8 >= kLineBytes);
}

TileTables runTables(const TileSide& source, const TileSide& target, std::size_t lanes) {
    TileTables tables{.kernel = TileKernel::Runs};
    for (std::size_t point = 0; point < source.offsets().size(); point += lanes) {
        tables.moves.push_back(
            {static_cast<std::int32_t>(source.offsets()[point]), static_cast<std::int32_t>(target.offsets()[point])});
    }
    return tables;
}

/// Runs that are not aligned touch one vector more than they fill.
constexpr std::int64_t kMaxStagedVectors = kMaxTileVectors * 5 / 4;

/// The source, in units of `lanes` elements, as shared memory holds it before the swizzle.
struct Staged {
    struct Unit {
        std::int64_t offset = 0;
        std::uint8_t neededBelow = 0;  ///< As in TileRead.
        std::uint8_t neededFrom = UINT8_MAX;
    };

    std::int64_t lanes = 1;
    std::vector<Unit> units;  ///< By rising offset.

    Staged(const TileSide& source, std::int64_t unitLanes) : lanes(unitLanes) {
        std::vector<std::int64_t> offsets = source.offsets();
        std::erase(offsets, kPadding);
        std::ranges::sort(offsets);
        const std::int64_t furthestDrift = source.furthestDrift(lanes);
        for (const std::int64_t offset : offsets) {
            const std::int64_t unit = source.vectorOf(offset, lanes);
            const auto room = static_cast<std::uint8_t>(unit + lanes - offset);
            Unit& own = unitAt(unit);
            own.neededBelow = std::max(own.neededBelow, room);
            if (furthestDrift >= room) unitAt(unit + lanes).neededFrom = room;
        }
    }

    [[nodiscard]] std::int64_t positionOf(std::int64_t offset) const {
        const auto unit = std::ranges::upper_bound(units, offset, {}, &Unit::offset) - 1;
        return (unit - units.begin()) * lanes + offset - unit->offset;
    }

private:
    /// @pre The unit is new, or one of the last two.
    Unit& unitAt(std::int64_t offset) {
        if (units.empty() || units.back().offset < offset) units.push_back({offset});
        return units[units.size() - (units.back().offset == offset ? 1 : 2)];
    }
};

/// The points of a tile that each TileWrite stores.
struct Writes {
    static constexpr std::size_t kAbsent = SIZE_MAX;

    std::size_t perWrite = 1;  ///< A whole vector is named by its first point.
    std::vector<std::size_t> points;

    [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(points.size() / perWrite); }
    [[nodiscard]] std::span<const std::size_t> at(std::size_t write) const {
        return std::span(points).subspan(write * perWrite, perWrite);
    }
};

Writes vectorWrites(const TileSide& target, WriteMode mode, std::size_t lanes) {
    Writes writes{.perWrite = mode == WriteMode::Whole ? 1 : lanes};
    for (std::size_t point = 0; point < target.offsets().size(); point += lanes / writes.perWrite) {
        writes.points.push_back(point);
    }
    return writes;
}

/// The threads of a warp store neighbours in a run of the target, and then each moves on by the warp's width.
Writes elementWrites(const TileSide& target, std::size_t lanes) {
    const std::vector<std::int64_t>& offsets = target.offsets();
    Writes writes{.perWrite = lanes};
    for (std::size_t begin = 0, end = 1; begin < offsets.size(); begin = end++) {
        while (end < std::min(offsets.size(), begin + lanes * kWarpThreads) && offsets[end] == offsets[end - 1] + 1)
            ++end;
        for (std::size_t first = begin; first < std::min(end, begin + kWarpThreads); ++first) {
            for (std::size_t point = first; point < first + lanes * kWarpThreads; point += kWarpThreads) {
                writes.points.push_back(point < end ? point : Writes::kAbsent);
            }
        }
    }
    return writes;
}

/// Padding borrows the address of a neighbour in its write, or the tile's first, so that it reads something staged.
std::vector<std::uint32_t> sharedOffsets(const TileSide& source, const Staged& staged, const Writes& writes) {
    const auto offsetOf = [&](std::size_t point) {
        return point == Writes::kAbsent ? kPadding : source.offsets()[point];
    };
    const std::int64_t firstRead = *std::ranges::find_if(source.offsets(), [](auto at) { return at != kPadding; });
    std::vector<std::uint32_t> offsets;
    for (std::int64_t write = 0; write < writes.count(); ++write) {
        const std::int64_t neighbour = offsetOf(std::ranges::max(writes.at(write), {}, offsetOf));
        const std::int64_t spare = neighbour == kPadding ? firstRead : neighbour;
        for (const std::size_t point : writes.at(write)) {
            offsets.push_back(staged.positionOf(offsetOf(point) == kPadding ? spare : offsetOf(point)));
        }
    }
    return offsets;
}

void addWrites(TileTables& tables, const TileSide& source, const TileSide& target, const Writes& writes,
               const SharedLoads& loads, const SharedLayout& layout) {
    std::map<std::vector<std::uint16_t>, std::uint16_t> patternNumbers;
    std::vector<std::uint16_t> steps(writes.perWrite);
    for (const std::size_t store : layout.storeOrder) {
        const auto points = writes.at(store);
        for (std::size_t i = 0; i < steps.size(); ++i) {
            steps[i] = layout.swizzle.ofElement(loads.offsets[store * steps.size() + i], loads.elementBits);
        }
        TileWrite write{.targetOffset = static_cast<std::int32_t>(target.offsets()[points.front()]),
                        .sharedOffset = std::ranges::min(steps)};
        for (std::size_t i = 0; i < steps.size(); ++i) {
            steps[i] -= write.sharedOffset;
            if (points[i] == Writes::kAbsent) {
                steps[i] = TileWrite::kAbsent;
            } else if (source.offsets()[points[i]] == kPadding) {
                steps[i] |= TileWrite::kPaddingFlag;
            }
        }
        if (tables.writeMode != WriteMode::Whole) {
            const auto [entry, isNew] = patternNumbers.try_emplace(steps, patternNumbers.size());
            if (isNew) tables.patterns.insert(tables.patterns.end(), steps.begin(), steps.end());
            write.pattern = entry->second;
        }
        tables.writes.push_back(write);
    }
}

WriteMode writeModeOf(const TileSide& source, const TileSide& target, int lanes) {
    if (!target.isVectors(lanes, false)) return WriteMode::Elements;
    if (source.isVectors(lanes, false)) return WriteMode::Whole;
    return std::ranges::count(source.offsets(), kPadding) > 0 ? WriteMode::Padded : WriteMode::Gathered;
}

std::optional<TileTables> transposeTables(const TileSide& source, const TileSide& target, ElementWidths widths) {
    // Nibbles move in vectors alone, because two threads may not share a byte.
    const bool hasBytes = widths.sourceBits >= 8;
    Staged staged(source, kVectorBits / widths.sourceBits);
    if (std::ssize(staged.units) > std::min(kMaxStagedVectors, (TileWrite::kPaddingFlag - 1) / staged.lanes)) {
        if (!hasBytes) return {};
        staged = Staged(source, 1);
    }
    if (staged.units.empty() || std::ssize(staged.units) > kMaxTileEntries) return {};
    TileTables tables{.kernel = TileKernel::Transpose,
                      .readsVectors = staged.lanes > 1,
                      .writeMode = writeModeOf(source, target, widths.lanes())};
    // Elements that were staged one by one need not line up as they did in the source.
    if (tables.writeMode == WriteMode::Whole && !tables.readsVectors) tables.writeMode = WriteMode::Gathered;
    const bool writesVectors = tables.writeMode != WriteMode::Elements;
    if (!writesVectors && !hasBytes) return {};
    const std::uint32_t lanes = widths.lanes();
    const Writes writes = writesVectors ? vectorWrites(target, tables.writeMode, lanes) : elementWrites(target, lanes);
    if (writes.count() > kMaxTileEntries) return {};

    const SharedLoads loads{.offsets = sharedOffsets(source, staged, writes),
                            .elementBits = static_cast<std::uint32_t>(widths.sourceBits),
                            .perStore = static_cast<std::uint32_t>(writes.perWrite),
                            .perLoad = tables.writeMode == WriteMode::Whole ? lanes : 1,
                            .storeBytes = (writesVectors ? lanes : 1) * widths.targetBits / 8,
                            .drifts = !source.tilesAlignAlike(staged.lanes)};
    const SharedLayout layout = chooseSharedLayout(loads);
    const std::int64_t unitBytes = staged.lanes * widths.sourceBits / 8;
    for (const Staged::Unit& unit : staged.units) {
        const auto sharedByte = static_cast<std::uint16_t>(layout.swizzle(tables.reads.size() * unitBytes));
        tables.reads.push_back({static_cast<std::int32_t>(unit.offset), sharedByte, unit.neededBelow, unit.neededFrom});
    }
    tables.sharedBytes = roundUp(std::ssize(staged.units) * unitBytes, kLineBytes);
    addWrites(tables, source, target, writes, loads, layout);
    return tables;
}

}  // namespace

std::optional<TileTables> makeTileTables(const Nest& nest, const TileShape& shape, ElementWidths widths) {
    TileSide source(sourceForm(nest), nest, shape);
    const TileSide target(targetForm(nest), nest, shape);
    if (!source.applyTablesAndBounds(nest, shape) || !target.fits32Bits()) return {};
    const int lanes = widths.lanes();
    if (hasLongRuns(nest, widths) && source.isVectors(lanes, true) && target.isVectors(lanes, false)) {
        return runTables(source, target, lanes);
    }
    return transposeTables(source, target, widths);
}

const std::optional<TileTables>& TileTableCache::tablesFor(const Nest& nest, const TileShape& shape,
                                                           ElementWidths widths) {
    // Of the two starts, only their place in a vector matters.
    constexpr std::int64_t kLaneMask = 2 * kVectorBytes - 1;
    std::vector<std::int64_t> key{
        widths.sourceBits, widths.targetBits,      nest.sourceStart & kLaneMask, nest.targetStart & kLaneMask,
        std::ssize(shape), std::ssize(nest.bounds)};
    for (std::size_t l = 0; l < shape.size(); ++l) {
        const Loop& loop = nest.loops[l];
        key.insert(key.end(), {shape[l], loop.extent, loop.sourceStride, loop.targetStride});
    }
    for (const Bound& bound : nest.bounds) {
        key.insert(key.end(), {bound.position.start, bound.limit});
        key.insert(key.end(), bound.position.steps.begin(), bound.position.steps.end());
    }
    for (const OffsetTable& table : nest.tables) {
        for (const std::int64_t entry : valuesOverTile(table.entry, shape)) key.push_back((*table.offsets)[entry]);
    }
    if (const auto found = m_known.find(key); found != m_known.end()) return found->second;
    constexpr std::size_t kMostTiles = 128;
    if (m_known.size() == kMostTiles) m_known.clear();
    return m_known[key] = makeTileTables(nest, shape, widths);
}

}  // namespace layoutscope::gpu
