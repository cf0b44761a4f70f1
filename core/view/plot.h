#pragma once

// A chart of points, as both the window and the HTML report draw it.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace layoutscope {

struct Plot {
    /// Drawn as a dot, a cross and a ring, so that none relies on its hue. A ring passes no verdict.
    enum class Mark { Fine, Wrong, Expected };
    struct Point {
        double x = 0;
        double y = 0;
        Mark mark = Mark::Fine;
        std::int64_t subject = -1;  ///< What it stands for: a pair's index, or an element's position.
    };
    struct Axis {
        std::string title;
        double low = 0;
        double high = 1;
        std::vector<std::pair<double, std::string>> ticks;  ///< Empty to leave them to whoever draws it.
    };

    /// Without the points that would be drawn over another of their kind.
    [[nodiscard]] std::vector<Point> distinctPoints() const;

    Axis x;
    Axis y;
    std::vector<Point> points;
};

struct Scene;

/// The other tensor's decoded values against the reference's: a sample, and the worst. The reference's range decides
/// the plot's, and a wild value lies at its edge. No points unless the scene is a linked comparison.
[[nodiscard]] Plot valueAgainstValue(const Scene& scene);

}  // namespace layoutscope
