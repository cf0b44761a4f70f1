#include "core/report/notebook.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/convert/slots.h"
#include "core/report/html.h"
#include "core/report/pair_pictures.h"
#include "core/teach/miniature.h"
#include "core/view/grid.h"

namespace layoutscope {
namespace {

using html::escaped;
using html::imageTag;

constexpr std::size_t kMostNotebookRows = 200;
constexpr std::int64_t kThumbnailPx = 160;

/// Cells are large enough for their numbers up to so many columns. Past that they share a fixed width.
constexpr std::int64_t kMostNumberedColumns = 64;
constexpr std::int64_t kNumberedCellPx = 20;
constexpr std::int64_t kUnnumberedWidthPx = 640;

std::string tableHtml(const Table& table) {
    const std::size_t shown = std::min(table.rows.size(), kMostNotebookRows);
    std::vector<bool> used;
    for (const Row& row : table.rows) {
        used.resize(std::max(used.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) used[i] = used[i] || !row[i].empty();
    }
    const auto rowHtml = [&](const Row& row, std::string_view tag) {
        std::string html = "<tr>";
        for (std::size_t i = 0; i < std::min(row.size(), used.size()); ++i) {
            if (used[i])
                html += fmt::format(R"(<{0} style="text-align:left;padding:2px 10px">{1}</{0}>)", tag, escaped(row[i]));
        }
        return html + "</tr>";
    };
    std::string html = R"(<table style="margin:6px 0">)";
    if (!table.headings.empty()) html += rowHtml(table.headings, "th");
    for (std::size_t i = 0; i < shown; ++i) html += rowHtml(table.rows[i], "td");
    html += "</table>";
    if (shown == table.rows.size()) return html;
    return html + fmt::format("<div>And {} more rows, which print() shows.</div>", table.rows.size() - shown);
}

/// It shrinks a little to fit beside another, and otherwise goes below.
std::string captioned(const std::string& picture, std::int64_t widthPx, std::string_view caption) {
    return fmt::format(R"(<div style="flex:{0} 1 {1}px;max-width:{2}px"><div style="opacity:.7">{3}</div>{4}</div>)",
                       widthPx, widthPx * 2 / 3, std::max(widthPx, kThumbnailPx), escaped(caption), picture);
}

std::string sideBySide(const std::string& pictures) {
    return fmt::format(R"(<div style="display:flex;flex-wrap:wrap;gap:8px 20px;margin:8px 0">{}</div>)", pictures);
}

std::string_view inkOn(Argb colour) {
    const Argb brightness = (3 * (colour >> 16 & 255) + 6 * (colour >> 8 & 255) + (colour & 255)) / 10;
    return brightness > 128 ? "#000" : "#fff";
}

/// After how many elements the colours repeat. Where elements move only within their row, as under a swizzle, colours
/// that ran over the whole tensor would not show that.
std::int64_t colourPeriodOf(const Layout& layout) {
    const std::int64_t row = layout.shape().empty() ? 1 : layout.shape().back();
    const std::vector<std::int64_t> slots = slotsOfElements(layout);
    for (std::int64_t position = 0; position < std::ssize(slots); ++position) {
        if (slots[position] / row != position / row) return layout.elementCount();
    }
    return row;
}

/// The slots of a layout, each with the colour and the row-major position of its element. Tiles lie a little apart.
std::string slotsPicture(const Layout& layout, std::int64_t colourPeriod, std::string_view caption) {
    const std::array ends{0.0, static_cast<double>(colourPeriod - 1)};
    const ColourScale scale(ColourMap::Sequential, Statistics::of(ends), false);
    const Grid grid(layout.deviceShape(), defaultArrangement(deviceAxes(layout), false), 1.5);
    const bool numbered = grid.columnCount() <= kMostNumberedColumns && layout.elementCount() <= 10'000;
    const std::int64_t cellPx =
        numbered ? kNumberedCellPx : std::max<std::int64_t>(kUnnumberedWidthPx / grid.columnCount(), 2);
    const auto pxOf = [&](std::int64_t cell, std::int64_t cellsInTile) {
        return cell * cellPx + (cellsInTile > 1 ? cell / cellsInTile * (cellPx / 3 + 1) : 0);
    };
    const std::int64_t sidePx = cellPx - (cellPx >= kSmallestRuledCellPx ? 1 : 0);
    std::string cells;
    for (std::int64_t row = 0; row < grid.rowCount(); ++row) {
        for (std::int64_t column = 0; column < grid.columnCount(); ++column) {
            const std::int64_t slot = grid.runAt({row, column}).slot;
            if (slot < 0) continue;
            const std::int64_t x = pxOf(column, grid.columns().count);
            const std::int64_t y = pxOf(row, grid.rows().count);
            const std::optional<Index> index = layout.indexAt(slot);
            if (!index) {
                cells += fmt::format(R"(<path d="M{0} {1}h{2}v{2}h-{2}zm0 {2}l{2} -{2}" fill="#8882" stroke="#8885"/>)",
                                     x, y, sidePx);
                continue;
            }
            const std::int64_t position = flatten(layout.shape(), *index);
            const Argb colour = scale.colourOf(static_cast<double>(position % colourPeriod));
            cells +=
                fmt::format(R"(<path d="M{0} {1}h{2}v{2}h-{2}z" fill="#{3:06x}"/>)", x, y, sidePx, colour & 0xFFFFFF);
            if (numbered) {
                cells += fmt::format(R"(<text x="{}.5" y="{}" fill="{}">{}</text>)", x + sidePx / 2, y + sidePx / 2 + 4,
                                     inkOn(colour), position);
            }
        }
    }
    const std::int64_t widthPx = pxOf(grid.columnCount() - 1, grid.columns().count) + cellPx;
    const std::int64_t heightPx = pxOf(grid.rowCount() - 1, grid.rows().count) + cellPx;
    const std::string svg = fmt::format(R"(<svg width="{0}" viewBox="0 0 {0} {1}" style="max-width:100%;height:auto" )"
                                        R"(font-family="sans-serif" font-size="{2}" text-anchor="middle">{3}</svg>)",
                                        widthPx, heightPx, layout.elementCount() > 1000 ? 7 : 9, cells);
    return captioned(svg, widthPx, caption);
}

std::string thumbnailsHtml(const std::array<Picture, 3>& pictures, const std::array<std::string_view, 3>& titles) {
    constexpr std::string_view kStyle =
        R"(style="width:100%;aspect-ratio:1;image-rendering:pixelated;outline:1px solid #8884" )";
    std::string html;
    for (std::size_t i = 0; i < pictures.size(); ++i) {
        std::string image = imageTag(pictures[i], titles[i]);
        if (!image.empty()) html += captioned(image.insert(image.find(' ') + 1, kStyle), kThumbnailPx, titles[i]);
    }
    return sideBySide(html);
}

}  // namespace

std::string notebookHtml(const TextReport& report, const std::string& figure) {
    std::string html = "<div>";
    std::string lines;
    const auto endLines = [&] {
        if (!trim(lines).empty())
            html += fmt::format(R"(<pre style="margin:6px 0;white-space:pre-wrap">{}</pre>)", escaped(trim(lines)));
        lines.clear();
    };
    const auto* headline = report.empty() ? nullptr : std::get_if<std::string>(&report.front());
    if (headline != nullptr) html += fmt::format("<div><b>{}</b></div>", escaped(*headline));
    html += figure;
    for (const auto& part : std::span(report).subspan(headline != nullptr ? 1 : 0)) {
        if (const auto* table = std::get_if<Table>(&part)) {
            endLines();
            html += tableHtml(*table);
        } else {
            lines += std::get<std::string>(part) + "\n";
        }
    }
    endLines();
    return html + "</div>";
}

std::string pairFigure(const Values& reference, const Values& other, const Locations* wrong) {
    return thumbnailsHtml(thumbnailsOf(reference, other, wrong), kThumbnailTitles);
}

std::string explanationFigure(const Explanation& explanation, const Values& reference, const Suspect& suspect) {
    if (explanation.candidates.empty()) return suspect.labelled ? pairFigure(reference, suspect.tensor, nullptr) : "";
    const Candidate& best = explanation.candidates.front();
    const Locations* wrong = best.isComplete() ? nullptr : &best.mismatches;
    if (suspect.labelled && !best.has(Fault::WrongDType) && !best.has(Fault::ByteOrder))
        return pairFigure(reference, suspect.tensor, wrong);
    std::array titles = kThumbnailTitles;
    titles[1] = "other, as found";
    return thumbnailsHtml(thumbnailsOf(reference, tensorUnder(suspect, best), wrong), titles);
}

std::string layoutFigure(const Layout& layout, DType dtype) {
    if (layout.elementCount() == 0) return "";
    const Tensor oneValue({.storage = std::make_shared<Buffer>(unpackedBytesOf(dtype)),
                           .dtype = dtype,
                           .shape = layout.shape(),
                           .strideElems = std::vector<std::int64_t>(layout.shape().size(), 0)});
    const std::optional<teach::LayoutPair> drawn = teach::miniatureOf({oneValue, layout, dtype});
    if (!drawn) return "";
    const auto& [logical, device] = *drawn;
    const std::int64_t period = colourPeriodOf(device);
    std::vector<std::string> axes;
    for (const DeviceAxis& axis : deviceAxes(device)) axes.push_back(axis.name);
    const std::string host =
        fmt::format("host {}{}", shapeText(logical.shape()),
                    logical.shape() == layout.shape() ? "" : ", a smaller shape in the same layout");
    const std::string buffer = fmt::format("device {}: {}", shapeText(device.deviceShape()), join(axes, " "));
    return sideBySide(slotsPicture(logical, period, host) + slotsPicture(device, period, buffer));
}

}  // namespace layoutscope
