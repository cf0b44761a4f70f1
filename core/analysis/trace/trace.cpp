#include "core/analysis/trace/trace.h"

#include <algorithm>
#include <set>

#include "core/analysis/measure/measure.h"
#include "core/analysis/trace/cut_short.h"
#include "core/analysis/trace/judge.h"
#include "core/analysis/trace/measured_pairs.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/io/shape_fit.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::tracing {
namespace {

/// The shares of the progress at which the layers are paired, and measured.
constexpr double kPairedShare = 0.3;
constexpr double kMeasuredShare = 0.95;
constexpr std::size_t kLeastUncheckedOneIn = 4;

/// Throws for what would be wrong with every file.
void checkDescription(const InputDescription& raw) {
    if (!raw.tensor.empty())
        throw FieldError(Field::Tensor, "a trace takes every tensor; leave some out with --ignore");
    const DType dtype =
        raw.dtype.empty() ? DType::Float16 : blaming(Field::DType, [&] { return parseDType(raw.dtype); });
    if (raw.dtype.empty() && !(raw.shape + raw.strides + raw.byteOrder).empty())
        throw FieldError(Field::DType, "a shape, strides or a byte order need a dtype to go with them");
    if (!raw.from.empty()) blaming(Field::From, [&] { checkLayoutText(raw.from, dtype); });
    if (!raw.shape.empty()) blaming(Field::Shape, [&] { return parseShape(raw.shape); });
    if (!raw.offset.empty()) blaming(Field::Offset, [&] { return parseOffset(raw.offset); });
}

Trace openRuns(const std::shared_ptr<const Listing>& reference, const std::shared_ptr<const Listing>& other,
               const TraceOptions& options, const std::stop_token& stop) {
    const InputDescription& referenceRaw =
        options.referenceRaw == InputDescription{} ? options.otherRaw : options.referenceRaw;
    checkDescription(options.otherRaw);
    checkDescription(referenceRaw);
    const std::optional<Listing> model =
        options.graph.empty() ? std::nullopt : std::optional(openListing(options.graph, {}, stop));
    const Listing* graph = model ? &*model : nullptr;
    const std::array runs{std::make_shared<Run>(reference, referenceRaw, graph, options.ignored),
                          std::make_shared<Run>(other, options.otherRaw, graph, options.ignored)};
    // A whole order on the other side serves better.
    for (const std::size_t side : {0, 1}) {
        if (runs[side]->isPartlyOrdered && runs[1 - side]->isOrdered() && !runs[1 - side]->isPartlyOrdered)
            runs[side]->order = OrderSource::None;
    }
    Trace trace{.reference = runs[0], .other = runs[1], .hasGivenTolerance = options.relative || options.absolute};
    const auto isRaw = [](const Layer& layer) { return layer.entry->raw; };
    if (referenceRaw.dtype.empty() &&
        2 * std::ranges::count_if(trace.reference->layers, isRaw) > std::ssize(trace.reference->layers))
        fail(
            "{} holds bare bytes, which cannot be the reference without a dtype; give --ref-dtype, or swap the two "
            "runs",
            reference->path.string());
    if (model && !trace.reference->isOrdered() && !trace.other->isOrdered())
        fail("the dumps of neither run are named after the operators of {} or their results", options.graph.string());
    if (!trace.reference->isOrdered() && !trace.other->isOrdered())
        fail(
            "neither run has an order of execution, so no layer can be called the first; tensors that are sorted by "
            "name, as the safetensors library sorts them, have none. Number the dumps (000_conv1), save them with "
            "numpy.savez or torch.save, or give the model with --graph");
    return trace;
}

[[noreturn]] void failForWantOfPairs(const Trace& trace) {
    if (!trace.unreadable.empty())
        fail("no layers could be paired; {}: {}", trace.unreadable[0].entry->name, trace.unreadable[0].reason);
    const auditing::Piece first{trace.other->layers[0].entry};
    const std::string advice = first.entry->raw
                                   ? "For bare bytes, --dtype and --from say how to read them"
                                   : fmt::format("Their first tensors are {} and {}",
                                                 shapeText(auditing::Piece{trace.reference->layers[0].entry}.shape()),
                                                 shapeText(first.shape()));
    fail(
        "no dump of {} resembles a layer of {}, in any dtype or layout that was tried. Were both runs given the same "
        "input? {}",
        trace.other->listing->path.string(), trace.reference->listing->path.string(), advice);
}

/// With no order, fused layers cannot be told from those after the other run's end. But few of those have a shape that
/// no pair has.
void findUncheckedByShape(Trace& trace) {
    std::set<Shape> checked;
    for (const TracedPair& pair : trace.pairs) checked.insert(pair.reference->entry->shape);
    const auto isChecked = [&](const Layer* layer) { return checked.contains(layer->entry->shape); };
    const auto rest = std::ranges::stable_partition(trace.fusedAway, isChecked);
    if (kLeastUncheckedOneIn * rest.size() < trace.reference->layers.size()) return;
    trace.unchecked.assign(rest.begin(), rest.end());
    trace.fusedAway.erase(rest.begin(), rest.end());
}

void listUnpaired(Trace& trace, const ContentMatch& content) {
    const Run& reference = *trace.reference;
    std::set<const TensorEntry*> dealtWith;
    for (const ContentMatch::Unreadable& each : trace.unreadable) dealtWith.insert(each.entry);
    std::set<std::size_t> checkedOriginals;
    for (const TracedPair& pair : trace.pairs) {
        dealtWith.insert({pair.reference->entry, pair.other->entry});
        checkedOriginals.insert(content.originalOf(reference.placeOf(pair.reference)));
    }
    const auto isLeft = [&](const Layer& layer) { return !layer.isOptional && !dealtWith.contains(layer.entry); };
    for (const Layer& layer : trace.other->layers) {
        if (!isLeft(layer)) continue;
        trace.onlyInOther.push_back(&layer);
        if (content.isDumpOverwritten(trace.other->placeOf(&layer))) trace.overwritten.push_back(&layer);
    }
    auto next = trace.pairs.begin();
    for (std::size_t i = 0; i < reference.layers.size(); ++i) {
        const Layer& layer = reference.layers[i];
        while (reference.isOrdered() && next != trace.pairs.end() && next->reference < &layer) ++next;
        if (!isLeft(layer) || (checkedOriginals.contains(content.originalOf(i)) && !content.isOverwritten(i))) continue;
        if (content.isOverwritten(i)) trace.overwritten.push_back(&layer);
        (next == trace.pairs.end() ? trace.unchecked : trace.fusedAway).push_back(&layer);
        if (reference.isOrdered() && next != trace.pairs.end()) next->hidden.push_back(&layer);
    }
    if (!reference.isOrdered()) findUncheckedByShape(trace);
}

}  // namespace

Tolerance TracedPair::noiseTolerance() const {
    const double level =
        NoiseLevel::kPeak * std::max({noise, errors.floor, state == LayerState::Sound ? errors.whole : 0});
    return {level, level * referenceRms * (reading ? reading->rescale.scale : 1), Tolerance::Kind::Computed};
}

Values alignedOther(const Run& other, const TracedPair& pair) {
    return Aligned(*pair.reading, other.valuesOf(*pair.other)).values;
}

Trace runTrace(const std::shared_ptr<const Listing>& reference, const std::shared_ptr<const Listing>& other,
               const TraceOptions& options, const PassControl& control) {
    Trace trace = openRuns(reference, other, options, control.stop);
    const ContentMatch content(*trace.reference, *trace.other, partOf(control, 0, kPairedShare));
    trace.unreadable = content.unreadable();
    const std::vector<TracedPair> measured =
        measurePairs(trace, content, options, partOf(control, kPairedShare, kMeasuredShare));
    judgePairs(trace, measured, content, options, control.stop);
    if (trace.pairs.empty()) failForWantOfPairs(trace);
    listUnpaired(trace, content);
    findDumpsCutShort(trace);
    return trace;
}

}  // namespace layoutscope::tracing
