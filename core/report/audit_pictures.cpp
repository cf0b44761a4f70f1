#include "core/report/audit_pictures.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "core/analysis/audit/siblings.h"
#include "core/base/text.h"
#include "core/view/preview.h"

namespace layoutscope::auditing {
namespace {

/// Places on the axis of errors, which is their logarithm.
constexpr double kExactLevel = -6;
constexpr double kHighestLevel = 0.5;
constexpr double kUnmeasuredLevel = 2;

/// One value from each of its cells.
std::vector<float> cellValuesOf(const Piece& piece) {
    const Values values = piece.values();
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
        // What follows "layer2" or "enc1" counts within that stage. A model's name, as "gpt2", has its layers further
        // in.
        if (!scope.empty() && isDigit(scope.back()) &&
            numbersOf(pair.reference.entry->name.substr(0, scope.size() + 2)).size() > 1)
            break;
    }
    return std::nullopt;
}

}  // namespace

std::array<Picture, 3> thumbnailsOf(const AuditedPair& pair) {
    const PairResult& result = *pair.result;
    if (result.unreadable) return {};
    const std::vector<float> reference = cellValuesOf(pair.reference);
    const ColourScale scale = thumbnailScaleOf(reference, false);
    std::array<Picture, 3> images{coloured(Cells(pair.reference.shape()), reference, scale),
                                  coloured(Cells(pair.other.shape()), cellValuesOf(pair.other), scale)};
    if (!result.reading || images[1].pixels.empty()) return images;
    const Cells cells(result.reading->mismatches.shape);
    images[2] = {cells.width, cells.height};
    for (int cell = 0; cell < cells.width * cells.height; ++cell)
        images[2].pixels.push_back(result.reading->mismatches.cells[cell] ? 0xFFB01C30 : 0xFFEEEFF1);
    return images;
}

ErrorByLayer::ErrorByLayer(const Audit& audit) {
    std::set<std::int64_t> layers;
    for (const AuditedPair& pair : audit.pairs) m_places.push_back(layerOf(pair).value_or(-1));
    std::ranges::copy_if(m_places, std::inserter(layers, layers.end()), [](std::int64_t layer) { return layer >= 0; });
    const bool layered = layers.size() > 1;
    // Tensors outside the layers, such as embeddings, come after the last.
    const std::int64_t beyond = layered ? *layers.rbegin() + 1 : 0;
    std::ranges::replace(m_places, -1, beyond);
    if (!layered) std::iota(m_places.begin(), m_places.end(), 0);

    const std::int64_t last = m_places.empty() ? 0 : std::ranges::max(m_places);
    m_plot.x = countingAxis(layered ? "layer" : "tensor", last);
    if (layered && last == beyond) {
        std::erase_if(m_plot.x.ticks, [&](const auto& tick) { return tick.first > static_cast<double>(last) * 0.92; });
        m_plot.x.ticks.emplace_back(beyond, "rest");
    }
    m_plot.y = {
        "relative error", kExactLevel - 0.5, 1, {{kExactLevel, "exact"}, {-4, "0.01%"}, {-2, "1%"}, {0, "100%"}}};
    for (std::size_t i = 0; i < audit.pairs.size(); ++i) {
        if (audit.pairs[i].result) add(i, *audit.pairs[i].result);
    }
}

void ErrorByLayer::add(std::size_t pair, const PairResult& result) {
    const bool unmeasured = !result.error();
    const double error = result.error().value_or(0);
    const double level = error == 0 ? kExactLevel : std::clamp(std::log10(error), kExactLevel + 0.7, kHighestLevel);
    m_plot.points.push_back({static_cast<double>(m_places[pair]), unmeasured ? kUnmeasuredLevel : level,
                             result.ok ? Plot::Mark::Fine : Plot::Mark::Wrong, static_cast<std::int64_t>(pair)});
    if (!unmeasured || m_plot.y.high > kUnmeasuredLevel) return;
    m_plot.y.high = kUnmeasuredLevel + 0.6;
    m_plot.y.ticks.emplace_back(kUnmeasuredLevel, "no figure");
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
