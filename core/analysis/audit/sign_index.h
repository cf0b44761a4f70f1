#pragma once

#include <bitset>

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/piece.h"

namespace layoutscope::auditing {

/// Finds a matrix whose rows and columns were multiplied by any positive factors, under any name: its signs stay.
class SignIndex {
public:
    struct Match {
        TensorEntry entry;
        bool transposed = false;
    };

    explicit SignIndex(const Listing& listing);

    /// Empty if none has nearly all of these signs.
    [[nodiscard]] std::optional<Match> find(const Values& matrix);

private:
    /// Wide factors may leave a quantiser only one value in twenty that is not zero.
    static constexpr std::int64_t kSampled = 1024;
    /// Which sampled values are positive, and then which are negative.
    using Signs = std::array<std::bitset<kSampled>, 2>;

    /// Sampled at places that depend only on the shape, which is that of the transpose if asked.
    [[nodiscard]] static Signs signsOf(const Values& matrix, bool transposed);

    std::map<Shape, std::vector<Match>> m_byShape;
    std::map<Shape, std::vector<Signs>> m_signs;  ///< Of those, for the shapes that were asked about.
};

}  // namespace layoutscope::auditing
