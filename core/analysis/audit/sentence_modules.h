#pragma once

// A sentence-transformers folder lists its modules in modules.json. Those after the transformer keep their weights in
// folders of their own.

#include <algorithm>
#include <set>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

class SentenceModules {
public:
    /// Of the folder whose model these weights are; none if it has no modules.json. Throws if that is malformed.
    explicit SentenceModules(const Listing& weights);

    /// Whether a module pools the tokens, so that BERT's own pooler is never called.
    [[nodiscard]] bool pools() const { return std::ranges::count(m_kinds, "Pooling") > 0; }
    /// Whether a tensor belongs to a module after the transformer.
    [[nodiscard]] bool hold(const std::string& name) const;
    /// Adds those tensors, under the names that the folder's listing gives them.
    void addTo(Checkpoint& model) const;
    /// Adds their kinds as "modules", the "pooling_mode", and each one's activation.
    void addSettingsTo(ModelConfig& config) const;

private:
    bool m_areListed;  ///< The whole folder was opened, with their tensors.
    std::filesystem::path m_file;
    std::set<std::string> m_laterPaths;
    std::vector<std::string> m_kinds;
};

}  // namespace layoutscope::auditing
