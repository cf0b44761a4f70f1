#include "core/report/audit_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/report/audit_pictures.h"
#include "core/report/html.h"

namespace layoutscope::auditing {
namespace {

using namespace html;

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
    std::string html = pageStart("Audit", *audit.reference, *audit.other, audit.ok(),
                                 (audit.ok() ? "Passed: " : "Failed: ") + summaryOf(audit));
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
