#pragma once

// The shapes of an ONNX graph's values, which most files state only for the inputs.

#include <map>

#include "core/analysis/audit/held_array.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {

/// A graph's constants, by their values.
using StoredConstants = std::map<std::int64_t, const TensorEntry*>;

/// The results of its Shape operators, by their values, as far as the shapes that it states fix them.
[[nodiscard]] std::map<std::int64_t, HeldArray> knownShapesIn(const Wiring& wiring, const StoredConstants& stored);

/// What stays the same in a graph whatever the size of its inputs, as found by trying several sizes.
class SteadySizes {
public:
    SteadySizes(const Wiring& wiring, const StoredConstants& stored);

    [[nodiscard]] std::optional<std::int64_t> lastExtentOf(std::int64_t value) const;
    /// Of a value that is one whole number, such as an extent.
    [[nodiscard]] std::optional<std::int64_t> numberAt(std::int64_t value) const;

private:
    std::map<std::int64_t, std::int64_t> m_lastExtents;
    std::map<std::int64_t, std::int64_t> m_numbers;
};

}  // namespace layoutscope::auditing
