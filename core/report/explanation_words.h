#pragma once

#include "core/analysis/explain/explain.h"

namespace layoutscope {

/// Fills in the summaries and the places of an explanation and its candidates.
void addWords(Explanation& explanation, const Suspect& suspect);

/// "a sigmoid was left out". @pre It has changes.
[[nodiscard]] std::string causeWords(const Transform& transform);

struct Account {
    std::string headline;  ///< One sentence.
    std::string details;
};

/// The same facts as its summary, led by the mapping and the gravest fault.
[[nodiscard]] Account accountOf(const Candidate& candidate, const Suspect& suspect);

/// "100%" only if every element matched; else such as "79.9%".
[[nodiscard]] std::string matchedText(const Candidate& candidate);

/// "1 value is" or "1,200 values are".
[[nodiscard]] std::string counted(std::int64_t count, std::string_view one, std::string_view several);
/// With a capital and a full stop.
[[nodiscard]] std::string sentenceOf(std::string clause);

/// "0.54%" or "31%".
[[nodiscard]] std::string percentText(double share);

/// "divided by 127.5 and then shifted by -1". No factor other than 1 is printed as 1.
[[nodiscard]] std::string rescaleWords(const Rescale& rescale, int digits);

/// "Q4_K"; empty unless it is quantised.
[[nodiscard]] std::string_view schemeNameOf(const Suspect& suspect);

}  // namespace layoutscope
