// Two runs in the window: their list, and one pair of it, read as the trace read it until the user describes a side.

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/report/trace_words.h"
#include "core/session/measured_reading.h"

namespace layoutscope {
namespace {

using tracing::LayerState;
using tracing::Trace;

PairList::Rows rowsOfTrace(const std::shared_ptr<const Trace>& trace) {
    PairList::Rows rows;
    for (const tracing::TracedPair& pair : trace->pairs) {
        const std::optional<Severity> severity = pair.state == LayerState::Downstream ? std::nullopt
                                                 : pair.state == LayerState::Bad      ? std::optional(Severity::Failure)
                                                                                      : Severity::Fine;
        rows.push_back(std::make_shared<const PairRow>(
            PairRow{.pair = {{{pair.reference->entry}, {pair.other->entry}}},
                    .outcome = {severity, std::string(nameOf(pair.state)), summaryOf(*trace, rows.size())},
                    .title = pair.reference->name.title,
                    .error = errorText(pair),
                    .relativeError = pair.errors.whole,
                    .trace = trace,
                    .traced = &pair}));
    }
    const auto addUnpaired = [&](const TensorEntry* entry, bool ofReference, const std::string& title,
                                 Outcome outcome) {
        PairRow row{.outcome = std::move(outcome), .title = title, .trace = trace};
        (ofReference ? row.pair.reference : row.pair.other).entry = entry;
        rows.push_back(std::make_shared<const PairRow>(std::move(row)));
    };
    for (const tracing::Layer* layer : trace->unchecked)
        addUnpaired(layer->entry, true, layer->name.title,
                    {Severity::Notice, "note", "after the other run's last layer"});
    for (const auto& [entry, reason] : trace->unreadable) {
        const std::vector<TensorEntry>& references = trace->reference->listing->tensors;
        const bool ofReference =
            std::ranges::any_of(references, [own = entry](const auto& each) { return &each == own; });
        addUnpaired(entry, ofReference, entry->name, {Severity::Failure, "fail", "cannot be read: " + reason});
    }
    for (const tracing::Layer* layer : trace->fusedAway)
        addUnpaired(layer->entry, true, layer->name.title, {std::nullopt, "fused", "fused away in the other run"});
    for (const tracing::Layer* layer : trace->onlyInOther)
        addUnpaired(layer->entry, false, layer->name.title, {std::nullopt, "extra", "only in the other run"});
    return rows;
}

}  // namespace

PairList::PairList(std::shared_ptr<const Trace> trace)
    : m_rows(rowsOfTrace(trace)), m_errors(errorByLayer(*trace)), m_trace(std::move(trace)), m_finished(true) {
    index();
    const std::optional<tracing::Culprit>& culprit = m_trace->culprit;
    const std::vector<std::string> findings = findingsOf(*m_trace);
    for (const std::string& sentence : findings) {
        m_findings.push_back({m_findings.empty() ? Severity::Failure : Severity::Notice, sentence});
        if (culprit) m_findings.back().pairs = {culprit->pair};
    }
    for (const std::string& sentence : methodsOf(*m_trace)) m_findings.push_back({Severity::Background, sentence});
    m_outcome = {m_trace->ok() ? Severity::Fine : Severity::Failure, m_trace->ok() ? "Passes" : "Fails",
                 headlineOf(*m_trace)};
    if (!culprit && !findings.empty()) m_outcome.account += " " + findings.front();
}

Diagnosis diagnoseTracedPair(const Settings& settings, const Sources& sources, const PassControl& control) {
    if (!sources.pair) return withoutVerdict(settings, sources);
    const PairRow& row = *sources.pair;
    const bool isRead = row.traced != nullptr && row.traced->reading;
    const bool describesReference = isDescribed(settings.comparison->reference);
    if (!isRead) {
        if (row.traced != nullptr && (describesReference || isDescribed(settings.input)))
            return diagnoseTensors(settings, sources, control);
        Diagnosis diagnosis = withoutVerdict(settings, sources);
        diagnosis.outcome = row.outcome;
        return diagnosis;
    }
    const tracing::TracedPair& pair = *row.traced;
    const TensorEntry& entry = *pair.other->entry;
    InputDescription base = entry.dtype ? InputDescription{} : row.trace->other->raw;
    base.tensor = settings.input.tensor;
    base.format = settings.input.format;
    InputDescription shownAs = describing(*pair.reading, base, entry, entry.dtype);
    if (entry.logicalShape && !entry.layout.empty())
        shownAs.from = shownAs.from == "plain" ? entry.layout : shownAs.from + " | " + entry.layout;
    if (describesReference || (isDescribed(settings.input) && settings.input != shownAs))
        return diagnoseTensors(settings, sources, control);

    const Values reference = row.trace->reference->valuesOf(*pair.reference);
    const Values dump = row.trace->other->valuesOf(*pair.other);
    Diagnosis diagnosis{.tensors = measuredUnder(reference, *pair.reading, dump, pair.noiseTolerance(), control),
                        .outcome = row.outcome,
                        .readings = {readingOf("As the run is read", *pair.reading, dump, shownAs)},
                        .shownAs = shownAs};
    if (const Tensor stored = dump.whole(); stored.layout().text() == "plain")
        diagnosis.undoing = {{stored, entry.dtype.has_value()}, {*pair.reading}};
    return diagnosis;
}

}  // namespace layoutscope
