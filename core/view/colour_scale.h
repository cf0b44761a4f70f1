#pragma once

#include <array>
#include <cstdint>

#include "core/analysis/statistics.h"

namespace layoutscope {

/// 0xAARRGGBB.
using Argb = std::uint32_t;

/// `share` of the way from one opaque colour to another.
[[nodiscard]] Argb blend(Argb from, Argb to, double share);

enum class ColourMap {
    Automatic,  ///< Diverging for values of both signs, else sequential.
    Diverging,
    Sequential,
    Grey,
};

/// From finite values to colours. None of the maps sets red against green.
class ColourScale {
public:
    /// Spans the finite values, evenly about zero if it diverges. `dark` suits the neutral colour to a dark window.
    ColourScale(ColourMap map, const Statistics& values, bool dark);

    /// The scale that gives x·scale + bias the colour that this one gives x.
    [[nodiscard]] ColourScale rescaled(const Rescale& rescale) const;

    [[nodiscard]] double low() const { return m_colours.low; }
    [[nodiscard]] double high() const { return m_colours.high; }
    /// The unremarkable value: of several that share a pixel, the farthest from it is shown.
    [[nodiscard]] double centre() const { return m_centre; }

    [[nodiscard]] Argb colourOf(double value) const { return m_table[m_colours.levelOf(value)]; }
    /// 0 to 255 over the range of the values, for one channel of a colour picture.
    [[nodiscard]] std::uint32_t intensityOf(double value) const { return m_intensities.levelOf(value); }

private:
    struct Range {
        double low = 0;
        double high = 1;

        [[nodiscard]] std::uint32_t levelOf(double value) const;
    };

    Range m_colours;
    Range m_intensities;
    double m_centre = 0;
    std::array<Argb, 256> m_table{};
};

}  // namespace layoutscope
