#include "core/report/audit_page.h"

#include <png.h>

#include <algorithm>
#include <set>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/names.h"
#include "core/report/audit_pictures.h"

namespace layoutscope::auditing {
namespace {

/// A page stays under 10 MB: past these sizes, rows lose their pictures, and then are only counted.
constexpr std::size_t kMostIllustratedBytes = 4'000'000;
constexpr std::size_t kMostPairBytes = 8'000'000;
constexpr std::size_t kMostListBytes = 400'000;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 14px/1.45 system-ui, sans-serif; color: #1d2330; background: #fff; max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 1.6em 0 .4em }
ul { list-style: none; padding-left: 3.6em } li b { float: left; margin-left: -3.6em } li, p { overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100% } th { text-align: left; color: #667085; font-weight: normal }
td, th { padding: 5px 12px 5px 0; border-bottom: 1px solid #e4e7ec; vertical-align: top }
td > code { display: inline-block; width: max-content; max-width: min(25em, 24vw) }
code { font: 12.5px ui-monospace, monospace; overflow-wrap: anywhere } small, .muted { color: #667085 }
img { width: 56px; height: 56px; margin-right: 4px; image-rendering: pixelated; border: 1px solid #e4e7ec }
.pictures { white-space: nowrap } summary { cursor: pointer; color: #1f5fa8 } svg { max-width: 100% }
.fail { color: #b01c30 } .note { color: #946200 } .ok { color: #1f5fa8 }
</style>
)";

std::string escaped(std::string_view text) {
    std::string html;
    for (const char c : validUtf8(text)) {
        const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
        html += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    }
    return html;
}

std::string base64(std::span<const std::uint8_t> bytes) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (std::size_t at = 0; at < bytes.size(); at += 3) {
        unsigned bits = 0;
        for (std::size_t i = 0; i < 3; ++i) bits = bits << 8 | (at + i < bytes.size() ? bytes[at + i] : 0);
        for (std::size_t i = 0; i < 4; ++i) text += at + i <= bytes.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
    }
    return text;
}

std::string imageTag(const Picture& image, std::string_view title) {
    if (image.pixels.empty()) return "";
    png_image png{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(image.width),
                  .height = static_cast<png_uint_32>(image.height),
                  .format = PNG_FORMAT_BGRA};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    std::vector<std::uint8_t> bytes(size);
    if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr) == 0) {
        fail("a picture could not be encoded: {}", static_cast<const char*>(png.message));
    }
    return fmt::format(R"(<img alt="{0}" title="{0}" src="data:image/png;base64,{1}">)", title,
                       base64({bytes.data(), size}));
}

std::string svgOf(const Plot& plot, int width, int height) {
    constexpr int kLeft = 74;
    const int bottom = height - 36;
    const auto xOf = [&](double x) {
        return kLeft + (x - plot.x.low) / (plot.x.high - plot.x.low) * (width - kLeft - 12);
    };
    const auto yOf = [&](double y) { return bottom - (y - plot.y.low) / (plot.y.high - plot.y.low) * (bottom - 4); };
    std::string svg =
        fmt::format(R"(<svg width="{0}" viewBox="0 0 {0} {1}" font-size="11" fill="#667085">)", width, height);
    std::string grid;
    for (const auto& [x, label] : plot.x.ticks) {
        svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", xOf(x), bottom + 14, label);
    }
    for (const auto& [y, label] : plot.y.ticks) {
        svg += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 5, yOf(y) + 4, label);
        grid += fmt::format("M{} {:.1f}H{}", kLeft, yOf(y), width - 12);
    }
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", (kLeft + width) / 2, height - 5,
                       plot.x.title);
    svg += fmt::format(R"svg(<text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
                       bottom / 2, plot.y.title);
    constexpr std::array<std::string_view, 3> kShapes{"h.01", "m-3-3l6 6m0-6l-6 6", "m-3 0a3 3 0 1 0 0-.1"};
    std::array<std::string, 3> marks;
    for (const Plot::Point& point : plot.points) {
        const auto mark = static_cast<std::size_t>(point.mark);
        marks[mark] += fmt::format("M{:.1f} {:.1f}{}", xOf(point.x), yOf(point.y), kShapes[mark]);
    }
    return svg +
           fmt::format(
               R"(<g fill="none" stroke-linecap="round"><path stroke="#e4e7ec" d="{}"/><path stroke="#667085" d="{}"/>)"
               R"(<path stroke="#1f5fa8" stroke-width="5" d="{}"/><path stroke="#b01c30" stroke-width="1.5" d="{}"/></g></svg>)",
               grid, marks[2], marks[0], marks[1]);
}

std::string badgeOf(Severity kind) {
    return fmt::format(R"(<b class="{0}">{0}</b> )", nameOf(kind));
}

std::string cellOf(const Piece& piece, bool computed = false) {
    return fmt::format("<td><code>{}</code><br><small>{} {}</small>", escaped(piece.title()),
                       computed ? "computed," : escaped(piece.storage()), shapeText(piece.shape()));
}

/// A plot is open only in the first row that has its headline.
std::string rowOf(const AuditedPair& pair, bool illustrated, std::set<std::string>& headlines) {
    const PairResult& result = *pair.result;
    std::string html = "<tr><td>" + badgeOf(severityOf(pair));
    const bool computed = !computedWords(pair).empty();
    html += cellOf(pair.reference, computed && !pair.expectation.computesOther) +
            cellOf(pair.other, computed && pair.expectation.computesOther) + "<td>" + escaped(summaryOf(pair));
    if (!pair.siblingStorage.empty())
        html += fmt::format(R"(<br><span class="note">{}</span>)", escaped(oddityOf(pair)));
    if (!illustrated) return fmt::format("{}<td>{}<td>\n", html, errorText(result));
    const Plot rows = rowAgainstRow(pair);
    if (!rows.points.empty() && (result.verdict != Verdict::Match || !result.ok)) {
        const bool both = rows.points.front().mark == Plot::Mark::Expected;
        html += fmt::format("<details{}><summary>rows</summary><code>{}</code><br>{}{}</details>",
                            both && headlines.insert(headlineOf(pair)).second ? " open" : "",
                            escaped(result.layout()->text()), svgOf(rows, 340, 240),
                            both ? "<br><small>× found, ○ expected</small>" : "");
    }
    html += fmt::format(R"(<td>{}<td class="pictures">)", errorText(result));
    const std::array<Picture, 3> images = thumbnailsOf(pair);
    for (std::size_t i = 0; i < images.size(); ++i) html += imageTag(images[i], kThumbnailTitles[i]);
    return html + "\n";
}

std::string restOf(std::size_t count) {
    return count == 0 ? "" : fmt::format("<p class=\"muted\">And {} more, which --json lists.</p>\n", count);
}

std::string listOf(std::string_view heading, const Entries& entries) {
    if (entries.empty()) return "";
    std::string html = fmt::format("<h2>{}</h2><table>", heading);
    std::size_t shown = 0;
    for (; shown < entries.size() && html.size() < kMostListBytes; ++shown)
        html += "<tr>" + cellOf({entries[shown]}) + "<td>" + escaped(entries[shown]->unsupported) + "\n";
    return html + "</table>\n" + restOf(entries.size() - shown);
}

}  // namespace

std::string auditPage(const Audit& audit) {
    const std::string subject =
        escaped(fmt::format("{} → {}", audit.reference->path.string(), audit.other->path.string()));
    std::string html = fmt::format(
        "{}<title>Audit of {}</title>\n<h1 class=\"{}\">{}</h1>\n<p class=\"muted\">{}</p>\n", kHead, subject,
        audit.ok() ? "ok" : "fail", (audit.ok() ? "Passed: " : "Failed: ") + escaped(summaryOf(audit)), subject);
    html += fmt::format("<p>Expected: {}.</p>\n<ul>\n", escaped(join(expectationsOf(audit), "; ")));
    for (const Finding& finding : findingsOf(audit)) {
        if (html.size() < kMostListBytes) html += "<li>" + badgeOf(finding.kind) + escaped(finding.text) + "\n";
    }
    html += "</ul>\n<h2>Error by layer</h2>\n" + svgOf(ErrorByLayer(audit).plot(), 900, 220);
    html +=
        "\n<h2>Pairs</h2>\n<table><tr><th><th>reference<th>other<th>what happened<th>error<th>reference, other, wrong "
        "values\n";
    std::set<std::string> headlines;
    std::size_t hidden = 0;
    for (const bool ok : {false, true}) {
        for (const AuditedPair& pair : audit.pairs) {
            if (pair.result->ok != ok) continue;
            if (html.size() < kMostPairBytes) {
                html += rowOf(pair, html.size() < kMostIllustratedBytes, headlines);
            } else {
                ++hidden;
            }
        }
    }
    return html + "</table>\n" + restOf(hidden) + listOf("Only in the reference", audit.unpairedReferences) +
           listOf("Not in the reference", audit.unpairedOthers) + listOf("Left out", audit.ignored) + "</html>\n";
}

}  // namespace layoutscope::auditing
