#include "core/analysis/trace/judge.h"

#include <algorithm>

#include "core/analysis/trace/measured_pairs.h"
#include "core/analysis/trace/strangers.h"

namespace layoutscope::tracing {
namespace {

/// A change of shape shows in so many next dumps.
constexpr std::size_t kDumpsAfterMisfit = 8;
constexpr std::size_t kLayersTriedForMisfit = 4;

class Judge {
public:
    Judge(Trace& trace, const std::vector<TracedPair>& measured, const ContentMatch& content,
          const TraceOptions& options, const std::stop_token& stop)
        : m_trace(trace),
          m_references(*trace.reference),
          m_others(*trace.other),
          m_measured(measured),
          m_content(content),
          m_options(options),
          m_stop(stop),
          m_noise(options.noise),
          m_strangers(trace, measured, content,
                      [this](const TracedPair& pair) { return isBeyondNoise(pair) && !mayBeOnset(pair); }) {}

    void run() {
        followError();
        if (m_references.isOrdered() && m_others.isOrdered()) blameMisfit();
        if (!m_trace.culprit) blamePadding();
    }

private:
    [[nodiscard]] bool isBeyondNoise(const TracedPair& pair) const {
        if (!pair.reading || pair.broken > 0) return true;
        return m_trace.hasGivenTolerance ? pair.mismatched > 0 : m_noise.isJump(pair.errors);
    }

    [[nodiscard]] bool mayBeOnset(const TracedPair& pair) const {
        return !m_trace.culprit && !m_trace.hasGivenTolerance && pair.reading && pair.broken == 0 &&
               m_noise.mayBeOnset(pair.errors);
    }

    [[nodiscard]] LayerFault faultOf(const TracedPair& pair) const {
        if (!pair.reading) return {};
        return findLayerFault(m_references.valuesOf(*pair.reference), alignedOther(m_others, pair),
                              pair.reading->rescale, std::max(pair.noise, pair.errors.floor), m_stop);
    }

    /// A dump in a layout of its own is sound if the next layer understood it, or if it is the plain result. If not,
    /// this reads it as the other dumps are read, and returns true.
    bool holdToUsualLayout(TracedPair& pair, bool isLast) const {
        const auto readings = m_content.readingsOf(m_references.placeOf(pair.reference), m_others.placeOf(pair.other));
        if (!readings || !readings->usual || (isLast && readings->found.layout.text() == "plain")) return false;
        pair.reading->layout = readings->usual->layout;
        measurePair(pair, m_trace, m_options, m_stop);
        return true;
    }

    /// A fused operator that leaves out its last step agrees with the layer before that step. If its name, or its like
    /// elsewhere, calls for a layer between its partner and the `next` pair's, this pairs it so and returns true.
    bool holdToItsRole(TracedPair& pair, const TracedPair& next) const {
        const LayerName& name = pair.other->name;
        if (pair.how == PairedBy::Name || !m_references.isOrdered() || name.endsInRoleOf(pair.reference->name) ||
            m_strangers.countOf(pair.reference->name, name) > 1)
            return false;
        for (const Layer* layer = pair.reference + 1; layer < next.reference; ++layer) {
            const bool isCalledFor = name.endsInRoleOf(layer->name) ||
                                     (m_strangers.countOf(layer->name, name) > 0 && name.role != next.other->name.role);
            const auto readings = m_content.readingsOf(m_references.placeOf(layer), m_others.placeOf(pair.other));
            if (!isCalledFor || !readings) continue;
            TracedPair moved = pair;
            moved.reference = layer;
            moved.how = PairedBy::Position;
            moved.reading->layout = readings->found.layout;
            measurePair(moved, m_trace, m_options, m_stop);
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
        m_trace.culprit->twin = m_strangers.twinOf(pair, pair.noise);
    }

    void followError() {
        std::vector<TracedPair>& pairs = m_trace.pairs;
        bool hasLasted = false;
        for (std::size_t i = 0; i < m_measured.size(); ++i) {
            const bool isBeyond = isBeyondNoise(m_measured[i]);
            const bool isEarly = isBeyond && mayBeOnset(m_measured[i]);
            if (isBeyond && !isEarly && m_strangers.claim(i, m_noise.plausible(), hasLasted)) continue;
            const bool followsFault = hasLasted || (!pairs.empty() && pairs.back().state != LayerState::Sound);
            TracedPair& pair = pairs.emplace_back(m_measured[i]);
            pair.noise = m_noise.reached();
            std::optional<LayerFault> fault = isEarly ? std::optional(faultOf(pair)) : std::nullopt;
            if (!isBeyond || (fault && !fault->cause && !fault->isLocated())) {
                if (!hasLasted) m_noise.admit(pair.errors);
                continue;
            }
            pair.state = LayerState::Downstream;
            if (followsFault) continue;
            hasLasted = isEarly || m_strangers.lastsAfter(i);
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

    /// A layer of a wrong shape pairs with nothing, and neither do most after it. This pairs the first such dump after
    /// the last sound pair, and blames it.
    void blameMisfit() {
        std::vector<TracedPair>& pairs = m_trace.pairs;
        const std::size_t sound = m_trace.culprit ? m_trace.culprit->pair : pairs.size();
        if (sound == 0) return;
        const std::size_t start = m_others.placeOf(pairs[sound - 1].other) + 1;
        const auto fitsNothing = [&](std::size_t dump) { return m_content.fitsNothing(dump); };
        std::vector<std::size_t> next;
        for (std::size_t dump = start; dump < m_others.layers.size() && next.size() < kDumpsAfterMisfit; ++dump) {
            if (!m_others.layers[dump].isOptional && !m_strangers.isSpare(m_others.layers[dump])) next.push_back(dump);
        }
        std::size_t earlierMisfits = 0;
        for (std::size_t dump = 0; dump < start; ++dump)
            earlierMisfits += fitsNothing(dump) && !m_strangers.isSpare(m_others.layers[dump]) ? 1 : 0;
        const auto misfit = std::ranges::find_if(next, fitsNothing);
        if (misfit == next.end() || 2 * std::ranges::count_if(next, fitsNothing) < std::ssize(next) ||
            4 * earlierMisfits > start)
            return;
        const Layer* dump = &m_others.layers[*misfit];
        if (sound < pairs.size() && pairs[sound].other <= dump) return;
        const std::size_t end =
            sound < pairs.size() ? m_references.placeOf(pairs[sound].reference) : m_references.layers.size();
        std::vector<const Layer*> layers;
        for (std::size_t i = m_references.placeOf(pairs[sound - 1].reference) + 1;
             i < end && layers.size() < kLayersTriedForMisfit; ++i) {
            if (m_content.originalOf(i) == i && !m_references.layers[i].isOptional)
                layers.push_back(&m_references.layers[i]);
        }
        if (layers.empty()) return;
        // The first that is not of a kind which this run fuses away.
        const auto suits = [&](const Layer* layer) {
            const auto hasRole = [&](const Layer& earlier) { return earlier.name.role == layer->name.role; };
            return m_strangers.countOf(layer->name, dump->name) > 0 ||
                   std::none_of(m_references.layers.data(), layer, hasRole);
        };
        const auto suited = std::ranges::find_if(layers, suits);
        const Layer* partner = suited == layers.end() ? layers.front() : *suited;
        if (m_trace.culprit) pairs[sound].state = LayerState::Downstream;
        pairs.insert(pairs.begin() + static_cast<std::ptrdiff_t>(sound),
                     {partner, dump, PairedBy::Position, LayerState::Bad});
        m_trace.culprit = {sound};
    }

    Trace& m_trace;
    const Run& m_references;
    const Run& m_others;
    const std::vector<TracedPair>& m_measured;  ///< Strangers included.
    const ContentMatch& m_content;
    const TraceOptions& m_options;
    const std::stop_token& m_stop;
    NoiseLevel m_noise;
    Strangers m_strangers;
};

}  // namespace

void judgePairs(Trace& trace, const std::vector<TracedPair>& measured, const ContentMatch& content,
                const TraceOptions& options, const std::stop_token& stop) {
    Judge(trace, measured, content, options, stop).run();
}

}  // namespace layoutscope::tracing
