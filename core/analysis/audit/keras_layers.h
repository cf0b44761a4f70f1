#pragma once

#include <map>

#include "core/analysis/audit/activation.h"
#include "core/analysis/audit/checkpoint.h"

namespace layoutscope::auditing {

/// What the config in a .keras or .h5 file says of its layers. A layer is known by its path in a .keras file, with the
/// last slash. Each call gives empty text where the file does not tell, as any other kind of file does not.
class KerasLayers {
public:
    explicit KerasLayers(const Listing& model);

    [[nodiscard]] std::string holding(const std::string& variable) const;
    [[nodiscard]] std::string setting(const std::string& layer, const std::string& key) const;
    /// The one layer that feeds it.
    [[nodiscard]] std::string before(const std::string& layer) const;
    /// The one layer that it feeds.
    [[nodiscard]] std::string after(const std::string& layer) const;
    /// Whether a convolution or a dense layer lies before it, on a way with no branches.
    [[nodiscard]] bool followsWeights(const std::string& layer) const;
    [[nodiscard]] bool hasOwnActivation(const std::string& layer) const;
    /// Of a convolution or a dense layer: its own, or else the layer that follows it or its BatchNorm. Empty if there
    /// is none, or it is not known.
    [[nodiscard]] std::optional<Activation> activationAfter(const std::string& layer) const;

private:
    [[nodiscard]] std::optional<Activation> activationOf(const std::string& layer) const;

    std::map<std::string, std::string> m_metadata;
    std::multimap<std::string, std::string> m_byName;
    std::multimap<std::string, std::string> m_readers;
};

/// Whether it is the kernel that gives its layer's result: of a separable layer, the second.
[[nodiscard]] bool endsKerasLayer(const TensorEntry& kernel, const Checkpoint& model);

}  // namespace layoutscope::auditing
