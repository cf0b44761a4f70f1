#include "core/view/colour_scale.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace layoutscope {
namespace {

constexpr Argb kDiverging[] = {0xFF1F5FA8, 0xFF7FAAD3, 0xFFF3F3F1, 0xFFDD8683, 0xFFB01C30};
constexpr Argb kDivergingDark[] = {0xFF6DB8FF, 0xFF3A70AC, 0xFF30343C, 0xFFB04A4C, 0xFFFF8E7E};
constexpr Argb kSequential[] = {0xFF10142E, 0xFF263F78, 0xFF2F7496, 0xFF5FA9A3, 0xFFA3CB95, 0xFFE6E8A0};
constexpr Argb kGrey[] = {0xFF000000, 0xFFFFFFFF};

std::span<const Argb> stopsOf(ColourMap map, bool dark) {
    if (map == ColourMap::Diverging) return dark ? kDivergingDark : kDiverging;
    if (map == ColourMap::Grey) return kGrey;
    return kSequential;
}

}  // namespace

ColourScale::ColourScale(ColourMap map, const Statistics& values, bool dark, const ColourRange& range)
    : m_logarithmic(map == ColourMap::Log) {
    Range spanned;
    if (values.finiteCount > 0 && values.min < values.max) {
        spanned = {values.min, values.max};
    } else if (values.finiteCount > 0 && values.min != 0) {
        spanned = {std::min(values.min, 0.0), std::max(values.min, 0.0)};
    }
    m_intensities = {range.low.value_or(spanned.low), range.high.value_or(spanned.high)};
    if (map == ColourMap::Automatic) {
        map = m_intensities.low < 0 && m_intensities.high > 0 ? ColourMap::Diverging : ColourMap::Sequential;
    }
    const double reach = std::max(std::abs(spanned.low), std::abs(spanned.high));
    if (map == ColourMap::Diverging) {
        m_colours = {range.low.value_or(-range.high.value_or(reach)), range.high.value_or(-range.low.value_or(-reach))};
    } else if (m_logarithmic) {
        constexpr double kDecades = 8;
        const double high = std::log10(range.high > 0.0 ? *range.high : reach);
        const double low = m_intensities.low > 0 ? std::log10(m_intensities.low) : high - kDecades;
        m_colours = m_intensities = {low, high};
    } else {
        m_colours = m_intensities;
        if (values.finiteCount > 0) m_centre = values.mean;
    }

    const std::span<const Argb> stops = stopsOf(map, dark);
    for (std::size_t level = 0; level < m_table.size(); ++level) {
        const double along = static_cast<double>(level * (stops.size() - 1)) / static_cast<double>(m_table.size() - 1);
        const std::size_t stop = std::min(static_cast<std::size_t>(along), stops.size() - 2);
        m_table[level] = blend(stops[stop], stops[stop + 1], along - static_cast<double>(stop));
    }
}

ColourScale ColourScale::ofNames(std::int64_t count, bool dark) {
    constexpr std::array<Argb, 8> kHues{0xFF4C8DDB, 0xFFF0923B, 0xFF3DB39E, 0xFFD9679F,
                                        0xFFE0C23C, 0xFF8F76D6, 0xFF8FB84A, 0xFFB3836A};
    const auto last = static_cast<double>(std::max<std::int64_t>(count - 1, 1));
    ColourScale scale(ColourMap::Sequential, {}, dark, {0, last});
    scale.m_isOfNames = true;
    const std::size_t shades = count <= 8 ? 1 : count <= 16 ? 2 : 4;
    for (std::size_t name = 0; name < kNameColours; ++name) {
        const double paleness = 0.12 + 0.7 * static_cast<double>(name % shades) / static_cast<double>(shades);
        scale.m_table[name] = blend(kHues[name / shades % kHues.size()], dark ? 0xFF14171C : 0xFFFFFFFF, paleness);
    }
    scale.m_table.back() = 0xFF808080;
    return scale;
}

ColourScale ColourScale::rescaled(const Rescale& rescale) const {
    ColourScale result = *this;
    if (rescale.scale != 0) result.m_rescale = rescale;
    return result;
}

ColourScale ColourScale::markingOutliers() const {
    constexpr double kUsualWidths = 50;
    const double reach = kUsualWidths * (m_colours.high - m_colours.low);
    ColourScale result = *this;
    result.m_usual = {m_colours.low - reach, m_colours.high + reach};
    return result;
}

double ColourScale::valueAt(double share) const {
    const double measure = std::lerp(m_colours.low, m_colours.high, share);
    return (m_logarithmic ? std::pow(10, measure) : measure) * m_rescale.scale + m_rescale.bias;
}

}  // namespace layoutscope
