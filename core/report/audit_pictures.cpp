#include "core/report/audit_pictures.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

SmallImage coloured(const Thumbnail& thumbnail, const ColourScale& scale) {
    if (thumbnail.values.empty()) return {};
    SmallImage image{thumbnail.cells.width, thumbnail.cells.height};
    for (const float value : thumbnail.values)
        image.pixels.push_back(std::isfinite(value) ? scale.colourOf(value) : PictureStyle{}.oddity);
    return image;
}

/// From 0 to `last`, with ticks at powers of two.
Plot::Axis countingAxis(std::string title, std::int64_t last) {
    const double margin = 0.5 + static_cast<double>(last) / 50;
    Plot::Axis axis{std::move(title), -margin, static_cast<double>(last) + margin};
    const auto step = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(last / 6 + 1)));
    for (std::int64_t tick = 0; tick <= last; tick += step) axis.ticks.emplace_back(tick, std::to_string(tick));
    return axis;
}

std::optional<std::int64_t> layerOf(const AuditedPair& pair) {
    constexpr std::int64_t kMostLayers = 10000;
    for (const std::string& scope : nameScopes(pair.reference.entry->name)) {
        if (const auto number = parseInteger(scope); number && *number >= 0 && *number < kMostLayers) return number;
    }
    return std::nullopt;
}

}  // namespace

std::array<SmallImage, 3> thumbnailsOf(const PairResult& result, bool dark) {
    // The scale leaves the farthest values out, or one outlier would wash the picture out.
    std::vector<double> values;
    std::ranges::copy_if(result.referenceThumbnail.values, std::back_inserter(values),
                         [](float value) { return std::isfinite(value); });
    std::ranges::sort(values);
    const std::size_t outliers = values.size() / 100;
    const ColourScale scale(ColourMap::Automatic,
                            Statistics::of(std::span(values).subspan(outliers, values.size() - 2 * outliers)), dark);
    std::array<SmallImage, 3> images{coloured(result.referenceThumbnail, scale),
                                     coloured(result.otherThumbnail, scale)};
    if (!result.reading || images[1].pixels.empty()) return images;
    const Cells cells(result.reading->mismatches.shape);
    images[2] = {cells.width, cells.height};
    images[2].pixels.resize(static_cast<std::size_t>(cells.width) * cells.height);
    for (std::size_t cell = 0; cell < images[2].pixels.size(); ++cell) {
        const bool wrong = result.reading->mismatches.cells[cell];
        images[2].pixels[cell] = dark ? (wrong ? 0xFFFF8E7E : 0xFF30343C) : (wrong ? 0xFFB01C30 : 0xFFEEEFF1);
    }
    return images;
}

Plot errorByLayer(const Audit& audit) {
    constexpr double kExact = -6;
    std::set<std::int64_t> layers;
    for (const AuditedPair& pair : audit.pairs) {
        if (const auto layer = layerOf(pair)) layers.insert(*layer);
    }
    const bool layered = layers.size() > 1;
    // Tensors outside the layers, such as embeddings, come after the last.
    const std::int64_t beyond = layered ? *layers.rbegin() + 1 : 0;
    Plot plot{.y = {"relative error", kExact - 0.5, 1, {{kExact, "exact"}, {-4, "0.01%"}, {-2, "1%"}, {0, "100%"}}}};
    std::int64_t last = 0;
    for (std::size_t i = 0; i < audit.pairs.size(); ++i) {
        const std::int64_t x = layered ? layerOf(audit.pairs[i]).value_or(beyond) : static_cast<std::int64_t>(i);
        last = std::max(last, x);
        const std::optional<PairResult>& result = audit.pairs[i].result;
        if (!result) continue;
        // What could not be measured, as when every value is NaN, must not look exact.
        const bool unmeasured = !result->reading || (result->reading->mismatched > 0 && result->reading->rmse == 0);
        const double error = unmeasured ? 1 : result->reading->relativeError();
        plot.points.push_back({static_cast<double>(x),
                               error == 0 ? kExact : std::clamp(std::log10(error), kExact + 0.7, 0.7),
                               result->ok ? Plot::Mark::Fine : Plot::Mark::Wrong, i});
    }
    plot.x = countingAxis(layered ? "layer" : "tensor", last);
    if (layered && last == beyond) {
        std::erase_if(plot.x.ticks, [&](const auto& tick) { return tick.first > static_cast<double>(last) * 0.92; });
        plot.x.ticks.emplace_back(beyond, "rest");
    }
    return plot;
}

Plot rowAgainstRow(const AuditedPair& pair) {
    constexpr std::int64_t kMostRows = 600;
    const Shape shape = pair.reference.shape();
    if (!pair.result || pair.result->layout() == nullptr || shape.empty() || elementCount(shape) == 0) return {};
    const Layout& found = *pair.result->layout();
    const Cells cells(pair.other.shape());
    const std::int64_t rows = cells.rows > 1 ? cells.rows : cells.columns;
    const std::int64_t pitch = cells.rows > 1 ? cells.columns : 1;
    const std::int64_t shown = std::min(rows, kMostRows);
    // After a transposition, the other's rows run along another axis of the reference.
    const std::optional<Index> lastRow = found.indexAt((rows - 1) * pitch);
    const std::size_t axis = lastRow ? std::ranges::max_element(*lastRow) - lastRow->begin() : 0;
    Plot plot;
    std::int64_t highest = 0;
    const auto add = [&](const Layout& layout, Plot::Mark mark) {
        for (std::int64_t row = 0; row < shown && layout.slotCount() == rows * pitch; ++row) {
            const std::optional<Index> index = layout.indexAt(row * pitch);
            if (!index) continue;
            plot.points.push_back({static_cast<double>(row), static_cast<double>((*index)[axis]), mark});
            highest = std::max(highest, (*index)[axis]);
        }
    };
    const bool departs = !pair.result->inExpectedOrder && !pair.expectation.layouts.empty();
    if (departs) add(pair.expectation.layouts[0], Plot::Mark::Expected);
    add(found, departs ? Plot::Mark::Wrong : Plot::Mark::Fine);
    plot.x = countingAxis(shown < rows ? fmt::format("row of the other (the first {})", shown) : "row of the other",
                          shown - 1);
    plot.y = countingAxis(axis == 0           ? "row of the reference"
                          : shape.size() == 2 ? "column of the reference"
                                              : fmt::format("axis {} of the reference", axis),
                          highest);
    return plot;
}

}  // namespace layoutscope::auditing
