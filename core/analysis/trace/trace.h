#pragma once

// Follows the error through two runs of one model, layer by layer, to where it jumps.

#include "core/analysis/trace/layer_fault.h"
#include "core/analysis/trace/layer_pairing.h"
#include "core/analysis/trace/noise_level.h"

namespace layoutscope::tracing {

struct TraceOptions {
    InputDescription referenceRaw;  ///< Of the files that do not describe themselves. If empty, as the next.
    InputDescription otherRaw;
    std::filesystem::path graph;       ///< A model whose operators give the order.
    std::vector<std::string> ignored;  ///< Globs for layers of either run to leave out.
    double noise = 0;                  ///< A relative error that is noise, wherever it sets in.
    /// With either of these, which are as in CompareOptions, a layer is bad if any element is beyond them.
    std::optional<double> relative;
    std::optional<double> absolute;
};

enum class LayerState {
    Sound,
    Bad,
    Downstream,  ///< Beyond the noise, but so is a layer before it.
};

struct TracedPair {
    const Layer* reference = nullptr;
    const Layer* other = nullptr;
    PairedBy how = PairedBy::Name;
    LayerState state = LayerState::Sound;
    /// Of the other's dump as valuesOfDump() gives it. Empty if it has another size, and there are then no figures.
    std::optional<Transform> reading;
    LayerErrors errors;
    double cosine = 0;
    double referenceRms = 0;
    std::int64_t broken = 0;      ///< As in SliceErrors.
    std::int64_t mismatched = 0;  ///< Under the user's tolerance, if there is one.
    std::int64_t dirtyPadding = 0;
    double noise = 0;  ///< The largest error of the sound layers before it.
    /// The reference's layers between the last pair and this one, which the other run has fused away.
    std::vector<const Layer*> hidden;

    /// Within which its elements would lie if it were sound.
    [[nodiscard]] Tolerance noiseTolerance() const;
};

struct Culprit {
    std::size_t pair = 0;
    LayerFault fault;
    const Layer* twin = nullptr;  ///< Another layer of the reference, whose values it holds.
    bool isOnlyPadding = false;
    bool fades = false;                    ///< Later layers are back within the noise.
    std::optional<std::size_t> lastsFrom;  ///< After that, the first pair whose error does last.
};

struct Trace {
    std::shared_ptr<const Run> reference;
    std::shared_ptr<const Run> other;
    std::vector<TracedPair> pairs;  ///< In the order of execution.
    std::optional<Culprit> culprit;
    std::vector<const Layer*> unchecked;  ///< The reference's last layers, after the other run has ended.
    std::vector<const Layer*> fusedAway;  ///< Its others that have no partner.
    std::vector<const Layer*> onlyInOther;
    std::vector<const Layer*> overwritten;  ///< Those of either run that a later activation has overwritten in place.
    std::vector<ContentMatch::Unreadable> unreadable;
    bool hasGivenTolerance = false;

    /// Whether only noise accumulates, up to the reference's last layer, and every dump could be read.
    [[nodiscard]] bool ok() const { return !culprit && unchecked.empty() && unreadable.empty(); }
};

/// Throws an Error if neither run has an order or nothing can be paired, and Cancelled.
[[nodiscard]] Trace runTrace(const std::shared_ptr<const Listing>& reference,
                             const std::shared_ptr<const Listing>& other, const TraceOptions& options = {},
                             const PassControl& control = {});

/// The pair's other dump in the reference's shape, not yet rescaled. @pre It has a reading.
[[nodiscard]] Values alignedOther(const Run& other, const TracedPair& pair);

}  // namespace layoutscope::tracing
