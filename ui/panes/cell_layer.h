#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/view/paint.h"
#include "ui/document/latest_job.h"

namespace layoutscope {

/// Keeps the pooled cells that one pane has in view: a sampled raster at once, and the exact one from the background.
class CellLayer {
public:
    /// `changed` is called when a raster arrives or takes new colours, and `failed` when the buffer cannot be read.
    CellLayer(std::function<void()> changed, LatestJob::Failure failed);

    /// Drops the source and every raster, as they no longer hold.
    void clear();
    /// The same, for another source.
    void setSource(RasterSource source, const ColourScale& scale, const PictureStyle& style);
    /// A large raster keeps its old colours until it has been painted again in the background.
    void recolour(const ColourScale& scale, const PictureStyle& style);
    /// Empty when there is nothing to draw.
    [[nodiscard]] const std::optional<RasterSource>& source() const { return m_source; }
    /// Asks for these cells. Until they come, the rasters at hand serve where they overlap.
    void cover(const Bins& rows, const Bins& columns);

    /// Best first.
    [[nodiscard]] std::vector<const PaintedRaster*> rasters() const;
    /// Whether some of the cells in view have not been looked at yet.
    [[nodiscard]] bool isSampled() const { return m_pooling.isBusy() || (m_exact && !showsExact()); }

private:
    void sampleInBackground(const Bins& rows, const Bins& columns);
    void poolInBackground();
    void acceptSample(std::shared_ptr<const Raster> sample);
    void showSample(std::shared_ptr<const Raster> sample);
    void showExact(std::shared_ptr<const Raster> exact);
    void acceptPainted(std::shared_ptr<const PaintedRaster> exact);
    [[nodiscard]] bool showsExact() const { return m_paintedExact && &m_paintedExact->raster() == m_exact.get(); }

    std::function<void()> m_changed;
    LatestJob::Failure m_failed;
    std::optional<RasterSource> m_source;
    std::optional<ColourScale> m_scale;  ///< Set with the source.
    PictureStyle m_style;
    Bins m_rows{{}};
    Bins m_columns{{}};
    std::shared_ptr<const Raster> m_exact;
    std::shared_ptr<const Raster> m_sample;
    std::shared_ptr<const PaintedRaster> m_paintedExact;  ///< It may lag behind m_exact and m_scale.
    std::shared_ptr<const PaintedRaster> m_paintedSample;
    LatestJob m_pooling;
    LatestJob m_painting;
};

}  // namespace layoutscope
