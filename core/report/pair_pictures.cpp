#include "core/report/pair_pictures.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/view/preview.h"

namespace layoutscope {
namespace {

/// Places on the axis of errors, which is their logarithm.
constexpr double kExactLevel = -6;
constexpr double kHighestLevel = 0.5;
constexpr double kUnmeasuredLevel = 2;

/// One value from each of its cells.
std::vector<float> cellValuesOf(const Values& values) {
    const Cells cells(values.shape());
    std::vector<float> sample;
    for (int cell = 0; values.count() > 0 && cell < cells.width * cells.height; ++cell)
        sample.push_back(static_cast<float>(values.at(cells.positionOf(cell))));
    return sample;
}

Picture coloured(const Cells& cells, const std::vector<float>& values, const ColourScale& scale) {
    Picture image{cells.width, cells.height};
    for (const float value : values)
        image.pixels.push_back(std::isfinite(value) ? scale.colourOf(value) : PictureStyle{}.oddity);
    return image;
}

}  // namespace

std::array<Picture, 3> thumbnailsOf(const Values& reference, const Values& other, const Locations* mismatches) {
    const std::vector<float> sample = cellValuesOf(reference);
    const ColourScale scale = thumbnailScaleOf(sample, false);
    std::array<Picture, 3> images{coloured(Cells(reference.shape()), sample, scale),
                                  coloured(Cells(other.shape()), cellValuesOf(other), scale)};
    if (mismatches == nullptr || images[1].pixels.empty()) return images;
    const Cells cells(mismatches->shape);
    images[2] = {cells.width, cells.height};
    for (int cell = 0; cell < cells.width * cells.height; ++cell)
        images[2].pixels.push_back(mismatches->cells[cell] ? 0xFFB01C30 : 0xFFEEEFF1);
    return images;
}

Plot::Axis countingAxis(std::string title, std::int64_t last) {
    const double margin = 0.5 + static_cast<double>(last) / 50;
    Plot::Axis axis{std::move(title), -margin, static_cast<double>(last) + margin};
    const auto step = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(last / 6 + 1)));
    for (std::int64_t tick = 0; tick <= last; tick += step) axis.ticks.emplace_back(tick, std::to_string(tick));
    return axis;
}

Plot::Axis errorAxis() {
    return {"relative error", kExactLevel - 0.5, 1, {{kExactLevel, "exact"}, {-4, "0.01%"}, {-2, "1%"}, {0, "100%"}}};
}

void addError(Plot& plot, std::int64_t place, std::optional<double> error, Plot::Mark mark, std::size_t pair) {
    const double level = !error        ? kUnmeasuredLevel
                         : *error == 0 ? kExactLevel
                                       : std::clamp(std::log10(*error), kExactLevel + 0.7, kHighestLevel);
    plot.points.push_back({static_cast<double>(place), level, mark, static_cast<std::int64_t>(pair)});
    if (error || plot.y.high > kUnmeasuredLevel) return;
    plot.y.high = kUnmeasuredLevel + 0.6;
    plot.y.ticks.emplace_back(kUnmeasuredLevel, "no figure");
}

}  // namespace layoutscope
