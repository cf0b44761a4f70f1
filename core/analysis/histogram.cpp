#include "core/analysis/histogram.h"

#include <algorithm>
#include <cmath>

namespace layoutscope {

Histogram::Histogram(double low, double high, int maxBins, bool wholeNumbers) : m_low(low), m_high(high) {
    // Dividing first keeps a range as wide as float64's from overflowing.
    m_width = high / maxBins - low / maxBins;
    int bins = maxBins;
    if (wholeNumbers && std::isfinite(high - low)) {
        m_width = std::ceil((high - low + 1) / maxBins);
        bins = static_cast<int>(std::ceil((high - low + 1) / m_width));
        m_low = low - 0.5;
    } else if (m_width <= 0) {
        m_width = std::max(1.0, std::abs(low) / 16);
        bins = 1;
        m_low = low - m_width / 2;
    }
    m_counts.assign(bins, 0);
}

void Histogram::add(std::span<const double> values) {
    if (m_counts.empty()) return;
    const double first = m_low / m_width;
    const auto lastBin = static_cast<double>(m_counts.size() - 1);
    for (const double value : values) {
        if (value >= m_low && value <= m_high) {
            ++m_counts[static_cast<std::size_t>(std::clamp(value / m_width - first, 0.0, lastBin))];
        }
    }
}

void Histogram::merge(const Histogram& other) {
    for (std::size_t bin = 0; bin < m_counts.size(); ++bin) m_counts[bin] += other.m_counts[bin];
}

}  // namespace layoutscope
