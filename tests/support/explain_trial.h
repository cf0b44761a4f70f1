#pragma once

// Seeded cases for explain(), with the answer known by construction.

#include <string>

#include "core/analysis/explain/explain.h"

namespace layoutscope {

struct ExplainTrial {
    Tensor reference;
    Suspect suspect;
    Layout layout;  ///< With `dtype` and `byteOffset`, where each element was put.
    DType dtype = DType::Float32;
    std::int64_t byteOffset = 0;
    std::vector<Fault> faults;
    std::vector<std::int64_t> sources;  ///< As in PlantedValues, and so is the next.
    std::string words;
    bool related = true;
    std::string story;  ///< For failure messages.
};

/// A random shape, kind of data, layout, dtype and noise, with up to two faults. So many in a hundred are unrelated
/// pairs.
[[nodiscard]] ExplainTrial makeExplainTrial(std::uint64_t seed, int unrelatedPercent = 12);

enum class TrialOutcome {
    Recovered,  ///< The right verdict, with every element in its place and every fault named.
    Missed,     ///< It claimed less than there was to find.
    Wrong,  ///< `match` or `explained`, for a mapping or a cause that was not the one used, or with values lost; or any
            ///< claim about an unrelated pair.
};

[[nodiscard]] TrialOutcome judgeTrial(const ExplainTrial& trial, const Explanation& explanation);

}  // namespace layoutscope
