#pragma once

// What the window and the HTML report draw of an audit.

#include <array>
#include <string>
#include <vector>

#include "core/report/audit_words.h"
#include "core/report/pair_pictures.h"

namespace layoutscope::auditing {

/// Empty if a tensor cannot be read. @pre The pair has been checked.
[[nodiscard]] std::array<Picture, 3> thumbnailsOf(const AuditedPair& pair);

/// Each checked pair's relative error, by the layer number in its name or else by its place.
class ErrorByLayer {
public:
    explicit ErrorByLayer(const Audit& audit);

    /// For a pair that has been checked since.
    void add(std::size_t pair, const PairResult& result);
    [[nodiscard]] const Plot& plot() const { return m_plot; }

private:
    std::vector<std::int64_t> m_places;
    Plot m_plot;
};

/// The reference's row against the other's, as found and, if that differs, as expected. No points if no order is known.
[[nodiscard]] Plot rowAgainstRow(const AuditedPair& pair);

}  // namespace layoutscope::auditing
