#pragma once

#include <map>

#include "core/analysis/audit/piece.h"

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
    /// The activation of a convolution or a dense layer: its own, or else the layer that follows it or its BatchNorm.
    [[nodiscard]] std::string activationAfter(const std::string& layer) const;

private:
    [[nodiscard]] std::string activationOf(const std::string& layer) const;

    std::map<std::string, std::string> m_metadata;
    std::multimap<std::string, std::string> m_byName;
    std::multimap<std::string, std::string> m_readers;
};

}  // namespace layoutscope::auditing
