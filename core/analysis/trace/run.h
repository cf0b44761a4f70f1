#pragma once

// The dumps of one run of a model, in the order in which it made them.

#include "core/analysis/audit/piece.h"
#include "core/analysis/trace/layer_name.h"

namespace layoutscope::tracing {

using auditing::Entries;

inline constexpr std::size_t kMostLayers = 100'000;

enum class OrderSource { None, Graph, TimeStamps, Numbers, Container };

struct Layer {
    const TensorEntry* entry = nullptr;
    LayerName name;
    /// An input of an operator whose outputs were dumped too. It needs no partner, and gets none by its position.
    bool isOptional = false;
};

/// The entry's values as stored. `raw` describes it only if its file does not; with no dtype there, they are its bytes.
[[nodiscard]] Values valuesOfDump(const TensorEntry& entry, const InputDescription& raw);

struct Run {
    /// `graph` is a model whose operators name the dumps, or null. Layers with an `ignored` glob's name are left out.
    Run(const std::shared_ptr<const Listing>& stored, InputDescription rawDescription, const Listing* graph,
        const std::vector<std::string>& ignored);

    [[nodiscard]] Values valuesOf(const Layer& layer) const { return valuesOfDump(*layer.entry, raw); }
    [[nodiscard]] std::size_t placeOf(const Layer* layer) const { return layer - layers.data(); }
    [[nodiscard]] bool isOrdered() const { return order != OrderSource::None; }

    std::shared_ptr<const Listing> listing;  ///< With each quantised tensor once: see listingOfWeights().
    InputDescription raw;
    std::vector<Layer> layers;
    OrderSource order = OrderSource::None;
    bool isPartlyOrdered = false;  ///< A graph gives the order, but lacks some of the layers.
};

/// Whether they hold a model's activations, and not its weights.
[[nodiscard]] bool lookLikeRuns(const Listing& reference, const Listing& other);

}  // namespace layoutscope::tracing
