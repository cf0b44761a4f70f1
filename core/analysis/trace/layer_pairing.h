#pragma once

#include "core/analysis/trace/content_match.h"

namespace layoutscope::tracing {

enum class PairedBy { Name, Content, Position };

struct LayerPair {
    std::size_t reference = 0;
    std::size_t other = 0;
    PairedBy how = PairedBy::Name;
};

/// Pairs by name, then dumps that closely resemble a layer, and then what lies between those, by its position. The
/// result is in the reference's order, or in the other's if only that has one. Throws Cancelled.
[[nodiscard]] std::vector<LayerPair> pairLayers(const Run& reference, const Run& other, const ContentMatch& content,
                                                const std::stop_token& stop);

}  // namespace layoutscope::tracing
