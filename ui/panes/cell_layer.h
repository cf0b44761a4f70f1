#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/view/raster.h"
#include "ui/document/latest_job.h"

namespace layoutscope {

/// Keeps the pooled cells that one pane has in view: a sampled raster at once, and the exact one from the background.
class CellLayer {
public:
    /// `changed` is called when a raster arrives, and `failed` when the buffer cannot be read.
    CellLayer(std::function<void()> changed, LatestJob::Failure failed);

    /// Drops every raster, as they no longer hold. Empty when there is nothing to draw.
    void setSource(std::optional<RasterSource> source);
    [[nodiscard]] const std::optional<RasterSource>& source() const { return m_source; }
    /// Asks for these cells. Until they come, the rasters at hand serve where they overlap.
    void cover(const Bins& rows, const Bins& columns);

    /// Best first.
    [[nodiscard]] std::vector<const Raster*> rasters() const;
    /// Whether some of the cells in view have not been looked at yet.
    [[nodiscard]] bool isSampled() const { return m_job.isBusy(); }

private:
    void sampleInBackground(const Bins& rows, const Bins& columns);
    void poolInBackground();
    void acceptSample(std::shared_ptr<const Raster> sample);

    std::function<void()> m_changed;
    LatestJob::Failure m_failed;
    std::optional<RasterSource> m_source;
    Bins m_rows{{}};
    Bins m_columns{{}};
    std::shared_ptr<const Raster> m_exact;
    std::shared_ptr<const Raster> m_sample;
    LatestJob m_job;
};

}  // namespace layoutscope
