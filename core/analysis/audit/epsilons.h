#pragma once

// A checkpoint does not hold its BatchNorms' epsilon. A graph or a config may, and else the model's kind decides.

#include <array>

#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// The defaults of PyTorch and of Keras, and then what well-known models choose.
inline constexpr std::array kUsualEpsilons{1e-5, 1e-3, 1e-4, 2e-5, 1.001e-5, 1e-6};

/// What a BatchNorm adds to its variances.
struct Epsilon {
    enum class Origin { Recorded, Stated, Architecture, Framework };

    double value = 0;
    Origin origin = Origin::Recorded;
};

struct FoldedEpsilon {
    Epsilon expected;               ///< Of the first BatchNorm that was folded.
    std::optional<double> fitting;  ///< A usual one that suits the other side's values better.
};

/// Those of one checkpoint's BatchNorms.
class Epsilons {
public:
    /// `stated` is the user's, and replaces all but an operator's own.
    Epsilons(const Listing& listing, const ModelConfig& config, std::optional<double> stated = {});

    [[nodiscard]] Epsilon of(const TensorEntry& variance) const;

private:
    std::optional<double> m_stated;
    std::optional<double> m_ofConfig;
    std::map<std::string, std::string> m_metadata;
    std::vector<std::string> m_scopesLikeKeras;  ///< Those of architectures that take Keras's default in PyTorch.
    bool m_isMindSpore;
};

/// Holds the epsilon that the other side records for each BatchNorm that it kept to the reference's.
[[nodiscard]] std::vector<CheckedSetting> checkEpsilons(const std::vector<Pair>& pairs, const Epsilons& reference,
                                                        const Epsilons& other);

}  // namespace layoutscope::auditing
