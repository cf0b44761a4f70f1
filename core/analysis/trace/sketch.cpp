#include "core/analysis/trace/sketch.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/measure/masks.h"

namespace layoutscope::tracing {
namespace {

/// One value in so many is pulled in from each end, or a few huge activations would make all layers look alike.
constexpr std::size_t kValuesPerOutlier = 100;
constexpr double kLeastSquaredDistance = 1e-12;
/// Equal constants say little, since any layer may be all zeros.
constexpr double kAgreementOfConstants = 0.5;

float squaredDistance(const std::vector<float>& a, const std::vector<float>& b) {
    constexpr std::size_t kLanes = 16;  // Separate sums, which the compiler may keep in vectors.
    std::array<float, kLanes> sums{};
    std::size_t i = 0;
    for (; i + kLanes <= a.size(); i += kLanes) {
        for (std::size_t lane = 0; lane < kLanes; ++lane)
            sums[lane] += (a[i + lane] - b[i + lane]) * (a[i + lane] - b[i + lane]);
    }
    float sum = 0;
    for (; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
    for (const float lane : sums) sum += lane;
    return sum / static_cast<float>(a.size());
}

/// For scores, the squared distance is 2 − 2r.
double fisherZ(double squared) {
    squared = std::clamp(squared, kLeastSquaredDistance, 2.0);
    return std::log((4 - squared) / squared) / 2;
}

}  // namespace

Sketch::Sketch(std::vector<double> values, bool hasUnits) : m_scores(values.size()), m_hasUnits(hasUnits) {
    if (values.empty()) return;
    for (double& value : values) {
        if (!(std::abs(value) < HUGE_VALF) || (hasUnits && value <= kWeakestMask)) value = 0;
    }
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    std::size_t outliers = values.size() / kValuesPerOutlier;
    if (sorted[outliers] == sorted[sorted.size() - 1 - outliers]) outliers = 0;
    const auto count = static_cast<double>(values.size());
    for (double& value : values) {
        value = std::clamp(value, sorted[outliers], sorted[sorted.size() - 1 - outliers]);
        m_mean += value / count;
    }
    if (sorted.front() == sorted.back()) m_mean = sorted.front();
    for (const double value : values) m_deviation += (value - m_mean) * (value - m_mean) / count;
    m_deviation = std::sqrt(m_deviation);
    m_shareAtLeast = static_cast<double>(std::ranges::upper_bound(sorted, sorted.front()) - sorted.begin()) / count;
    if (m_deviation == 0) return;
    const auto scoreOf = [&](double value) { return static_cast<float>((value - m_mean) / m_deviation); };
    std::ranges::transform(values, m_scores.begin(), scoreOf);
    for (std::size_t i = 0; i < m_octiles.size(); ++i)
        m_octiles[i] = scoreOf(sorted[(i + 1) * sorted.size() / (m_octiles.size() + 1)]);
}

double Sketch::agreementWith(const Sketch& other) const {
    if (m_deviation == 0 || other.m_deviation == 0) {
        constexpr double kNearlyOne = 0.01;
        const bool alike =
            !m_hasUnits || !other.m_hasUnits || std::abs(m_mean - other.m_mean) <= kNearlyOne * std::abs(m_mean);
        return m_deviation == other.m_deviation && alike ? kAgreementOfConstants : 0;
    }
    const double apart = squaredDistance(m_scores, other.m_scores);
    if (!m_hasUnits || !other.m_hasUnits) return fisherZ(apart);
    const double offset = std::hypot(m_deviation - other.m_deviation, m_mean - other.m_mean);
    return (fisherZ(apart) + fisherZ(apart + offset * offset / (m_deviation * other.m_deviation))) / 2;
}

double Sketch::significanceOf(double agreement) const {
    return agreement * std::sqrt(std::max(static_cast<double>(m_scores.size()) - 3, 0.0));
}

double Sketch::kinshipWith(const Sketch& other) const {
    constexpr double kWeightOfFloor = 3;
    constexpr double kWeightOfScale = 0.6;
    double distance = kWeightOfFloor * std::abs(m_shareAtLeast - other.m_shareAtLeast);
    for (std::size_t i = 0; i < m_octiles.size(); ++i)
        distance += std::abs(m_octiles[i] - other.m_octiles[i]) * 2 / static_cast<double>(m_octiles.size());
    if (m_hasUnits && other.m_hasUnits && m_deviation > 0 && other.m_deviation > 0)
        distance += kWeightOfScale * std::abs(std::log(m_deviation / other.m_deviation));
    return std::exp(-distance);
}

}  // namespace layoutscope::tracing
