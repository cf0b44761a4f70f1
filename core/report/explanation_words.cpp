#include "core/report/explanation_words.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/search/changes/moved_runs.h"
#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/verify.h"
#include "core/base/text.h"
#include "core/io/shape_fit.h"
#include "core/layout/pattern_parser.h"
#include "core/report/change_words.h"
#include "core/report/layout_words.h"
#include "core/report/mend_words.h"
#include "core/report/where.h"
#include "core/values/values.h"

namespace layoutscope {
namespace {

constexpr int kRescaleDigits = 6;

/// With no full stop.
std::string mappingWords(const Candidate& candidate, const Suspect& suspect) {
    const std::string& text = candidate.layout.text();
    const std::string order = describeLayout(candidate.layout).empty() ? "in the same order"
                              : text.starts_with(kOfTranspose) && !hasArrow(text.substr(kOfTranspose.size()))
                                  ? fmt::format("in the layout {} of the transpose", text.substr(kOfTranspose.size()))
                              : hasArrow(text) || text.find('\n') != std::string::npos ? "rearranged"
                                                                                       : "in the layout " + text;
    const std::string_view scheme = schemeNameOf(suspect);
    return fmt::format("{} values are {}, as {}", candidate.changes ? "Apart from that, the" : "The", order,
                       scheme.empty() ? nameOf(candidate.dtype) : scheme);
}

std::string mappingSentence(const Candidate& candidate, const Suspect& suspect) {
    const std::string how = describeFoundLayout(candidate.layout);
    return mappingWords(candidate, suspect) + (how.empty() ? "" : ": " + how) + ".";
}

std::string errorsOf(const Candidate& candidate) {
    return fmt::format("{} RMS and up to {:.3g}", percentText(candidate.relativeError()), candidate.maxAbsError);
}

std::string noiseSentence(const Candidate& candidate) {
    const std::string who = counted(candidate.noisy, "value differs", "values differ");
    if (!candidate.isComplete() || candidate.overflowed > 0) return who + " by a little more than the tolerance.";
    // Rounding to so many significant bits leaves an RMS error of about 0.42 of the last one.
    const double bits = std::log2(0.42 / candidate.relativeError());
    const bool everywhere = 2 * candidate.noisy > candidate.elements && bits >= 1;
    return fmt::format("{} by more than the tolerance: the error is {}{}.", who, errorsOf(candidate),
                       everywhere ? fmt::format(", as about {:.0f} bits of precision would leave", bits) : "");
}

std::string faultSentence(Fault fault, const Candidate& candidate, DType label) {
    const Layout& layout = candidate.layout;
    switch (fault) {
        case Fault::WrongDType:
            return fmt::format("They are labelled {}.", nameOf(label));
        case Fault::ByteOrder:
            return "Their byte order is swapped.";
        case Fault::Header:
            return fmt::format("They start after a header of {}.", counted(candidate.byteOffset, "byte", "bytes"));
        case Fault::Scale:
            return fmt::format("They are {}.", rescaleWords(candidate.rescale, kRescaleDigits));
        case Fault::Rounding:
            return "They were cut toward zero instead of rounded.";
        case Fault::Noise:
            return noiseSentence(candidate);
        case Fault::MovedRuns:
            return sentenceOf(changeWords(*movedRunsOf(layout), layout.shape()));
        case Fault::Precision:
            if (candidate.through && candidate.through != candidate.dtype)
                return fmt::format(
                    candidate.has(Fault::Noise)
                        ? fmt::runtime("They have only the precision of {}, so they may have been computed in it.")
                        : fmt::runtime("They went through {}, and kept only its precision."),
                    nameOf(*candidate.through));
            return fmt::format("They are stored too coarsely to hold the reference: the error is {}.",
                               errorsOf(candidate));
        case Fault::Overflow:
            return fmt::format("{} out of range for {}.", counted(candidate.overflowed, "value was", "values were"),
                               nameOf(candidate.dtype));
        case Fault::DirtyPadding:
            return fmt::format("{} not {}.", counted(candidate.dirtyPadding, "padding slot is", "padding slots are"),
                               layout.slotCount() > layout.elementCount() + layout.paddingCount()
                                   ? "what the layout puts there"
                                   : "zero");
        case Fault::Packing:
        case Fault::ZeroPoint:
        case Fault::Sign:
        case Fault::ScaleOrder:
        case Fault::ScaleInverted:
        case Fault::GroupIndex:
            if (!candidate.mending) return "So signed and unsigned were confused.";
            return fmt::format("They have {}.",
                               mendWords(*std::ranges::find(candidate.mending->mends, fault, &Mend::fault)));
        case Fault::AxisScale:
        case Fault::Function:
        case Fault::Stride:
        case Fault::Resize:
        case Fault::Colour:
        case Fault::MissingValues:
            break;
    }
    const std::string held = candidate.spareBytes < 0 ? "" : fmt::format(" ({:g} instead)", candidate.blank + 0.0);
    const std::int64_t wrong = candidate.mismatched - candidate.missing;
    return fmt::format("{} missing{}{}, {}.", counted(candidate.missing, "value is", "values are"), held,
                       wrong > 0 ? fmt::format(" and {} wrong", withThousands(wrong)) : "", candidate.where);
}

/// Over a single line, a softmax is exp and a scale. Where a scale is left, nothing can tell the two apart.
bool mayBeSoftmax(const Candidate& candidate) {
    const Shape& shape = candidate.layout.shape();
    const Function* function = candidate.changes ? std::get_if<Function>(&candidate.changes->back()) : nullptr;
    return function != nullptr && function->kind == Function::Kind::Exp && !function->leftOut &&
           candidate.rescale.scale != 1 && std::ranges::count(shape, candidate.elements) > 0;
}

/// What there is to say besides the mapping.
std::vector<std::string> faultSentences(const Candidate& candidate, const Suspect& suspect) {
    std::vector<std::string> sentences;
    const Shape& label = suspect.tensor.stored().shape;
    if (suspect.labelled && elementCount(label) == candidate.elements && candidate.layout.text() == "plain" &&
        !candidate.changes && !areRegroupings(label, candidate.layout.shape()))
        sentences.push_back(fmt::format("They were reshaped to {}, and not rearranged to suit.", shapeText(label)));
    for (const Fault fault : candidate.faults) {
        if (!candidate.changes || std::ranges::count(*candidate.changes, fault, search::faultOf) == 0)
            sentences.push_back(faultSentence(fault, candidate, suspect.tensor.dtype()));
    }
    if (mayBeSoftmax(candidate)) sentences.emplace_back("A softmax and another scale would give the same values.");
    if (!candidate.isComplete() && candidate.missing == 0)
        sentences.push_back(
            fmt::format("{} wrong, {}.", counted(candidate.mismatched, "value is", "values are"), candidate.where));
    if (candidate.spareBytes > 0)
        sentences.push_back(counted(candidate.spareBytes, "byte is", "bytes are") + " left over at the end.");
    if (candidate.spareBytes < 0)
        sentences.push_back(fmt::format("The data ends {} early.", counted(-candidate.spareBytes, "byte", "bytes")));
    return sentences;
}

/// What the nearest reading suggests.
std::string_view adviceOn(const Candidate& nearest) {
    constexpr double kNearlyParallel = 0.99;
    constexpr double kSameLength = 1e-5;
    if (nearest.cosine >= kNearlyParallel)
        return "So high a cosine leaves room for a slight cause, or for one that touches only the smaller values: look "
               "at where they differ, and compare the inputs of the step that made them.";
    if (std::abs(nearest.gain / nearest.cosine - 1) <= kSameLength)
        return "Their sums of squares are equal, so these may be the same values in an order that follows no rule: run "
               "a probe through the same code.";
    return "The cause may lie upstream: compare the inputs of the step that made them.";
}

std::string summaryOf(const Candidate& candidate, const Suspect& suspect) {
    std::vector<std::string> sentences = faultSentences(candidate, suspect);
    sentences.insert(sentences.begin(), mappingSentence(candidate, suspect));
    if (candidate.changes) sentences.insert(sentences.begin(), sentenceOf(causeWords(candidate)));
    return join(sentences, " ");
}

}  // namespace

std::string counted(std::int64_t count, std::string_view one, std::string_view several) {
    return fmt::format("{} {}", withThousands(count), count == 1 ? one : several);
}

std::string sentenceOf(std::string clause) {
    if (!clause.starts_with("exp ") && !clause.starts_with("tanh ") && clause[0] >= 'a' && clause[0] <= 'z')
        clause[0] = static_cast<char>(clause[0] - 'a' + 'A');
    return clause + ".";
}

std::string_view schemeNameOf(const Suspect& suspect) {
    return suspect.values && suspect.values->scheme() ? suspect.values->scheme()->name : std::string_view();
}

std::string causeWords(const Transform& transform) {
    std::vector<std::string> clauses;
    for (const Change& change : *transform.changes) clauses.push_back(changeWords(change, transform.layout.shape()));
    return join(clauses, ", and then ");
}

Account accountOf(const Candidate& candidate, const Suspect& suspect) {
    std::vector<std::string> rest = faultSentences(candidate, suspect);
    std::string headline = mappingSentence(candidate, suspect);
    if (candidate.changes)
        return {sentenceOf(causeWords(candidate)), headline + (rest.empty() ? "" : " ") + join(rest, " ")};
    if (rest.empty()) return {headline};
    // Wrong and missing values come last among the faults, and matter most.
    const auto gravest = candidate.isComplete() ? rest.begin() : rest.end() - (candidate.spareBytes != 0 ? 2 : 1);
    (*gravest)[0] = toLower((*gravest)[0]);
    headline = mappingWords(candidate, suspect) + ", but " + *gravest;
    rest.erase(gravest);
    if (const std::string how = describeFoundLayout(candidate.layout); !how.empty())
        rest.push_back("In that layout, " + how + ".");
    return {headline, join(rest, " ")};
}

std::string_view nameOf(Verdict verdict) {
    constexpr auto kNames =
        std::to_array<std::string_view>({"match", "explained", "partial", "ambiguous", "unexplained"});
    return kNames[static_cast<std::size_t>(verdict)];
}

std::string_view nameOf(Fault fault) {
    constexpr auto kNames = std::to_array<std::string_view>(
        {"dirty_padding", "missing_values", "scale",       "byte_order",     "header",      "dtype",
         "rounding",      "overflow",       "noise",       "precision",      "axis_scale",  "packing",
         "zero_point",    "sign",           "scale_order", "scale_inverted", "group_index", "function",
         "moved_runs",    "stride",         "resize",      "colour"});
    return kNames[static_cast<std::size_t>(fault)];
}

void addWords(Explanation& explanation, const Suspect& suspect) {
    for (Candidate& candidate : explanation.candidates) {
        candidate.where = whereText(candidate.mismatches);
        candidate.summary = summaryOf(candidate, suspect);
    }
    if (std::optional<Candidate>& nearest = explanation.nearest) {
        nearest->where = whereText(nearest->mismatches);
        nearest->summary = fmt::format(
            "The nearest reading is {} as {}, at a cosine of {:.4f}: {} of {} values differ{}{}.",
            nearest->layout.text(), nameOf(nearest->dtype), nearest->cosine, withThousands(nearest->mismatched),
            withThousands(nearest->elements), nearest->where.empty() ? "" : ", ", nearest->where);
        explanation.summary =
            fmt::format("No layout, dtype, scale or function that was tried links the two tensors. {} {}",
                        nearest->summary, adviceOn(*nearest));
        const std::string blank = nearest->notFinite == nearest->elements                           ? "NaN or infinite"
                                  : nearest->missing == nearest->mismatched && nearest->cosine == 0 ? "zero"
                                                                                                    : "";
        if (blank.empty()) return;
        nearest->summary = explanation.summary = fmt::format(
            "Read as {}, every value is {}. The output may never have been written, or the fault lies upstream.",
            nameOf(nearest->dtype), blank);
        return;
    }
    const Candidate& best = explanation.candidates.front();
    explanation.summary = best.summary;
    if (explanation.verdict != Verdict::Ambiguous) return;
    explanation.summary = fmt::format(
        "{} To settle it, run a probe through the same code: layoutscope-cli probe --shape '{}' --dtype {} -o "
        "probe.npy",
        explanation.tied > 1 ? "Different mappings fit these values equally well."
                             : "A mapping fits, but these values are too few or too alike to rule out chance.",
        shapeArgument(best.layout.shape()), nameOf(best.dtype));
}

std::string matchedText(const Candidate& candidate) {
    return candidate.isComplete() ? "100%" : fmt::format("{:.1f}%", std::min(candidate.matched * 100, 99.9));
}

std::string percentText(double share) {
    if (share > 0 && share < 1e-6) return "<0.0001%";
    return share >= 0.1 ? fmt::format("{:.0f}%", 100 * share) : fmt::format("{:.2g}%", 100 * share);
}

std::string rescaleWords(const Rescale& rescale, int digits) {
    const auto [scale, bias] = rescale;
    std::vector<std::string> steps;
    while (scale != 1 && fmt::format("{:.{}g}", scale, digits) == "1") ++digits;
    const std::string direct = fmt::format("{:.{}g}", scale, digits);
    const std::string inverse = fmt::format("{:.{}g}", 1 / scale, digits);
    const bool divides = inverse.size() < direct.size() && std::abs(scale) < 1 && inverse != "1";
    if (scale != 1) steps.push_back(divides ? "divided by " + inverse : "multiplied by " + direct);
    if (bias != 0) steps.push_back(fmt::format("shifted by {:.{}g}", bias, digits));
    return join(steps, " and then ");
}

}  // namespace layoutscope
