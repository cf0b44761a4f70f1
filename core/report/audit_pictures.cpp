#include "core/report/audit_pictures.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/analysis/audit/siblings.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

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
    return layoutscope::thumbnailsOf(pair.reference.values(), pair.other.values(),
                                     result.reading ? &result.reading->mismatches : nullptr);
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
    m_plot.y = errorAxis();
    for (std::size_t i = 0; i < audit.pairs.size(); ++i) {
        if (audit.pairs[i].result) add(i, *audit.pairs[i].result);
    }
}

void ErrorByLayer::add(std::size_t pair, const PairResult& result) {
    addError(m_plot, m_places[pair], result.error(), result.ok ? Plot::Mark::Fine : Plot::Mark::Wrong, pair);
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
