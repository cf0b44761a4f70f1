#include "core/analysis/trace/measured_pairs.h"

#include <algorithm>
#include <set>

#include "core/analysis/measure/tolerance_rules.h"
#include "core/analysis/trace/code_scales.h"
#include "core/base/fail.h"

namespace layoutscope::tracing {
namespace {

/// Does `work` for each pair. One that cannot be read is taken out, and reported.
void forEachPair(Trace& trace, std::vector<TracedPair>& measured, const PassControl& control, const auto& work) {
    std::vector<TracedPair> kept;
    for (TracedPair& pair : measured) {
        if (control.stop.stop_requested()) throw Cancelled();
        if (control.progress) control.progress(static_cast<double>(kept.size()) / static_cast<double>(measured.size()));
        try {
            if (pair.reading) work(pair);
            kept.push_back(std::move(pair));
        } catch (const Error& error) {
            passOnLackOfRoom(error);
            trace.unreadable.push_back({pair.other->entry, error.what()});
        }
    }
    measured = std::move(kept);
}

}  // namespace

std::vector<TracedPair> measurePairs(Trace& trace, const ContentMatch& content, const TraceOptions& options,
                                     const PassControl& control) {
    std::vector<TracedPair> measured;
    std::set<const TensorEntry*> unreadable;
    for (const ContentMatch::Unreadable& each : trace.unreadable) unreadable.insert(each.entry);
    for (const auto& [reference, other, how] : pairLayers(*trace.reference, *trace.other, content, control.stop)) {
        TracedPair pair{&trace.reference->layers[reference], &trace.other->layers[other], how};
        if (unreadable.contains(pair.reference->entry) || unreadable.contains(pair.other->entry)) continue;
        if (const auto readings = content.readingsOf(reference, other)) {
            pair.reading = readings->found;
        } else if (const Shape shape = trace.reference->valuesOf(*pair.reference).shape(); pair.other->entry->dtype) {
            const Values dump = trace.other->valuesOf(*pair.other);
            if (dump.count() == elementCount(shape)) pair.reading = {Layout::plain(shape), dump.dtype()};
        }
        measured.push_back(std::move(pair));
    }
    if (std::ranges::none_of(measured, [](const TracedPair& pair) { return pair.reading.has_value(); })) return {};
    std::vector<std::optional<CodeFit>> fits(trace.other->layers.size());
    forEachPair(trace, measured, {control.stop}, [&](const TracedPair& pair) {
        if (isFloat(pair.reading->dtype) && pair.reference->entry->dtype && isFloat(*pair.reference->entry->dtype))
            return;
        fits[trace.other->placeOf(pair.other)] =
            fitCodes(trace.reference->valuesOf(*pair.reference), alignedOther(*trace.other, pair));
    });
    const std::vector<Rescale> scales = settleCodeScales(*trace.other, fits);
    forEachPair(trace, measured, control, [&](TracedPair& pair) {
        pair.reading->rescale = scales[trace.other->placeOf(pair.other)];
        measurePair(pair, trace, options, control.stop);
    });
    return measured;
}

void measurePair(TracedPair& pair, const Trace& trace, const TraceOptions& options, const std::stop_token& stop) {
    const Values reference = trace.reference->valuesOf(*pair.reference);
    const Values other = alignedOther(*trace.other, pair);
    const Rescale& rescale = pair.reading->rescale;
    const Tolerance tolerance =
        trace.hasGivenTolerance
            ? toleranceFor(reference, other,
                           {.relative = options.relative, .absolute = options.absolute, .rescale = rescale})
            : kAnyError;
    SliceErrors slices;
    const Measurement measured = measureLayer(reference, other, rescale, tolerance, slices, stop);
    pair.referenceRms =
        std::sqrt(slices.total.reference / static_cast<double>(std::max<std::int64_t>(reference.count(), 1))) /
        rescale.scale;
    pair.errors = LayerErrors(slices);
    pair.errors.floor = roundingErrorOf(reference, other, rescale, pair.referenceRms);
    pair.cosine = slices.cosine();
    pair.broken = slices.broken;
    pair.mismatched = measured.mismatched;
    pair.dirtyPadding = measured.padding.dirty;
}

}  // namespace layoutscope::tracing
