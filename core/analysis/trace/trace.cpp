#include "core/analysis/trace/trace.h"

#include <algorithm>
#include <set>

#include "core/analysis/measure/measure.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/analysis/trace/code_scales.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/io/shape_fit.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope::tracing {
namespace {

/// The shares of the progress at which the layers are paired, and measured.
constexpr double kPairedShare = 0.3;
constexpr double kMeasuredShare = 0.95;
/// Whether an error lasts shows in so many later pairs. Branches that it does not reach may come first.
constexpr std::size_t kLookahead = 12;
constexpr double kRelatedLayerCosine = 0.7;
/// The noise of single elements reaches so many times its RMS.
constexpr double kPeakNoise = 4;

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
    const Trace trace{.reference = std::make_shared<const Run>(reference, referenceRaw, graph, options.ignored),
                      .other = std::make_shared<const Run>(other, options.otherRaw, graph, options.ignored),
                      .hasGivenTolerance = options.relative || options.absolute};
    const auto isRaw = [](const Layer& layer) { return layer.entry->raw; };
    if (referenceRaw.dtype.empty() &&
        2 * std::ranges::count_if(trace.reference->layers, isRaw) > std::ssize(trace.reference->layers))
        fail(
            "{} holds bare bytes, which cannot be the reference without a dtype; give --ref-dtype, or swap the two "
            "runs",
            reference->path.string());
    if (model && trace.reference->order != OrderSource::Graph && trace.other->order != OrderSource::Graph)
        fail("the dumps of neither run are named after the operators of {} or their results", options.graph.string());
    if (!trace.reference->isOrdered() && !trace.other->isOrdered())
        fail(
            "neither run has an order of execution, so no layer can be called the first; tensors that are sorted by "
            "name, as the safetensors library sorts them, have none. Number the dumps (000_conv1), save them with "
            "numpy.savez or torch.save, or give the model with --graph");
    return trace;
}

class Tracer {
public:
    Tracer(Trace& trace, const TraceOptions& options, const PassControl& control)
        : m_trace(trace),
          m_references(*trace.reference),
          m_others(*trace.other),
          m_options(options),
          m_control(control),
          m_content(m_references, m_others, partOf(control, 0, kPairedShare)),
          m_noise(options.noise) {}

    void run() {
        m_trace.unreadable = m_content.unreadable();
        pairAndMeasure();
        judge();
        if (m_trace.pairs.empty()) failForWantOfPairs();
        if (!m_trace.culprit) blamePadding();
        listUnpaired();
    }

private:
    using Roles = std::pair<std::string_view, std::string_view>;

    [[nodiscard]] std::size_t referenceOf(const TracedPair& pair) const {
        return pair.reference - m_references.layers.data();
    }
    [[nodiscard]] std::size_t otherOf(const TracedPair& pair) const { return pair.other - m_others.layers.data(); }
    [[nodiscard]] static Roles rolesOf(const TracedPair& pair) {
        return {pair.reference->name.role, pair.other->name.role};
    }

    [[noreturn]] void failForWantOfPairs() const {
        if (!m_trace.unreadable.empty())
            fail("no layers could be paired; {}: {}", m_trace.unreadable[0].entry->name, m_trace.unreadable[0].reason);
        fail(
            "no dump of {} resembles a layer of {}, in any dtype or layout that was tried. Were both runs given the "
            "same input? For bare bytes, --dtype and --from say how to read them",
            m_others.listing->path.string(), m_references.listing->path.string());
    }

    /// Does `work` for each pair. One that cannot be read is taken out, and reported.
    void forEachPair(const PassControl& control, const auto& work) {
        std::vector<TracedPair> kept;
        for (TracedPair& pair : m_measured) {
            if (control.stop.stop_requested()) throw Cancelled();
            if (control.progress)
                control.progress(static_cast<double>(kept.size()) / static_cast<double>(m_measured.size()));
            try {
                if (pair.reading) work(pair);
                kept.push_back(std::move(pair));
            } catch (const Error& error) {
                m_trace.unreadable.push_back({pair.other->entry, error.what()});
            }
        }
        m_measured = std::move(kept);
    }

    void pairAndMeasure() {
        std::set<const TensorEntry*> unreadable;
        for (const ContentMatch::Unreadable& each : m_trace.unreadable) unreadable.insert(each.entry);
        for (const auto& [reference, other, how] : pairLayers(m_references, m_others, m_content, m_control.stop)) {
            TracedPair pair{&m_references.layers[reference], &m_others.layers[other], how};
            if (unreadable.contains(pair.reference->entry) || unreadable.contains(pair.other->entry)) continue;
            if (const auto readings = m_content.readingsOf(reference, other)) {
                pair.reading = readings->found;
            } else if (const Shape shape = m_references.valuesOf(reference).shape(); pair.other->entry->dtype) {
                const Values dump = m_others.valuesOf(other);
                if (dump.count() == elementCount(shape)) pair.reading = {Layout::plain(shape), dump.dtype()};
            }
            m_measured.push_back(std::move(pair));
        }
        if (std::ranges::none_of(m_measured, [](const TracedPair& pair) { return pair.reading.has_value(); }))
            m_measured.clear();
        std::vector<std::optional<CodeFit>> fits(m_others.layers.size());
        forEachPair({m_control.stop}, [&](const TracedPair& pair) {
            if (isFloat(pair.reading->dtype) && pair.reference->entry->dtype && isFloat(*pair.reference->entry->dtype))
                return;
            fits[otherOf(pair)] = fitCodes(m_references.valuesOf(referenceOf(pair)), alignedOther(m_others, pair));
        });
        const std::vector<Rescale> scales = settleCodeScales(m_others, fits);
        forEachPair(partOf(m_control, kPairedShare, kMeasuredShare), [&](TracedPair& pair) {
            pair.reading->rescale = scales[otherOf(pair)];
            measurePair(pair);
        });
    }

    void measurePair(TracedPair& pair) const {
        const Values reference = m_references.valuesOf(referenceOf(pair));
        const Values other = alignedOther(m_others, pair);
        const Rescale& rescale = pair.reading->rescale;
        const Tolerance tolerance =
            m_trace.hasGivenTolerance
                ? toleranceFor(reference, other,
                               {.relative = m_options.relative, .absolute = m_options.absolute, .rescale = rescale})
                : kAnyError;
        SliceErrors slices;
        const Measurement measured = measureLayer(reference, other, rescale, tolerance, slices, m_control.stop);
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

    [[nodiscard]] bool isBeyondNoise(const TracedPair& pair) const {
        if (!pair.reading || pair.broken > 0) return true;
        return m_trace.hasGivenTolerance ? pair.mismatched > 0 : m_noise.isJump(pair.errors);
    }

    [[nodiscard]] bool lastsAfter(std::size_t pair) const {
        const auto later = std::span(m_measured).subspan(pair + 1, std::min(kLookahead, m_measured.size() - pair - 1));
        return 2 * std::ranges::count_if(later, [&](const TracedPair& each) { return isBeyondNoise(each); }) >=
               std::ssize(later);
    }

    /// Each run may have layers that the other lacks, and two of those may meet by chance. Their error is no fault, so
    /// it does not last, and other layers of their roles do not agree either.
    [[nodiscard]] bool areStrangers(std::size_t index) const {
        const TracedPair& pair = m_measured[index];
        if (pair.how == PairedBy::Name) return false;
        bool isOnlyOne = true;
        for (const std::size_t like : m_byRoles.at(rolesOf(pair))) {
            if (!isBeyondNoise(m_measured[like])) return false;
            isOnlyOne = isOnlyOne && like == index;
        }
        if (m_strangers.contains(rolesOf(pair))) return true;
        const bool allPaired = m_measured.size() == m_others.layers.size();
        return !lastsAfter(index) && !(allPaired && isOnlyOne && pair.cosine >= kRelatedLayerCosine);
    }

    [[nodiscard]] LayerFault faultOf(const TracedPair& pair) const {
        if (!pair.reading) return {};
        return findLayerFault(m_references.valuesOf(referenceOf(pair)), alignedOther(m_others, pair),
                              pair.reading->rescale, std::max(pair.noise, pair.errors.floor), m_control.stop);
    }

    /// A dump in a layout of its own is sound if the next layer understood it, or if it is the plain result. If not,
    /// this reads it as the other dumps are read, and returns true.
    bool holdToUsualLayout(TracedPair& pair, bool isLast) const {
        const auto readings = m_content.readingsOf(referenceOf(pair), otherOf(pair));
        if (!readings || !readings->usual || (isLast && readings->found.layout.text() == "plain")) return false;
        pair.reading->layout = readings->usual->layout;
        measurePair(pair);
        return true;
    }

    /// A fused operator that leaves out its last step agrees with the layer before that step. If its name, or its like
    /// elsewhere, calls for a layer between its partner and the `next` pair's, this pairs it so and returns true.
    bool holdToItsRole(TracedPair& pair, const TracedPair& next) const {
        const LayerName& name = pair.other->name;
        if (pair.how == PairedBy::Name || !m_references.isOrdered() || name.endsInRoleOf(pair.reference->name) ||
            m_byRoles.at(rolesOf(pair)).size() > 1)
            return false;
        for (const Layer* layer = pair.reference + 1; layer < next.reference; ++layer) {
            const auto like = m_byRoles.find({layer->name.role, name.role});
            const bool isCalledFor =
                name.endsInRoleOf(layer->name) || (like != m_byRoles.end() && name.role != next.other->name.role);
            const auto readings = m_content.readingsOf(layer - m_references.layers.data(), otherOf(pair));
            if (!isCalledFor || !readings) continue;
            TracedPair moved = pair;
            moved.reference = layer;
            moved.how = PairedBy::Position;
            moved.reading->layout = readings->found.layout;
            measurePair(moved);
            if (!isBeyondNoise(moved)) return false;
            pair = moved;
            return true;
        }
        return false;
    }

    void blame(std::size_t index, std::optional<LayerFault> fault = {}) {
        TracedPair& pair = m_trace.pairs[index];
        pair.state = LayerState::Bad;
        m_trace.culprit = {index, fault ? std::move(*fault) : faultOf(pair)};
        const ContentMatch::Best& best = m_content.bestFor(otherOf(pair));
        const double twinError = 2 * std::exp(-best.agreement);
        if (best.isClose && best.reference != m_content.originalOf(referenceOf(pair)) &&
            twinError <= kPeakNoise * std::max(pair.noise, pair.errors.floor) &&
            kPeakNoise * twinError < pair.errors.whole)
            m_trace.culprit->twin = &m_references.layers[best.reference];
    }

    void judge() {
        for (std::size_t i = 0; i < m_measured.size(); ++i) m_byRoles[rolesOf(m_measured[i])].push_back(i);
        std::vector<TracedPair>& pairs = m_trace.pairs;
        bool hasLasted = false;
        for (std::size_t i = 0; i < m_measured.size(); ++i) {
            const bool isBeyond = isBeyondNoise(m_measured[i]);
            if (isBeyond && (!hasLasted || m_strangers.contains(rolesOf(m_measured[i]))) && areStrangers(i)) {
                m_strangers.insert(rolesOf(m_measured[i]));
                continue;
            }
            const bool followsFault = hasLasted || (!pairs.empty() && pairs.back().state != LayerState::Sound);
            TracedPair& pair = pairs.emplace_back(m_measured[i]);
            pair.noise = m_noise.reached();
            std::optional<LayerFault> fault;
            if (isBeyond && !m_trace.culprit && !m_trace.hasGivenTolerance && pair.reading && pair.broken == 0 &&
                m_noise.mayBeOnset(pair.errors))
                fault = faultOf(pair);
            if (!isBeyond || (fault && !fault->cause && !fault->isLocated())) {
                if (!hasLasted) m_noise.admit(pair.errors);
                continue;
            }
            pair.state = LayerState::Downstream;
            if (followsFault) continue;
            hasLasted = lastsAfter(i);
            if (m_trace.culprit) {
                if (hasLasted) m_trace.culprit->lastsFrom = pairs.size() - 1;
                continue;
            }
            TracedPair* before = pairs.size() > 1 ? &pair - 1 : nullptr;
            if (before != nullptr && (holdToUsualLayout(*before, false) || holdToItsRole(*before, pair))) {
                blame(pairs.size() - 2);
            } else {
                blame(pairs.size() - 1, std::move(fault));
            }
            m_trace.culprit->fades = !hasLasted;
        }
        if (!m_trace.culprit && !pairs.empty() && holdToUsualLayout(pairs.back(), true)) blame(pairs.size() - 1);
    }

    /// A fault in the values matters more, and many devices leave every layer's padding dirty.
    void blamePadding() {
        std::vector<TracedPair>& pairs = m_trace.pairs;
        const auto dirty = std::ranges::find_if(pairs, [](const TracedPair& pair) { return pair.dirtyPadding > 0; });
        if (dirty == pairs.end()) return;
        dirty->state = LayerState::Bad;
        m_trace.culprit = {.pair = static_cast<std::size_t>(dirty - pairs.begin()), .isOnlyPadding = true};
    }

    void listUnpaired() {
        std::set<const TensorEntry*> dealtWith;
        for (const ContentMatch::Unreadable& each : m_trace.unreadable) dealtWith.insert(each.entry);
        std::set<std::size_t> checkedOriginals;
        for (const TracedPair& pair : m_trace.pairs) {
            dealtWith.insert({pair.reference->entry, pair.other->entry});
            checkedOriginals.insert(m_content.originalOf(referenceOf(pair)));
        }
        const auto isLeft = [&](const Layer& layer) { return !layer.isOptional && !dealtWith.contains(layer.entry); };
        for (const Layer& layer : m_others.layers) {
            if (isLeft(layer)) m_trace.onlyInOther.push_back(&layer);
        }
        auto next = m_trace.pairs.begin();
        for (std::size_t i = 0; i < m_references.layers.size(); ++i) {
            const Layer& layer = m_references.layers[i];
            while (m_references.isOrdered() && next != m_trace.pairs.end() && next->reference < &layer) ++next;
            if (!isLeft(layer) || checkedOriginals.contains(m_content.originalOf(i))) continue;
            (next == m_trace.pairs.end() ? m_trace.unchecked : m_trace.fusedAway).push_back(&layer);
            if (m_references.isOrdered() && next != m_trace.pairs.end()) next->hidden.push_back(&layer);
        }
    }

    Trace& m_trace;
    const Run& m_references;
    const Run& m_others;
    const TraceOptions& m_options;
    const PassControl& m_control;
    ContentMatch m_content;
    NoiseLevel m_noise;
    std::vector<TracedPair> m_measured;  ///< Strangers included.
    std::map<Roles, std::vector<std::size_t>> m_byRoles;
    std::set<Roles> m_strangers;
};

}  // namespace

Tolerance TracedPair::noiseTolerance() const {
    const double level = kPeakNoise * std::max({noise, errors.floor, state == LayerState::Sound ? errors.whole : 0});
    return {level, level * referenceRms * (reading ? reading->rescale.scale : 1), Tolerance::Kind::Computed};
}

Values alignedOther(const Run& other, const TracedPair& pair) {
    return Aligned(*pair.reading, valuesOfDump(*pair.other->entry, other.raw)).values;
}

Trace runTrace(const std::shared_ptr<const Listing>& reference, const std::shared_ptr<const Listing>& other,
               const TraceOptions& options, const PassControl& control) {
    Trace trace = openRuns(reference, other, options, control.stop);
    Tracer(trace, options, control).run();
    return trace;
}

}  // namespace layoutscope::tracing
