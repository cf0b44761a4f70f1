#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "core/view/colour_scale.h"
#include "core/view/raster.h"

namespace layoutscope {

struct PictureStyle {
    Argb background = 0xFFFFFFFF;
    Argb padding = 0xFFE8EAED;
    Argb hatching = 0xFFA8B0B9;
    Argb oddity = 0xFFFFC400;  ///< Under NaN, infinity and dirty padding.
    Argb outline = 0xFF000000;
    bool dimsUnselected = false;

    /// `colour` as it shows on a bin with these flags.
    [[nodiscard]] Argb lit(Argb colour, std::uint8_t flags) const {
        constexpr double kDimming = 0.55;
        return dimsUnselected && (flags & CellSummary::kSelected) == 0 ? blend(colour, background, kDimming) : colour;
    }
};

/// How one bin is drawn.
struct Paint {
    Argb colour = 0;
    std::uint8_t flags = 0;
    bool ruled = false;  ///< It holds more than clean padding, so it has a border where there is room.

    [[nodiscard]] bool isHatched() const { return !ruled && (flags & CellSummary::kPadding) != 0; }
};

[[nodiscard]] Paint paintOf(const Raster& raster, std::int64_t rowBin, std::int64_t columnBin, const ColourScale& scale,
                            const PictureStyle& style);

/// A raster with the paint of every bin. Zoomed out there is a bin for each pixel, and painting them all takes too long
/// to be done for every frame.
class PaintedRaster {
public:
    /// Throws Cancelled when asked to stop.
    PaintedRaster(std::shared_ptr<const Raster> raster, const ColourScale& scale, const PictureStyle& style,
                  const std::stop_token& stop = {});

    [[nodiscard]] const Raster& raster() const { return *m_raster; }
    [[nodiscard]] std::span<const Paint> row(std::int64_t rowBin) const {
        const std::int64_t columns = m_raster->columns.count();
        return std::span(m_paints).subspan(rowBin * columns, columns);
    }
    /// All that occur in it.
    [[nodiscard]] std::uint8_t flagsOfRow(std::int64_t rowBin) const { return m_flagsOfRow[rowBin]; }

private:
    std::shared_ptr<const Raster> m_raster;
    std::vector<Paint> m_paints;
    std::vector<std::uint8_t> m_flagsOfRow;
};

}  // namespace layoutscope
