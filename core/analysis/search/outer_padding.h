#pragma once

#include "core/analysis/search/screen.h"

namespace layoutscope::search {

/// The same mapping with its outermost axis padded, if the slots that it leaves over are whole slices of that axis and
/// hold dirt. Zeros, and what looks like more data, stay left over.
[[nodiscard]] Proposal withOuterPadding(const SearchInput& input, Proposal proposal);

}  // namespace layoutscope::search
