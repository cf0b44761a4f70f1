// One pair of two checkpoints: the audit's own verdict, until the user describes a side.

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/session/measured_reading.h"

namespace layoutscope {
namespace {

/// A reading of an audit is of the other's logical elements, which its file may keep in a layout of its own.
InputDescription describingPair(const Layout& layout, const auditing::Piece& other, const InputDescription& typed) {
    InputDescription description = undescribed(typed);
    description.from = layout.text();
    if (!other.entry->layout.empty() && other.entry->logicalShape && !other.part)
        description.from = layout.text() == "plain" ? other.entry->layout : layout.text() + " | " + other.entry->layout;
    return description;
}

/// A part of a fused weight lies in the whole as if the other parts were a border around it.
void linkToFusedWeight(ComparedTensor& compared, const auditing::Piece& piece) {
    const Layout& layout = compared.tensor.layout();
    if (!piece.part || layout.deviceShape() != piece.shape()) return;
    const Values whole = auditing::Piece{piece.entry}.values();
    if (!whole.weight()) return;
    const auto [axis, begin, count] = *piece.part;
    std::vector<std::string> names;
    names.reserve(whole.shape().size());
    for (std::size_t i = 0; i < whole.shape().size(); ++i) names.push_back(fmt::format("a{}", i));
    const std::string text = fmt::format("{0} | {1} -> {1} | pad:a{2}={3}+{4}", layout.text(), join(names, " "), axis,
                                         begin, whole.shape()[axis] - begin - count);
    compared.weight = {whole.weight(), Layout::make(text, layout.shape(), DType::Float32)};
}

}  // namespace

Diagnosis diagnoseAuditedPair(const Settings& settings, const Sources& sources, const PassControl& control) {
    if (!sources.pair) return withoutVerdict(settings, sources);
    auditing::AuditedPair pair = sources.pair->pair;
    const bool isPaired = pair.reference.entry != nullptr && pair.other.entry != nullptr;
    Outcome outcome = sources.pair->outcome;
    if (isPaired && !pair.result) {
        auditing::CheckContext context{{Tolerance::Kind::Cast}};
        checkPairs({&pair, 1}, context, {control.stop});
        outcome = {severityOf(pair), std::string(nameOf(severityOf(pair))), summaryOf(pair)};
    }
    const bool isTyped = isDescribed(settings.input) || isDescribed(settings.comparison->reference);
    if (!isPaired || !pair.result->reading) {
        if (isPaired && isTyped) return diagnoseTensors(settings, sources, control);
        Diagnosis diagnosis = withoutVerdict(settings, sources);
        diagnosis.outcome = outcome;
        return diagnosis;
    }

    // Whoever uses the tensor will read it as expected, so that comes first.
    const Candidate& found = *pair.result->reading;
    const std::vector<Layout>& expected = pair.expectation.layouts;
    std::vector<std::pair<std::string, Layout>> orders{{pair.result->inExpectedOrder       ? "As expected"
                                                        : pair.result->layout() != nullptr ? "As found"
                                                                                           : "The nearest",
                                                        found.layout}};
    if (!pair.result->inExpectedOrder && !expected.empty() && expected[0].slotCount() == found.layout.slotCount() &&
        !sameBytes(expected[0], found.layout))
        orders.insert(orders.begin(), {"As expected", expected[0]});
    const auto picked = std::ranges::find(orders, settings.input, [&](const auto& order) {
        return describingPair(order.second, pair.other, settings.input);
    });
    if (isDescribed(settings.comparison->reference) || (isTyped && picked == orders.end()))
        return diagnoseTensors(settings, sources, control);

    if (isTyped && picked != orders.begin()) outcome.details = "It is drawn in the order that was found. ";
    if (const auto& computation = pair.expectation.computation; computation && !computation->steps.empty()) {
        outcome.details +=
            fmt::format("The {} is drawn as it is computed: {}. ",
                        pair.expectation.computesOther ? "other" : "reference", computation->steps.back().formula);
    }
    if (pair.reference.part || pair.other.part) outcome.details += "Positions count from the start of that part.";
    const Values stored = pair.other.values();
    const Values decoded(stored.whole());
    const Layout& layout = (isTyped ? *picked : orders.front()).second;
    Diagnosis diagnosis{
        .tensors = measuredUnder(pair.reference.values(), {layout, stored.dtype()}, stored, found.tolerance, control),
        .outcome = outcome,
        .shownAs = describingPair(layout, pair.other, settings.input)};
    linkToFusedWeight(diagnosis.tensors.sides.source, pair.reference);
    linkToFusedWeight(diagnosis.tensors.sides.result, pair.other);
    for (const auto& [title, order] : orders) {
        diagnosis.readings.push_back(
            readingOf(title, {order, stored.dtype()}, decoded, describingPair(order, pair.other, settings.input)));
        diagnosis.readings.back().facts = pair.other.storage();
    }
    if (pair.result->layout() != nullptr)
        diagnosis.undoing = {{decoded.takenAs(Layout::plain(decoded.shape())).whole()}, found};
    return diagnosis;
}

}  // namespace layoutscope
