#pragma once

// A dense layer, and what a converter may have folded into it.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// A norm that a layer may follow.
struct Feeder {
    std::string gamma;
    std::string beta;  ///< Empty if it has none.
    Words label;       ///< What the siblings' feeders share with it.
};

struct DenseLayer {
    std::string weight;
    std::string bias;  ///< Empty if it has none.
    std::size_t inputAxis = 1;
    Words kin;         ///< What it shares with its siblings.
    std::string unit;  ///< What it shares with the layers that run beside it. Empty if there is no telling.
    std::vector<Feeder> feeders;
    std::optional<Feeder> folded;
    bool unchanged = false;  ///< But for the scale.
    int roots = 0;           ///< It is multiplied by this many fourth roots of 1 / head width.
    double gain = 1;         ///< What its graph multiplies the product by before it adds the bias.
    bool isTied = false;     ///< It is a table of tokens too, which stays as it is.
    int rootsWanted = 2;     ///< Of its queries and keys together. The graph applies the rest.
    std::string attention;   ///< What its queries and keys share.
    double headWidth = 0;    ///< 0 if no scale may be folded.
};

[[nodiscard]] inline std::string nameOrNone(const TensorEntry* entry) {
    return entry != nullptr ? entry->name : "";
}

/// With the norm that each follows, and if they `mayBeScaled` their attentions. The layers that read one norm are a
/// unit. None has siblings.
[[nodiscard]] std::vector<DenseLayer> layersInGraph(const Checkpoint& graph, bool mayBeScaled);

}  // namespace layoutscope::auditing
