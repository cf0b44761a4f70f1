#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace layoutscope::tracing {

/// What the name of a dump says of its layer.
struct LayerName {
    /// Of an operator's inputs and outputs, as in "Conv.conv1.3.0.1700000000000000/output.0" or "3_Conv_out0".
    enum class Slot { Unstated, Input, Output };

    LayerName() = default;
    explicit LayerName(std::string_view name);

    /// 0 to 1: the share of their words that both have.
    [[nodiscard]] double affinityWith(const LayerName& other) const;
    [[nodiscard]] bool hasWordsOf(const LayerName& other) const;
    /// Whether it ends in the other's role, as the fused "ConvRelu" does in that of "block1.relu2".
    [[nodiscard]] bool endsInRoleOf(const LayerName& other) const;
    [[nodiscard]] bool namesActivation() const;

    std::string title;               ///< Without a file's extension.
    std::string stem;                ///< The operator: without a number in front, a time stamp or a slot.
    std::vector<std::string> words;  ///< Of the stem and the slot. Two runs that name a layer alike agree on them.
    std::string role;                ///< The letters of its last scope or two words, which like layers share: "qproj".
    std::optional<std::int64_t> number;  ///< In front of it.
    std::optional<std::int64_t> time;
    Slot slot = Slot::Unstated;
};

}  // namespace layoutscope::tracing
