#include "core/report/trace_words.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/report/explanation_words.h"
#include "core/report/layout_words.h"
#include "core/report/pair_pictures.h"
#include "core/report/where.h"

namespace layoutscope::tracing {
namespace {

constexpr int kScaleDigits = 3;
constexpr std::size_t kMostNamedLayers = 4;
constexpr std::size_t kMostNamedReadings = 3;
/// Below this, the two hardly have anything in common.
constexpr double kUnrelatedCosine = 0.3;
constexpr double kLoudNoise = 0.25;
/// A longer stretch without a pair is pointed out.
constexpr std::size_t kLongestFusion = 12;
/// Weights of few bits leave an error between these two, from one of the first pairs on.
constexpr std::size_t kLastAdvised = 8;
constexpr double kFinestAdvised = 0.05;
constexpr double kCoarsestNoise = 0.15;

std::string titleOf(const Layer& layer) {
    return layer.name.title.empty() ? "(unnamed)" : layer.name.title;
}

/// "a, b and c", or the first and the last of many.
std::string titlesOf(const std::vector<const Layer*>& layers) {
    if (layers.size() > kMostNamedLayers)
        return fmt::format("{} to {}", titleOf(*layers.front()), titleOf(*layers.back()));
    std::string text;
    for (std::size_t i = 0; i < layers.size(); ++i)
        text += (i == 0 ? "" : i + 1 == layers.size() ? " and " : ", ") + titleOf(*layers[i]);
    return text;
}

std::string sizeOf(const TensorEntry& entry) {
    return entry.raw ? counted(entry.shape[0], "byte", "bytes")
                     : "the shape " + shapeText(auditing::Piece{&entry}.shape());
}

std::string shareText(double error) {
    return error == 0 ? "0" : percentText(error);
}

/// Empty if none is known.
std::string causeClause(const TracedPair& pair, const Culprit& culprit) {
    const LayerFault& fault = culprit.fault;
    if (culprit.isOnlyPadding) return counted(pair.dirtyPadding, "padding slot is", "padding slots are") + " not zero";
    if (!pair.reading)
        return fmt::format("its dump has {}, which does not suit the reference's {}", sizeOf(*pair.other->entry),
                           shapeText(auditing::Piece{pair.reference->entry}.shape()));
    if (pair.broken > 0) return counted(pair.broken, "value is", "values are") + " NaN or infinite on one side only";
    if (fault.constant) return fmt::format("every value is {:.4g}", *fault.constant + 0.0);
    if (culprit.twin != nullptr) return "it holds the values of " + titleOf(*culprit.twin);
    if (!fault.cause) return "";
    const Candidate& cause = *fault.cause;
    std::vector<std::string> clauses;
    if (cause.changes) clauses.push_back(causeWords(cause));
    if (!sameBytes(cause.layout, Layout::plain(cause.layout.shape()))) {
        clauses.push_back(cause.layout.shape().size() == 2
                              ? "its values are " + orderWords(cause.layout)
                              : fmt::format("its values are rearranged ({})", describeFoundLayout(cause.layout)));
    }
    if (cause.rescale != Rescale{}) clauses.push_back("its values are " + rescaleWords(cause.rescale, kScaleDigits));
    if (cause.missing > 0)
        clauses.push_back(fmt::format("values are missing, with {:.4g} in their place", cause.blank + 0.0));
    return join(clauses, ", and ");
}

/// Empty if it says nothing that the cause does not.
std::string placeClause(const TracedPair& pair, const Culprit& culprit) {
    const LayerFault& fault = culprit.fault;
    if (fault.borderWidth > 0)
        return fmt::format("the error is only at the border, {} wide, as wrong padding leaves it",
                           counted(fault.borderWidth, "element", "elements"));
    // Three axes may as well be a batch, tokens and features as channels, rows and columns.
    const bool numbersAxes = fault.where.shape.size() == 3;
    if (pair.broken > 0) return "they are " + whereText(fault.where, numbersAxes);
    const std::string where = fault.isLocated() ? whereText(fault.where, numbersAxes) : "";
    if (where.starts_with("all in")) return "the error is " + where;
    if (!causeClause(pair, culprit).empty()) return "";
    if (std::abs(pair.cosine) < kUnrelatedCosine)
        return fmt::format(
            "its values are unrelated to the reference's (cosine {:.2f}), as weights in another order leave them",
            pair.cosine);
    return fmt::format(
        "the error is spread over the layer (cosine {:.4f}), and no layout, scale or function accounts for it",
        pair.cosine);
}

std::string jumpClause(const Trace& trace, const TracedPair& pair) {
    const double error = pair.errors.whole;
    if (trace.hasGivenTolerance) return counted(pair.mismatched, "value is", "values are") + " beyond the tolerance";
    if (trace.culprit->pair == 0) return "the error is " + shareText(error) + " from the start";
    // Then it is the worst part that jumps.
    constexpr double kSlightRise = 3;
    if (error < kSlightRise * pair.noise && pair.errors.slice > kSlightRise * error / 2)
        return fmt::format("the error jumps from {} to {} in one part of it", shareText(pair.noise),
                           shareText(pair.errors.slice));
    return fmt::format("the error {} from {} to {}", error < 2 * pair.noise ? "drifts" : "jumps", shareText(pair.noise),
                       shareText(error));
}

void addCulpritFindings(const Trace& trace, std::vector<std::string>& sentences) {
    const Culprit& culprit = *trace.culprit;
    const TracedPair& pair = trace.pairs[culprit.pair];
    for (const std::string& clause : {causeClause(pair, culprit), placeClause(pair, culprit)}) {
        if (!clause.empty()) sentences.push_back(sentenceOf(clause));
    }
    if (!pair.hidden.empty() && !culprit.isOnlyPadding)
        sentences.push_back(fmt::format("The other run has no dump of {} before it, so the fault may lie {}.",
                                        titlesOf(pair.hidden), pair.hidden.size() == 1 ? "there" : "in any of those"));
    if (culprit.pair == 0 && !culprit.isOnlyPadding)
        sentences.emplace_back("Check first that both runs had the same input and preprocessing.");
    if (const Run& reference = *trace.reference; pair.reference->entry->raw && reference.raw.shape.empty())
        sentences.emplace_back("The reference's dumps have no shapes, so both runs were taken to have one layout.");
    if (culprit.fades) {
        sentences.push_back("Later layers are back within the noise.");
        if (culprit.lastsFrom)
            sentences.push_back(fmt::format("The first error that lasts is at {}.",
                                            titleOf(*trace.pairs[*culprit.lastsFrom].reference)));
    }
    const bool isShapeless = pair.reading && !culprit.fault.isLocated() && causeClause(pair, culprit).empty();
    if (isShapeless && pair.errors.whole < kCoarsestNoise && pair.errors.whole > kFinestAdvised &&
        culprit.pair < kLastAdvised && !trace.hasGivenTolerance)
        sentences.push_back(fmt::format("If this layer is meant to be that coarse, accept it with --noise {:.2g}.",
                                        pair.errors.whole * 1.2));
}

/// What a pass does not vouch for.
void addCoverageFindings(const Trace& trace, std::vector<std::string>& sentences) {
    const TracedPair& widest =
        *std::ranges::max_element(trace.pairs, {}, [](auto& pair) { return pair.hidden.size(); });
    if (widest.hidden.size() > kLongestFusion)
        sentences.push_back(
            fmt::format("The {} layers from {} have no partner, and are checked only by those after them.",
                        widest.hidden.size(), titlesOf(widest.hidden)));
    const Layer* last = std::ranges::max_element(trace.pairs, {}, &TracedPair::other)->other;
    std::vector<const Layer*> later;
    std::ranges::copy_if(trace.onlyInOther, std::back_inserter(later), [&](const Layer* dump) { return dump > last; });
    if (trace.other->isOrdered() && later.size() > kMostNamedLayers)
        sentences.push_back(fmt::format("The reference has nothing for the other run's last {} dumps, {}.",
                                        later.size(), titlesOf(later)));
}

std::string orderClause(OrderSource order) {
    constexpr std::array kClauses{"has no order of its own", "follows the graph", "follows its time stamps",
                                  "follows the numbers in its names", "is in the order of its file"};
    return kClauses.at(static_cast<std::size_t>(order));
}

}  // namespace

std::string_view nameOf(LayerState state) {
    return std::array{"ok", "bad", "downstream"}.at(static_cast<std::size_t>(state));
}

std::string_view nameOf(PairedBy how) {
    return std::array{"name", "content", "position"}.at(static_cast<std::size_t>(how));
}

std::string_view nameOf(OrderSource order) {
    return std::array{"", "graph", "time", "number", "container"}.at(static_cast<std::size_t>(order));
}

std::string headlineOf(const Trace& trace) {
    const auto count = std::ssize(trace.pairs);
    if (!trace.culprit) {
        const TracedPair& worst =
            *std::ranges::max_element(trace.pairs, {}, [](auto& pair) { return pair.errors.whole; });
        const std::string layers = counted(count, "layer", "layers");
        const std::string noise = worst.errors.whole == 0
                                      ? fmt::format("the runs are equal in {}", layers)
                                      : fmt::format("only noise accumulates over {}, up to {} at {}", layers,
                                                    errorText(worst), titleOf(*worst.reference));
        return fmt::format("{}: {}.", trace.ok() ? "No bad layer" : "Incomplete", noise);
    }
    const TracedPair& pair = trace.pairs[trace.culprit->pair];
    const auto before = static_cast<std::int64_t>(trace.culprit->pair);
    const bool isRenamed = pair.other->name.words != pair.reference->name.words;
    std::string text = fmt::format("First bad layer: {}{}. ", titleOf(*pair.reference),
                                   isRenamed ? fmt::format(" ({})", titleOf(*pair.other)) : "");
    if (trace.culprit->isOnlyPadding) return text + "Its padding is dirty, though the values of every layer agree.";
    const std::string agreed = pair.noise > kLoudNoise ? "the noise before it is already large"
                               : before == 0           ? "no layer comes before it"
                               : before == 1           ? "the layer before it agrees"
                                             : fmt::format("the {} layers before it agree", withThousands(before));
    if (!pair.reading || pair.broken > 0) return text + sentenceOf(agreed);
    return text + sentenceOf(jumpClause(trace, pair) + (before > 0 ? "; " + agreed : ""));
}

std::vector<std::string> findingsOf(const Trace& trace) {
    std::vector<std::string> sentences;
    if (trace.culprit) addCulpritFindings(trace, sentences);
    if (!trace.unchecked.empty() && !trace.culprit) {
        sentences.push_back(fmt::format(
            "The other run has nothing for {} {}, {}; --ignore leaves out layers that are not meant to be checked.",
            trace.reference->isOrdered() ? "the reference's last" : "the shapes of",
            trace.unchecked.size() == 1 ? "layer" : withThousands(std::ssize(trace.unchecked)) + " layers",
            titlesOf(trace.unchecked)));
    }
    if (!trace.culprit) addCoverageFindings(trace, sentences);
    if (!trace.unreadable.empty()) {
        const auto& [entry, reason] = trace.unreadable.front();
        const std::int64_t more = std::ssize(trace.unreadable) - 1;
        sentences.push_back(fmt::format("{}{} cannot be read: {}.", entry->name,
                                        more > 0 ? fmt::format(" (and {} more)", withThousands(more)) : "", reason));
    }
    return sentences;
}

std::vector<std::string> methodsOf(const Trace& trace) {
    std::vector<std::string> sentences{trace.reference->order == trace.other->order
                                           ? fmt::format("Each run {}.", orderClause(trace.reference->order))
                                           : fmt::format("The reference {}, and the other run {}.",
                                                         orderClause(trace.reference->order),
                                                         orderClause(trace.other->order))};
    std::map<std::string, std::int64_t> readings;
    std::map<PairedBy, std::int64_t> ways;
    for (const TracedPair& pair : trace.pairs) {
        if (pair.reading) ++readings[readingText(pair)];
        ++ways[pair.how];
    }
    std::vector<std::pair<std::string, std::int64_t>> usual(readings.begin(), readings.end());
    std::ranges::stable_sort(usual, std::greater{}, [](const auto& each) { return each.second; });
    std::vector<std::string> phrases;
    for (const auto& [reading, count] : std::span(usual).first(std::min(usual.size(), kMostNamedReadings)))
        phrases.push_back(usual.size() == 1 ? reading : fmt::format("{} ({})", reading, withThousands(count)));
    if (usual.size() > kMostNamedReadings) phrases.emplace_back("and others");
    if (!usual.empty()) sentences.push_back(fmt::format("The other run's dumps are read as {}.", join(phrases, "; ")));
    phrases.clear();
    for (const auto& [how, count] : ways) phrases.push_back(fmt::format("{} by {}", withThousands(count), nameOf(how)));
    std::string paired = "Paired: " + join(phrases, ", ");
    if (!trace.fusedAway.empty())
        paired += fmt::format("; {} fused away", counted(std::ssize(trace.fusedAway), "layer is", "layers are"));
    if (!trace.onlyInOther.empty())
        paired +=
            fmt::format("; {} only in the other run", counted(std::ssize(trace.onlyInOther), "dump is", "dumps are"));
    sentences.push_back(paired + ".");
    if (!trace.overwritten.empty())
        sentences.push_back(fmt::format(
            "Left out: {} the values of a later in-place activation, such as {}. Clone each output in its hook.",
            counted(std::ssize(trace.overwritten), "dump that holds", "dumps that hold"),
            titleOf(*trace.overwritten.front())));
    return sentences;
}

std::string summaryOf(const Trace& trace, std::size_t index) {
    const TracedPair& pair = trace.pairs[index];
    if (pair.state == LayerState::Downstream) return "downstream";
    if (pair.state == LayerState::Sound) {
        const std::string state = pair.errors.whole == 0 ? "equal" : "noise";
        return pair.hidden.empty() ? state : fmt::format("{}; fused with {}", state, titlesOf(pair.hidden));
    }
    const std::string cause = causeClause(pair, *trace.culprit);
    return cause.empty() ? placeClause(pair, *trace.culprit) : cause;
}

std::string errorText(const TracedPair& pair) {
    return !pair.reading || pair.broken > 0 ? "" : pair.errors.whole == 0 ? "exact" : percentText(pair.errors.whole);
}

std::string readingText(const TracedPair& pair) {
    if (!pair.reading) return "";
    const TensorEntry& entry = *pair.other->entry;
    const std::string& layout =
        entry.logicalShape && pair.reading->layout.text() == "plain" ? entry.layout : pair.reading->layout.text();
    return fmt::format(
        "{}{}{}",
        pair.reading->bigEndian              ? "big-endian "
        : pair.reading->rescale == Rescale{} ? ""
                                             : "scaled ",
        entry.quantised || entry.blocks ? auditing::Piece{&entry}.storage() : std::string(nameOf(pair.reading->dtype)),
        layout == "plain" || layout.empty() ? "" : " in " + layout);
}

Plot errorByLayer(const Trace& trace) {
    Plot plot{countingAxis("layer, in the order of execution", std::ssize(trace.pairs) - 1), errorAxis()};
    for (std::size_t i = 0; i < trace.pairs.size(); ++i) {
        const TracedPair& pair = trace.pairs[i];
        constexpr std::array kMarks{Plot::Mark::Fine, Plot::Mark::Wrong, Plot::Mark::Expected};
        addError(plot, static_cast<std::int64_t>(i),
                 errorText(pair).empty() ? std::nullopt : std::optional(pair.errors.whole),
                 kMarks.at(static_cast<std::size_t>(pair.state)), i);
    }
    // Down only to the least error, so that the growth of the noise shows.
    plot.y.low = std::min(std::ranges::min(plot.points, {}, &Plot::Point::y).y, -2.0) - 0.5;
    if (plot.y.low > -4) plot.y.ticks.insert(plot.y.ticks.end(), {{-3, "0.1%"}, {-1, "10%"}});
    std::erase_if(plot.y.ticks, [&](const auto& tick) { return tick.first < plot.y.low; });
    std::ranges::sort(plot.y.ticks);
    return plot;
}

}  // namespace layoutscope::tracing
