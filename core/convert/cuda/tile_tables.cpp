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
        return std::ranges::all_of(m_offsets, [](std::int64_t at) { return std::abs(at) < kMaxCount - kVectorBytes; });
    }
    /// Whether what is aligned in one tile is aligned in all. `lanes` is a power of two.
    [[nodiscard]] bool tilesAlignAlike(std::int64_t lanes) const { return (m_tileStepBits & (lanes - 1)) == 0; }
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
    return isAllPadding(nest) || (inner.sourceStride == 1 && inner.extent * widths.sourceBytes >= kLineBytes);
}

TileTables runTables(const TileSide& source, const TileSide& target, std::size_t lanes) {
    TileTables tables{.kernel = TileKernel::Runs};
    for (std::size_t point = 0; point < source.offsets().size(); point += lanes) {
        tables.moves.push_back(
            {static_cast<std::int32_t>(source.offsets()[point]), static_cast<std::int32_t>(target.offsets()[point])});
    }
    return tables;
}

/// The source, in units of `lanes` elements, as shared memory holds it before the swizzle.
struct Staged {
    std::int64_t lanes = 1;
    std::vector<std::int64_t> units;  ///< Their offsets, rising.

    Staged(const TileSide& source, std::int64_t unitLanes) : lanes(unitLanes) {
        for (const std::int64_t offset : source.offsets()) {
            if (offset != kPadding) units.push_back(source.vectorOf(offset, lanes));
        }
        std::ranges::sort(units);
        units.erase(std::unique(units.begin(), units.end()), units.end());
    }

    [[nodiscard]] std::int64_t positionOf(std::int64_t offset) const {
        const auto unit = std::ranges::upper_bound(units, offset) - 1;
        return (unit - units.begin()) * lanes + offset - *unit;
    }
};

/// Padding borrows the address of a neighbour in its store, or the first one, so that it reads something staged.
SharedLoads sharedLoadsOf(const TileSide& source, const Staged& staged, WriteMode mode, ElementWidths widths) {
    const std::uint32_t lanes = mode == WriteMode::Elements ? 1 : widths.lanes();
    const std::uint32_t perStore = mode == WriteMode::Whole ? 1 : lanes;
    SharedLoads loads{.perStore = perStore,
                      .loadBytes = lanes / perStore * widths.sourceBytes,
                      .storeBytes = lanes * widths.targetBytes};
    for (std::size_t first = 0; first < source.offsets().size(); first += lanes) {
        const auto store = std::span(source.offsets()).subspan(first, perStore);
        const std::int64_t spare = std::max(std::ranges::max(store), staged.units.front());
        for (const std::int64_t offset : store) {
            loads.addresses.push_back(staged.positionOf(offset == kPadding ? spare : offset) * widths.sourceBytes);
        }
    }
    return loads;
}

void addWrites(TileTables& tables, const TileSide& source, const TileSide& target, const SharedLoads& loads,
               const SharedLayout& layout) {
    const std::size_t lanes = target.offsets().size() / layout.storeOrder.size();
    std::map<std::vector<std::uint16_t>, std::uint16_t> patternNumbers;
    std::vector<std::uint16_t> steps(loads.perStore);
    for (const std::size_t store : layout.storeOrder) {
        for (std::size_t i = 0; i < steps.size(); ++i) {
            steps[i] = layout.swizzle(loads.addresses[store * steps.size() + i]);
        }
        const std::uint16_t base = tables.writeMode == WriteMode::Elements ? 0 : std::ranges::min(steps);
        for (std::size_t i = 0; i < steps.size(); ++i) {
            steps[i] -= base;
            if (source.offsets()[store * lanes + i] == kPadding) steps[i] |= TileWrite::kPaddingFlag;
        }
        TileWrite write{.targetOffset = static_cast<std::int32_t>(target.offsets()[store * lanes])};
        write.sharedByte = steps.size() == 1 ? base + steps.front() : base;
        if (steps.size() > 1) {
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
    const std::int64_t vectorLanes = kVectorBytes / widths.sourceBytes;
    Staged staged(source, source.tilesAlignAlike(vectorLanes) ? vectorLanes : 1);
    if (staged.lanes > 1 && std::ssize(staged.units) > kMaxTileEntries) staged = Staged(source, 1);
    TileTables tables{.kernel = TileKernel::Transpose,
                      .readsVectors = staged.lanes > 1,
                      .writeMode = writeModeOf(source, target, widths.lanes())};
    // Elements that were staged one by one need not line up as they did in the source.
    if (tables.writeMode == WriteMode::Whole && !tables.readsVectors) tables.writeMode = WriteMode::Gathered;
    if (staged.units.empty() || std::ssize(staged.units) > kMaxElementEntries) return {};
    if (tables.writeMode == WriteMode::Elements && std::ssize(target.offsets()) > kMaxElementEntries) return {};

    const SharedLoads loads = sharedLoadsOf(source, staged, tables.writeMode, widths);
    const SharedLayout layout = chooseSharedLayout(loads);
    const std::int64_t unitBytes = staged.lanes * widths.sourceBytes;
    for (std::int64_t unit = 0; unit < std::ssize(staged.units); ++unit) {
        tables.reads.push_back({static_cast<std::int32_t>(staged.units[unit]), layout.swizzle(unit * unitBytes)});
    }
    tables.sharedBytes = roundUp(std::ssize(staged.units) * unitBytes, kLineBytes);
    addWrites(tables, source, target, loads, layout);
    return tables;
}

static_assert(kMaxTileEntries * kVectorBytes < TileWrite::kPaddingFlag &&
              kMaxElementEntries * sizeof(std::uint64_t) < TileWrite::kPaddingFlag);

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
    constexpr std::int64_t kLaneMask = kVectorBytes - 1;
    std::vector<std::int64_t> key{widths.sourceBytes,           widths.targetBytes, nest.sourceStart & kLaneMask,
                                  nest.targetStart & kLaneMask, std::ssize(shape),  std::ssize(nest.bounds)};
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
