#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace layoutscope::tracing {

/// A sample of a layer, small enough to hold for every layer and to compare with every other.
class Sketch {
public:
    static constexpr std::int64_t kSample = 512;

    Sketch() = default;
    /// Without units, the values are codes whose scale is not known.
    Sketch(std::vector<double> values, bool hasUnits);

    /// For samples of the same elements: 0 if they are unrelated, and 1 more each time that their distance falls to
    /// 1/e. It is Fisher's z of their correlation, less something if their scales differ.
    [[nodiscard]] double agreementWith(const Sketch& other) const;
    /// How far beyond chance such an agreement is, in standard deviations.
    [[nodiscard]] double significanceOf(double agreement) const;
    /// 0 to 1: how alike the values are distributed, wherever they lie.
    [[nodiscard]] double kinshipWith(const Sketch& other) const;

    friend auto operator<=>(const Sketch&, const Sketch&) = default;

private:
    double m_mean = 0;
    double m_deviation = 0;
    double m_shareAtLeast = 0;  ///< Of the values, those that equal the least, as after a ReLU.
    std::array<float, 7> m_octiles{};
    std::vector<float> m_scores;  ///< With a mean of 0 and a deviation of 1; all 0 for a constant.
    bool m_hasUnits = true;
};

}  // namespace layoutscope::tracing
