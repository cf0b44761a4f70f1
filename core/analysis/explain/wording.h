#pragma once

#include <string>

#include "core/analysis/explain/explain.h"

namespace layoutscope {

/// What a layout does to the axes: "c is cut into blocks of 16; the order in memory is n c1 h w c0". Empty for plain.
[[nodiscard]] std::string describeLayout(const Layout& layout);

namespace search {

struct SearchInput;

[[nodiscard]] std::string summaryOf(const Candidate& candidate, const SearchInput& input);

/// The sentence for a whole explanation whose candidates have theirs. `tied` of them fit equally well.
[[nodiscard]] std::string summaryOf(const Explanation& explanation, std::size_t tied, const SearchInput& input);

}  // namespace search
}  // namespace layoutscope
