#include "core/view/paint.h"

#include <utility>

#include "core/base/right_of_way.h"

namespace layoutscope {

Paint paintOf(const Raster& raster, std::int64_t rowBin, std::int64_t columnBin, const ColourScale& scale,
              const PictureStyle& style) {
    std::uint8_t flags = 0;
    bool hasValue = false;
    Argb colour = 0xFF;
    for (std::size_t plane = 0; plane < raster.planes.size(); ++plane) {
        const CellSummary& summary = raster.at(rowBin, columnBin, plane);
        flags |= summary.flags;
        hasValue = hasValue || summary.hasValue();
        const double value = summary.hasValue() ? summary.extreme(scale.centre()) : scale.low();
        if (scale.isOutlier(value)) flags |= CellSummary::kOutlier;
        colour = raster.planes.size() == 1 ? scale.colourOf(value) : colour << 8 | scale.intensityOf(value);
    }
    const bool isOdd = (flags & CellSummary::kOddities) != 0;
    if (isOdd) {
        colour = style.oddity;
    } else if (!hasValue) {
        colour = (flags & CellSummary::kPadding) != 0 ? style.padding : style.background;
    }
    return {style.lit(colour, flags), flags, isOdd || hasValue};
}

PaintedRaster::PaintedRaster(std::shared_ptr<const Raster> raster, const ColourScale& scale, const PictureStyle& style,
                             const std::stop_token& stop)
    : m_raster(std::move(raster)),
      m_paints(m_raster->rows.count() * m_raster->columns.count()),
      m_flagsOfRow(m_raster->rows.count(), 0) {
    auto paint = m_paints.begin();
    for (std::int64_t rowBin = 0; rowBin < m_raster->rows.count(); ++rowBin) {
        if (stop.stop_requested()) throw Cancelled();
        giveWay();
        for (std::int64_t columnBin = 0; columnBin < m_raster->columns.count(); ++columnBin, ++paint) {
            *paint = paintOf(*m_raster, rowBin, columnBin, scale, style);
            m_flagsOfRow[rowBin] |= paint->flags;
        }
    }
}

}  // namespace layoutscope
