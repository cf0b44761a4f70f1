#pragma once

// What the window and the HTML report both draw of an audit.

#include <array>
#include <string>
#include <vector>

#include "core/report/audit_words.h"
#include "core/view/picture.h"

namespace layoutscope::auditing {

using SmallImage = Picture;

inline constexpr std::array<std::string_view, 3> kThumbnailTitles{"reference", "other", "wrong values"};

/// The first two are samples on one colour scale. The third marks each cell in which any element is wrong. They are
/// empty if the result has no thumbnails.
[[nodiscard]] std::array<SmallImage, 3> thumbnailsOf(const PairResult& result, bool dark);

struct Plot {
    /// Drawn as a dot, a cross and a ring, so that none relies on its hue.
    enum class Mark { Fine, Wrong, Expected };
    struct Point {
        double x = 0;
        double y = 0;
        Mark mark = Mark::Fine;
        std::size_t pair = 0;
    };
    struct Axis {
        std::string title;
        double low = 0;
        double high = 1;
        std::vector<std::pair<double, std::string>> ticks;
    };

    Axis x;
    Axis y;
    std::vector<Point> points;
};

/// Each checked pair's relative error, on a log scale, by the layer number in its name or else by its place.
[[nodiscard]] Plot errorByLayer(const Audit& audit);

/// The reference's row against the other's, as found and, if that differs, as expected. No points if no order is known.
[[nodiscard]] Plot rowAgainstRow(const AuditedPair& pair);

}  // namespace layoutscope::auditing
