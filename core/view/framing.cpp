#include "core/view/framing.h"

#include <algorithm>
#include <utility>

namespace layoutscope {

bool suits(const Arrangement& arrangement, const Shape& shape) {
    if (arrangement.roles.size() != shape.size() || !contains(shape, arrangement.pinned)) return false;
    const std::optional<std::size_t> colour = arrangement.colourAxis();
    return !colour || ((shape[*colour] == 3 || shape[*colour] == 4) &&
                       std::ranges::count(arrangement.roles, AxisRole::Colour) == 1);
}

bool suits(const Selection& selection, const Shape& shape) {
    if (selection.focus.slot < 0 || selection.focus.slot >= elementCount(shape)) return false;
    const std::optional<Box>& box = selection.box;
    return !box || (contains(shape, box->first) && contains(shape, box->last) &&
                    std::ranges::equal(box->first, box->last, std::less_equal{}));
}

Arrangement defaultArrangement(const Scene& scene, Side side, bool showsValues) {
    const std::vector<DeviceAxis>& axes = scene.axes[side];
    const auto& packed = scene.buffers[side].packed;
    if (!packed) return defaultArrangement(axes, showsValues && (side == scene.host || scene.compared));
    Arrangement arrangement{std::vector(axes.size(), AxisRole::Tiles), Index(axes.size(), 0)};
    const std::size_t firstColumn = axes.size() - packed->packing.columnAxes;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        if (axis + 1 >= firstColumn) arrangement.roles[axis] = axis < firstColumn ? AxisRole::Rows : AxisRole::Columns;
        if (axes[axis].extent == 1) arrangement.roles[axis] = AxisRole::Slider;
    }
    return arrangement;
}

std::vector<Grid> planesOf(const Shape& shape, Arrangement arrangement, double aspect) {
    const std::optional<std::size_t> colour = arrangement.colourAxis();
    if (!colour) return {Grid(shape, arrangement, aspect)};
    std::vector<Grid> planes;
    for (int channel = 0; channel < 3; ++channel) {
        arrangement.pinned[*colour] = arrangement.blueFirst ? 2 - channel : channel;
        planes.emplace_back(shape, arrangement, aspect);
    }
    return planes;
}

RasterSource rasterSourceOf(const Scene& scene, Side side, std::vector<Grid> planes, const Colouring& colouring,
                            const std::optional<Selection>& selection) {
    RasterSource source{scene.buffers[side], std::move(planes), std::nullopt, Shading(scene, side, colouring)};
    if (!selection || !selection->box || (selection->focus.side != side && !scene.isLinked())) return source;
    const Layout& layout = source.buffer.layout;
    const Side from = selection->focus.side;
    source.selection = from == side ? SelectionMask::of(*selection->box, layout.deviceShape())
                                    : SelectionMask::counterpart(*selection->box, scene.buffers[from], source.buffer);
    return source;
}

Raster poolStrip(const Scene& scene, Side side, const Colouring& colouring, const std::stop_token& stop) {
    constexpr std::int64_t kMostBins = 1000;
    constexpr std::int64_t kMostPooled = std::int64_t{1} << 22;
    const std::int64_t slots = scene.buffers[side].layout.slotCount();
    const std::int64_t bins = std::min(slots, kMostBins);
    std::vector<std::int64_t> edges;
    for (std::int64_t bin = 0; bin <= bins; ++bin) edges.push_back(slots / bins * bin + slots % bins * bin / bins);
    const RasterSource source =
        rasterSourceOf(scene, side, {Grid({slots}, {{AxisRole::Columns}, {0}}, 1)}, colouring, {});
    return (slots <= kMostPooled ? poolCells : sampleCells)(source, Bins({0, 1}), Bins(std::move(edges)), stop);
}

std::optional<Cell> cellOfSlot(const Grid& grid, const Shape& shape, const Arrangement& arrangement,
                               std::int64_t slot) {
    const Index index = unflatten(shape, slot);
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
        if (arrangement.roles[axis] == AxisRole::Slider && arrangement.pinned[axis] != index[axis]) return std::nullopt;
    }
    return grid.cellOf(index);
}

}  // namespace layoutscope
