#include "core/report/audit_words.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/io/shape_fit.h"
#include "core/report/explanation_words.h"
#include "core/report/layout_words.h"
#include "core/report/mend_words.h"
#include "core/report/where.h"

namespace layoutscope::auditing {
namespace {

/// Few, so that tensors with nearly the same scale share a finding.
constexpr int kSharedScaleDigits = 3;

/// ", quantised to Q4_0", or nothing if the type stayed.
std::string castWords(const AuditedPair& pair) {
    const Candidate& reading = *pair.result->reading;
    if (reading.through) return fmt::format(", rounded through {}", nameOf(*reading.through));
    const std::string storage = pair.other.storage();
    if (storage == pair.reference.storage()) return "";
    return fmt::format(", {} to {}", storage == nameOf(reading.dtype) ? "cast" : "quantised", storage);
}

std::string valueFaultWords(const AuditedPair& pair) {
    const Candidate& reading = *pair.result->reading;
    if (const auto& mending = reading.mending ? reading.mending : pair.result->referenceMending) {
        std::vector<std::string> phrases;
        for (const Mend& mend : mending->mends)
            phrases.push_back((reading.mending ? "with " : "the reference has ") + mendWords(mend));
        return join(phrases, ", and ");
    }
    if (pair.result->truncated) return "with codes that were truncated, and not rounded";
    const bool bareCodes = bitsOf(reading.dtype) <= 8 && pair.other.storage() != pair.reference.storage();
    if ((reading.has(Fault::Scale) || reading.has(Fault::AxisScale)) && bareCodes)
        return "as " + pair.other.storage() + " codes whose scales were not found";
    // The numbers are left to the details, so that tensors with this fault share a finding.
    if (reading.changes && reading.has(Fault::AxisScale)) return "with scales or biases that vary from part to part";
    if (reading.changes) return causeWords(reading);
    if (reading.has(Fault::Scale)) return rescaleWords(reading.rescale, kSharedScaleDigits);
    if (reading.has(Fault::Overflow))
        return fmt::format("with values out of range for {}",
                           pair.other.entry->quantised ? pair.other.storage() : nameOf(reading.dtype));
    if (reading.has(Fault::MissingValues)) return "with values set to zero";
    if (reading.has(Fault::Precision))
        return reading.through ? fmt::format("rounded through {}", nameOf(*reading.through))
                               : "stored too coarsely as " + pair.other.storage();
    if (reading.has(Fault::Noise)) return "with errors beyond rounding";
    return reading.notFinite == reading.mismatched ? "with values that became NaN or infinite"
                                                   : "with some wrong values";
}

/// They must suit one tensor and several alike.
std::string objectionWords(const Expectation& expectation) {
    switch (expectation.objection) {
        case Objection::Misnamed:
            return "should be named " + expectation.subject;
        case Objection::RuleDoesNotApply:
            return "cannot be held to the convention: " + expectation.subject;
        case Objection::OrderUnknown:
            return fmt::format("the right order of the rotary rows is not known for {}",
                               expectation.subject.empty()
                                   ? "a file with no architecture"
                                   : fmt::format("such a tensor of the architecture '{}'", expectation.subject));
        case Objection::FusedOutOfOrder:
            return "in the wrong place in the fused tensor";
        case Objection::Unread:
            return "read by no operator";
        case Objection::LeadsNowhere:
            return "read only by operators that lead to no output";
        case Objection::Unfed:
            return "multiplied by a constant, and not by the model's activations";
        case Objection::WrongRole:
            return "read by the graph as the " + expectation.subject;
        case Objection::Multiplied:
            return expectation.subject;
        case Objection::OutOfTurn:
            return "run in the turn of another layer of the same shape";
        case Objection::RunsTooOften:
            return "applied more often than the neighbouring layers";
        case Objection::RunsTooSeldom:
            return "applied less often than the rest of the block";
        case Objection::LostReplica:
            return "missing from some ranks";
        case Objection::ShardedUnlikeSiblings:
            return "not spread over the ranks as the siblings are";
        case Objection::ShardedAlongWrongAxis:
            return "tensor parallelism " + expectation.subject;
        case Objection::None:
            break;
    }
    return "";
}

std::string stepWords(const Computation::Step& step) {
    using enum Computation::Kind;
    static const std::map<Computation::Kind, std::string> kWords{
        {Merged, "merged with the adapter"},
        {Strength, "rescaled for the other adapter's alpha"},
        {Unapplied, "rescaled for the adapter's strength over the graph's"},
        {Summed, "added to its parallel branches"},
        {PassedOn, "given the bias of the layer before"},
        {Folded, "folded with a BatchNorm"},
        {Rescaled, "rescaled by moved factors"},
        {LookedUp, "looked up for the graph's one size"},
        {AfterNorm, "folded with the preceding norm"},
        {AttentionScale, "given the attention's scale"},
        {Evaluated, "put through the graph's constant operators"},
        {Chained, "merged with neighbouring scales and shifts"},
        {Normalised, "merged with the input's normalisation"},
        {Unblocked, "taken out of blocks of channels"},
        {Repeated, "repeated for the graph's one size"},
        {Ramped, "merged with the hard sigmoid after it"},
        {Cut, "cut by its first rows"},
        {Joined, "joined with other tensors"},
        {Projected, "projected in advance"},
        {Separated, "sorted into parts"},
        {Gates, "joined in the operator's order of gates"},
        {FromConfig, "computed from the config"}};
    if (!kWords.contains(step.kind)) return "computed as " + step.formula;
    return kWords.at(step.kind) + (step.kind == Strength || step.kind == Unapplied ? " (" + step.formula + ")" : "");
}

/// What the other holds in place of the whole computation.
std::string shareWords(const AuditedPair& pair, const std::string& order) {
    const double share = *pair.result->computedShare;
    if (share == 0)
        return fmt::format("{}, but should {}have been {}", order,
                           order != "unchanged" && pair.result->inExpectedOrder ? "also " : "", computedWords(pair));
    return fmt::format("{}, but with {:.2g} times the change that this makes", computedWords(pair), share);
}

std::string unrelatedHeadline(const AuditedPair& pair) {
    const PairResult& result = *pair.result;
    if (result.swapped) return "swapped with another tensor";
    if (result.sourceShard) return "holding another rank's shard";
    if (!result.reading) return "of another size";
    if (result.fill.value_or(0) != 0 && std::isfinite(*result.fill))
        return fmt::format("all {:g}, as if never loaded", *result.fill);
    if (pair.how == PairedBy::Tie && result.source == nullptr)
        return "tied to another tensor, which holds other values";
    if (result.source != nullptr) return "holding another tensor's values";
    if (result.reading->missing == result.reading->mismatched) return "mostly or all zero";
    if (result.reading->notFinite == result.reading->mismatched) return "mostly or all NaN or infinite";
    const std::string computed = computedWords(pair);
    return (computed.empty() ? "" : computed + ", but ") +
           (pair.reference.count() == 1 ? "different" : "different in every order that was tried");
}

/// The other tensors that went into a folded one with wrong values, which cannot be checked by themselves.
std::string suspectInputsOf(const AuditedPair& pair) {
    const PairResult& result = *pair.result;
    const std::shared_ptr<const Computation>& computation = pair.expectation.computation;
    using enum Computation::Kind;
    if (!computation || !(computation->has(Folded) || computation->has(AfterNorm) || computation->has(Gates)) ||
        !result.reading || result.reading->mismatched == 0 || result.source != nullptr || result.computedShare)
        return "";
    return join(computation->inputs, ", ");
}

}  // namespace

std::string_view nameOf(Severity severity) {
    return severity == Severity::Failure ? "fail" : severity == Severity::Notice ? "note" : "ok";
}

std::string_view nameOf(PairedBy how) {
    return std::to_array<std::string_view>(
        {"hand", "convention", "name", "content", "operator", "rank", "tie"})[static_cast<std::size_t>(how)];
}

std::string_view nameOf(Basis basis) {
    return std::to_array<std::string_view>(
        {"convention", "description", "shapes", "siblings"})[static_cast<std::size_t>(basis)];
}

Severity severityOf(const AuditedPair& pair) {
    return !pair.result->ok ? Severity::Failure : pair.siblingStorage.empty() ? Severity::Fine : Severity::Notice;
}

std::string computedWords(const AuditedPair& pair) {
    std::vector<std::string> phrases;
    if (!pair.expectation.computation) return "";
    for (const Computation::Step& step : pair.expectation.computation->steps) {
        const std::string phrase = stepWords(step);
        if (phrases.empty() || phrases.back() != phrase) phrases.push_back(phrase);
    }
    return join(phrases, " and ") + (pair.expectation.computesOther && !phrases.empty() ? " from the other" : "");
}

std::string doneWords(const AuditedPair& pair) {
    std::vector phrases{computedWords(pair)};
    if (pair.result && pair.result->corrected) phrases.emplace_back("corrected from sample data");
    const bool isCut = pair.reference.part || pair.other.part;
    const std::string shared = pair.how == PairedBy::Tie    ? "tied"
                               : pair.how != PairedBy::Rank ? ""
                               : isCut                      ? "split across ranks"
                                                            : "copied to each rank";
    phrases.push_back(shared);
    std::erase(phrases, "");
    return join(phrases, " and ");
}

std::string headlineOf(const AuditedPair& pair) {
    const PairResult& result = *pair.result;
    if (result.unreadable) return fmt::format("unreadable ({})", *result.unreadable);
    if (result.layout() == nullptr) return unrelatedHeadline(pair);
    const Layout& layout = *result.layout();
    std::string order = orderWords(layout);
    const bool unchanged = order == "unchanged";
    if (!areRegroupings(layout.deviceShape(), pair.other.shape()) && layout.slotCount() > 0)
        order = fmt::format("{}reshaped to {}", unchanged ? "" : order + " and ", shapeText(pair.other.shape()));
    if (result.computedShare) return shareWords(pair, order);
    if (result.hasTransposedChange) return computedWords(pair) + ", but with its change transposed";
    const std::string done = doneWords(pair);
    if (!done.empty()) order = order == "unchanged" ? done : fmt::format("{} and {}", done, order);
    if (result.ok)
        return order == "unchanged" && !castWords(pair).empty() ? "in the same order" + castWords(pair)
                                                                : order + castWords(pair);

    std::vector<std::string> faults;
    std::string start = order == "unchanged" && result.reading->mismatched > 0 ? "in the same order" : order;
    if (!result.inExpectedOrder && !pair.expectation.layouts.empty()) {
        const Layout& expected = pair.expectation.layouts[0];
        const std::string wanted = orderWords(expected);
        if (rotaryHeadsOf(expected) > 0 && rotaryHeadsOf(layout) > 0) {
            start += fmt::format(", expected {}", *rotaryHeadsOf(expected));
        } else {
            const bool onlyShape = wanted == orderWords(layout);
            faults.push_back("should have been " + (onlyShape ? shapeText(expected.deviceShape()) : wanted));
        }
    } else if (!result.inExpectedOrder && pair.expectation.objection == Objection::None) {
        faults.emplace_back("nothing calls for that");
    }
    if (result.reading->mismatched > 0) faults.push_back(valueFaultWords(pair));
    if (result.reading->has(Fault::DirtyPadding)) faults.emplace_back("with dirty padding");
    if (pair.expectation.objection != Objection::None) faults.push_back(objectionWords(pair.expectation));
    return faults.empty() ? start : fmt::format("{}, but {}", start, join(faults, ", and "));
}

std::string summaryOf(const AuditedPair& pair) {
    const PairResult& result = *pair.result;
    std::string detail;
    if (result.source != nullptr) {
        detail = "its samples match " + result.source->name;
    } else if (result.sourceShard) {
        detail = "its samples match " + result.sourceShard->title();
    } else if (result.reading && result.reading->changes && result.reading->has(Fault::AxisScale)) {
        detail = causeWords(*result.reading);
    } else if (result.reading && result.reading->mismatched > 0 && result.reading->elements == 1 &&
               !result.reading->worst.empty()) {
        detail =
            fmt::format("{:.7g} became {:.7g}", result.reading->worst[0].reference, result.reading->worst[0].other);
    } else if (result.reading && result.reading->mismatched > 0 && !result.computedShare) {
        detail = fmt::format("{} of {} values, {}", withThousands(result.reading->mismatched),
                             withThousands(result.reading->elements), whereText(result.reading->mismatches, true));
    } else if (!result.reading && !result.unreadable) {
        detail = fmt::format("{} became {}", shapeText(pair.reference.shape()), shapeText(pair.other.shape()));
    }
    if (const std::string inputs = suspectInputsOf(pair); !inputs.empty())
        detail += fmt::format("{}the fault may also lie in {}", detail.empty() ? "" : "; ", inputs);
    return headlineOf(pair) + (detail.empty() ? "" : ": " + detail);
}

std::string oddityOf(const AuditedPair& pair) {
    if (pair.siblingStorage.empty()) return "";
    return fmt::format("stored as {}, where siblings are {}", pair.other.storage(), pair.siblingStorage);
}

std::string errorText(const PairResult& result) {
    const std::optional<double> error = result.error();
    return !error ? "" : *error > 0 ? percentText(*error) : "exact";
}

std::string summaryOf(const Audit& audit) {
    const auto count =
        std::ranges::count_if(audit.pairs, [](const AuditedPair& pair) { return pair.result && pair.result->ok; });
    std::string text = audit.pairs.empty() ? "no tensors were paired"
                                           : fmt::format("{} of {} pairs ok", withThousands(count),
                                                         withThousands(std::ssize(audit.pairs)));
    if (!audit.convention.empty()) text += " under " + audit.convention;
    if (!audit.unpairedReferences.empty())
        text += fmt::format("; {} of the reference unpaired", withThousands(std::ssize(audit.unpairedReferences)));
    const auto intruding = std::ssize(audit.intruders);
    const auto failing =
        std::ranges::count_if(audit.unpairedOthers, [&](const TensorEntry* entry) { return audit.failsOn(*entry); });
    if (failing > intruding) text += fmt::format("; {} of the other unreadable", withThousands(failing - intruding));
    if (intruding > 0) text += fmt::format("; {} of the other in excess", withThousands(intruding));
    if (const auto wrong = std::ranges::count(audit.settings, false, &CheckedSetting::ok))
        text += fmt::format("; {} setting{}", wrong, wrong == 1 ? " differs" : "s differ");
    return text;
}

}  // namespace layoutscope::auditing
