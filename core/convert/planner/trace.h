#pragma once

#include <vector>

#include "core/convert/planner/algebra.h"
#include "core/layout/tensor.h"

namespace layoutscope::planner {

/// What the planner needs to know of a conversion.
struct Route {
    const Layout& source;
    const Layout& target;
    const StoredArray* stored = nullptr;  ///< For its strides; null for a row-major source.
};

/// Holds where 0 <= position < limit.
struct Condition {
    Sum position;
    std::int64_t limit = 0;
};

/// Where a symbolic slot gets its element from.
struct Trace {
    Sum sourceOffset;
    std::vector<Condition> conditions;  ///< A slot that fails one is padding. None always holds.
    bool allPadding = false;
};

/// The pieces that a layout's slots are counted in, outermost first.
[[nodiscard]] Shape slotPiecesOf(const Layout& layout);

/// Splits a slot into its position along each piece of the device shape. Needs cuts to stay linear.
[[nodiscard]] std::vector<Sum> deviceIndexOf(const Layout& layout, const Sum& slot, Algebra& algebra);

/// Follows a device index back through the target layout, and on through the source's layout and strides.
[[nodiscard]] Trace traceToSource(const Route& route, std::vector<Sum> deviceIndex, Algebra& algebra);

}  // namespace layoutscope::planner
