#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>

#include "core/analysis/statistics.h"

namespace layoutscope {

/// 0xAARRGGBB.
using Argb = std::uint32_t;

/// `share` of the way from one opaque colour to another.
[[nodiscard]] inline Argb blend(Argb from, Argb to, double share) {
    const auto weight = static_cast<Argb>(share * 256);
    const auto mix = [&](Argb lanes) { return ((from & lanes) * (256 - weight) + (to & lanes) * weight) >> 8 & lanes; };
    return 0xFF000000 | mix(0xFF00FF) | mix(0x00FF00);
}

enum class ColourMap {
    Automatic,  ///< Diverging for values of both signs, else sequential.
    Diverging,
    Sequential,
    Grey,
    Log,  ///< Sequential over the logarithm of the magnitude.
};

/// In the order of the enum.
inline constexpr std::array kColourMapNames{"automatic", "diverging", "sequential", "grey", "log"};

enum class ColourBy {
    Value,
    AxisIndex,
    HostOffset,
    CastError,
    Code,
    Scale,
    DeviceOffset,
    Bank,
    Thread,
    Warp,
    Lane,
    Register
};

/// Ends of a colour scale that the user has set; the values decide the others.
struct ColourRange {
    std::optional<double> low;
    std::optional<double> high;

    friend bool operator==(const ColourRange&, const ColourRange&) = default;
};

/// What the cells' colours stand for.
struct Colouring {
    ColourBy by = ColourBy::Value;
    std::size_t axis = 0;  ///< The logical axis of AxisIndex; the last one if there are fewer.
    ColourMap map = ColourMap::Automatic;
    ColourRange range;

    /// Whether the two differ at most in how numbers become colours.
    [[nodiscard]] bool coloursSameNumbers(const Colouring& other) const { return by == other.by && axis == other.axis; }

    friend bool operator==(const Colouring&, const Colouring&) = default;
};

/// From finite values to colours. None of the maps sets red against green.
class ColourScale {
public:
    /// Spans the finite values, evenly about zero if it diverges. `dark` suits the neutral colour to a dark window.
    ColourScale(ColourMap map, const Statistics& values, bool dark, const ColourRange& range = {});

    /// For numbers from 0 that name things, such as threads: neighbours are told apart, in eight hues of up to four
    /// shades. Past 32 the colours repeat, and -1 is grey.
    [[nodiscard]] static ColourScale ofNames(std::int64_t count, bool dark);
    [[nodiscard]] bool isOfNames() const { return m_isOfNames; }

    /// The scale that gives x·scale + bias the colour that this one gives x.
    [[nodiscard]] ColourScale rescaled(const Rescale& rescale) const;

    /// The same, for a range that was narrowed to leave out wild values. Zoomed out, the extremes of ordinary values
    /// take the colours of its ends too, so those that lie far beyond need a mark.
    [[nodiscard]] ColourScale markingOutliers() const;
    [[nodiscard]] bool marksOutliers() const { return m_usual.has_value(); }
    [[nodiscard]] bool isOutlier(double value) const {
        return m_usual && (measureOf(value) < m_usual->low || measureOf(value) > m_usual->high);
    }

    /// The value that lies `share` of the way along the scale.
    [[nodiscard]] double valueAt(double share) const;
    [[nodiscard]] double low() const { return valueAt(0); }
    [[nodiscard]] double high() const { return valueAt(1); }
    /// The unremarkable value: of several that share a pixel, the farthest from it is shown.
    [[nodiscard]] double centre() const { return m_centre * m_rescale.scale + m_rescale.bias; }

    [[nodiscard]] Argb colourOf(double value) const {
        if (m_isOfNames) return value < 0 ? m_table.back() : m_table[static_cast<std::size_t>(value) % kNameColours];
        return m_table[m_colours.levelOf(measureOf(value))];
    }
    /// 0 to 255 over the range of the values, for one channel of a colour picture.
    [[nodiscard]] std::uint32_t intensityOf(double value) const { return m_intensities.levelOf(measureOf(value)); }

private:
    static constexpr std::size_t kNameColours = 32;

    struct Range {
        double low = 0;
        double high = 1;

        [[nodiscard]] std::uint32_t levelOf(double value) const {
            // Halving keeps the widest range of float64 from overflowing.
            const double share = (value / 2 - low / 2) / (high / 2 - low / 2);
            return static_cast<std::uint32_t>(std::min(std::max(0.0, share * 256), 255.0));  // NaN gives 0.
        }
    };

    /// What the ranges are ranges of.
    [[nodiscard]] double measureOf(double value) const {
        if (m_rescale != Rescale{}) value = (value - m_rescale.bias) / m_rescale.scale;
        // This runs for every pixel, and std::log10 is the slower.
        return m_logarithmic ? std::log(std::abs(value)) * std::numbers::log10e : value;
    }

    Range m_colours;
    Range m_intensities;
    std::optional<Range> m_usual;  ///< Of all but outliers.
    double m_centre = 0;
    bool m_logarithmic = false;
    bool m_isOfNames = false;
    Rescale m_rescale;
    std::array<Argb, 256> m_table{};
};

}  // namespace layoutscope
