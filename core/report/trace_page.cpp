#include <fmt/core.h>

#include "core/analysis/measure/measure.h"
#include "core/base/text.h"
#include "core/report/html.h"
#include "core/report/pair_pictures.h"
#include "core/report/trace_words.h"

namespace layoutscope::tracing {
namespace {

using namespace html;

std::string picturesOf(const Trace& trace, const TracedPair& pair) {
    if (!pair.reading) return "";
    Values reference = valuesOfDump(*pair.reference->entry, trace.reference->raw);
    Values other = decodedCopyOf(alignedOther(*trace.other, pair), pair.reading->rescale);
    Tolerance tolerance = pair.noiseTolerance();
    tolerance.absolute /= pair.reading->rescale.scale;
    const auto measureAll = [&] {
        return measure(reference, {Layout::plain(reference.shape())}, other, tolerance, {.worstCount = 1});
    };
    std::optional<Measurement> measured = pair.state == LayerState::Bad ? std::optional(measureAll()) : std::nullopt;
    // Of feature maps, one is drawn: the worst of a bad layer, or else the first.
    const Shape shape = reference.shape();
    if (shape.size() >= 4 && reference.count() > 0 && shape.back() > 1) {
        for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) {
            const std::int64_t index = measured && !measured->worst.empty() ? measured->worst[0].index[axis] : 0;
            for (Values* values : {&reference, &other}) *values = values->slice(axis, index, 1);
        }
        if (measured) measured = measureAll();
    }
    const std::array<Picture, 3> images = thumbnailsOf(reference, other, measured ? &measured->mismatches : nullptr);
    std::string tags;
    for (std::size_t i = 0; i < images.size(); ++i) tags += imageTag(images[i], kThumbnailTitles[i]);
    return tags;
}

std::string rowOf(const Trace& trace, std::size_t index, bool illustrated) {
    const TracedPair& pair = trace.pairs[index];
    constexpr std::array kClasses{"ok", "fail", "muted"};
    return fmt::format(
        "<tr><td class=\"muted\">{}<td><b "
        "class=\"{}\">{}</b><td><code>{}</code><br><small>{}</small><td><code>{}</code><br>"
        "<small>{}</small><td>{}<td>{}<td class=\"pictures\">{}\n",
        index, kClasses.at(static_cast<std::size_t>(pair.state)), nameOf(pair.state),
        escaped(pair.reference->name.title), shapeText(auditing::Piece{pair.reference->entry}.shape()),
        escaped(pair.other->name.title), escaped(readingText(pair)),
        pair.state == LayerState::Downstream ? "" : escaped(summaryOf(trace, index)), escaped(errorText(pair)),
        illustrated ? picturesOf(trace, pair) : "");
}

std::string listOf(std::string_view heading, const std::vector<const Layer*>& layers) {
    if (layers.empty()) return "";
    std::string html = fmt::format("<h2>{}</h2>\n<p>", heading);
    std::size_t shown = 0;
    for (; shown < layers.size() && html.size() < kMostListBytes; ++shown)
        html += fmt::format("{}<code>{}</code>", shown > 0 ? ", " : "", escaped(layers[shown]->name.title));
    return html + "</p>\n" + restOf(layers.size() - shown);
}

}  // namespace

std::string tracePage(const Trace& trace) {
    constexpr std::string_view kTableStart =
        "<table><tr><th><th><th>reference<th>other<th>what happened<th>error<th>reference, other, wrong values\n";
    std::string html =
        pageStart("Trace", *trace.reference->listing, *trace.other->listing, trace.ok(), headlineOf(trace));
    html += fmt::format("<p>{}</p>\n", escaped(join(findingsOf(trace), " ")));
    if (trace.culprit) html += fmt::format("{}{}</table>\n", kTableStart, rowOf(trace, trace.culprit->pair, true));
    html += "<h2>Error by layer</h2>\n" + svgOf(errorByLayer(trace), 900, 220);
    html += fmt::format("\n<p class=\"muted\">{}{}</p>\n",
                        trace.culprit ? "× is a bad layer, and ○ one downstream of it. " : "",
                        escaped(join(methodsOf(trace), " ")));
    html += fmt::format("<h2>Layers</h2>\n{}", kTableStart);
    std::size_t shown = 0;
    for (; shown < trace.pairs.size() && html.size() < kMostPairBytes; ++shown)
        html += rowOf(trace, shown, html.size() < kMostIllustratedBytes);
    return html + "</table>\n" + restOf(trace.pairs.size() - shown) + listOf("Not checked", trace.unchecked) +
           listOf("Fused away", trace.fusedAway) + listOf("Only in the other run", trace.onlyInOther) + "</html>\n";
}

}  // namespace layoutscope::tracing
