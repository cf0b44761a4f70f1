#include "core/view/preview.h"

#include <algorithm>

#include "core/view/framing.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kPreviewWidth = 128;
constexpr std::int64_t kPreviewHeight = 96;

/// Tiles go to sliders, outermost first, until the rest can be told apart.
Arrangement previewArrangement(const Shape& shape) {
    Arrangement arrangement = defaultArrangement(deviceAxes(Layout::plain(shape)), true);
    const bool hasPlanes = std::ranges::count(arrangement.roles, AxisRole::Rows) > 0;
    std::int64_t cells = elementCount(shape) / (arrangement.colourAxis() ? shape[*arrangement.colourAxis()] : 1);
    for (std::size_t axis = 0; hasPlanes && axis < shape.size() && cells > kPreviewWidth * kPreviewHeight; ++axis) {
        if (arrangement.roles[axis] != AxisRole::Tiles) continue;
        arrangement.roles[axis] = AxisRole::Slider;
        cells /= shape[axis];
    }
    return arrangement;
}

}  // namespace

ColourScale thumbnailScaleOf(const std::vector<float>& values, bool dark) {
    std::vector<double> finite;
    std::ranges::copy_if(values, std::back_inserter(finite), [](float value) { return std::isfinite(value); });
    std::ranges::sort(finite);
    const std::size_t outliers = finite.size() / 100;
    return {ColourMap::Automatic, Statistics::of(std::span(finite).subspan(outliers, finite.size() - 2 * outliers)),
            dark};
}

Preview Preview::of(const Tensor& tensor) {
    const Shape& shape = tensor.shape();
    Preview preview;
    if (elementCount(shape) == 0) return preview;
    for (const Grid& grid : planesOf(shape, previewArrangement(shape), 1.0 * kPreviewWidth / kPreviewHeight)) {
        preview.width = static_cast<int>(std::min(grid.columnCount(), kPreviewWidth));
        preview.height = static_cast<int>(std::min(grid.rowCount(), kPreviewHeight));
        preview.aspect = static_cast<double>(grid.columnCount()) / static_cast<double>(grid.rowCount());
        preview.isCell.clear();
        std::vector<float>& plane = preview.planes.emplace_back();
        for (std::int64_t y = 0; y < preview.height; ++y) {
            for (std::int64_t x = 0; x < preview.width; ++x) {
                const std::int64_t position =
                    grid.runAt({y * grid.rowCount() / preview.height, x * grid.columnCount() / preview.width}).slot;
                preview.isCell.push_back(position >= 0);
                plane.push_back(position < 0 ? NAN
                                             : static_cast<float>(
                                                   valueOf(tensor.bitsAt(unflatten(shape, position)), tensor.dtype())));
            }
        }
    }
    return preview;
}

Picture Preview::picture(bool dark) const {
    std::vector<float> all;
    for (const std::vector<float>& plane : planes) all.insert(all.end(), plane.begin(), plane.end());
    const ColourScale scale = thumbnailScaleOf(all, dark);
    Picture result{.width = width, .height = height};
    for (std::size_t cell = 0; cell < isCell.size(); ++cell) {
        Argb colour = 0xFF;
        bool finite = true;
        for (const std::vector<float>& plane : planes) {
            finite = finite && std::isfinite(plane[cell]);
            colour = planes.size() == 1 ? scale.colourOf(plane[cell]) : colour << 8 | scale.intensityOf(plane[cell]);
        }
        result.pixels.push_back(finite ? colour : isCell[cell] ? PictureStyle{}.oddity : scale.colourOf(0));
    }
    return result;
}

}  // namespace layoutscope
