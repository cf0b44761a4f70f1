#include "core/analysis/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

/// Finds a value's bin without dividing, which would take most of the time.
struct BinFinder {
    BinFinder(double lowest, double highest, double width, std::size_t bins)
        : low(lowest),
          high(highest),
          scale(std::ldexp(1.0, std::clamp(-std::ilogb(width), -1000, 1000))),
          binsPerUnit((1 + 0x1p-51) / (width * scale)),
          lastBin(static_cast<double>(bins - 1)) {}

    double low;
    double high;
    double scale;        ///< A power of two that keeps all else within float64's range.
    double binsPerUnit;  ///< Rounded up, so that a value on an edge falls into the bin above it.
    double lastBin;
};

/// A value that is left out gets the bin after the last.
template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS void findBins(std::span<const T> values, const BinFinder finder,
                                         std::int32_t* __restrict bins) {
    const double origin = finder.low * finder.scale;
    for (std::size_t i = 0; i < values.size(); ++i) {
        const double value = values[i];
        double place = (value * finder.scale - origin) * finder.binsPerUnit;
        place = place < finder.lastBin ? place : finder.lastBin;
        place = value >= finder.low ? place : finder.lastBin + 1;
        bins[i] = static_cast<std::int32_t>(value <= finder.high ? place : finder.lastBin + 1);
    }
}

/// Gives each pair of bins its place in a square table.
LAYOUTSCOPE_WIDEST_VECTORS void pairUp(std::int32_t* __restrict bins, const std::int32_t* __restrict later,
                                       std::size_t count, std::int32_t side) {
    for (std::size_t i = 0; i < count; ++i) bins[i] += later[i] * side;
}

}  // namespace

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

void Histogram::add(const Elements& elements, const RunDecoder& decoder) {
    if (m_counts.empty()) return;
    const BinFinder finder(m_low, m_high, m_width, m_counts.size());
    // Counting cannot be done in vectors, so each step counts two values at once.
    const std::size_t side = m_counts.size() + 1;
    std::vector<std::uint32_t> pairs(side * side);
    RunRoom<std::int32_t> bins;
    decoder.forEach(elements, [&](auto values, std::int64_t /*position*/) {
        findBins(values, finder, bins.data());
        const std::size_t half = (values.size() + 1) / 2;
        if (values.size() % 2 != 0) bins[values.size()] = static_cast<std::int32_t>(m_counts.size());
        pairUp(bins.data(), &bins[half], half, static_cast<std::int32_t>(side));
#pragma GCC unroll 8
        for (std::size_t i = 0; i < half; ++i) ++pairs[bins[i]];
    });
    for (std::size_t other = 0; other < side; ++other) {
        for (std::size_t bin = 0; bin < m_counts.size(); ++bin) m_counts[bin] += pairs[other * side + bin];
    }
    for (std::size_t bin = 0; bin < m_counts.size(); ++bin)
        m_counts[bin] += std::reduce(&pairs[bin * side], &pairs[(bin + 1) * side], std::int64_t{0});
}

void Histogram::merge(const Histogram& other) {
    for (std::size_t bin = 0; bin < m_counts.size(); ++bin) m_counts[bin] += other.m_counts[bin];
}

}  // namespace layoutscope
