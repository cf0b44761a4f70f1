#include "ui/panes/cell_layer.h"

#include <utility>

namespace layoutscope {
namespace {

/// Few enough to sample from memory well within a frame.
constexpr std::int64_t kSampledBins = 192;
/// For a first picture where each sample is dear, as when it has to be converted.
constexpr std::int64_t kCoarseBins = 48;

}  // namespace

CellLayer::CellLayer(std::function<void()> changed, LatestJob::Failure failed)
    : m_changed(std::move(changed)), m_failed(std::move(failed)) {}

void CellLayer::clear() {
    m_pooling.cancel();
    m_painting.cancel();
    m_source.reset();
    m_rows = m_columns = Bins({});
    m_exact = m_sample = nullptr;
    m_paintedExact = m_paintedSample = nullptr;
}

void CellLayer::setSource(RasterSource source, const ColourScale& scale, const PictureStyle& style) {
    clear();
    m_source = std::move(source);
    m_scale = scale;
    m_style = style;
}

void CellLayer::recolour(const ColourScale& scale, const PictureStyle& style) {
    m_scale = scale;
    m_style = style;
    if (m_sample) showSample(m_sample);
    if (m_exact) showExact(m_exact);
    if (m_sample || !m_painting.isBusy()) m_changed();
}

void CellLayer::cover(const Bins& rows, const Bins& columns) {
    if (!m_source || (rows == m_rows && columns == m_columns)) return;
    m_rows = rows;
    m_columns = columns;
    m_pooling.cancel();
    if (m_source->isWhole()) {
        const std::int64_t bins = m_source->shading.isPositional() ? kCoarseBins : kSampledBins;
        acceptSample(std::make_shared<Raster>(sampleCells(*m_source, rows.coarsened(bins), columns.coarsened(bins))));
    } else {
        sampleInBackground(rows.coarsened(kCoarseBins), columns.coarsened(kCoarseBins));
    }
}

void CellLayer::sampleInBackground(const Bins& rows, const Bins& columns) {
    m_pooling.start(
        [this, source = *m_source, rows, columns](const PassControl& control) {
            return [this, sample = std::make_shared<Raster>(sampleCells(source, rows, columns, control.stop))] {
                const Bins finerRows = m_rows.coarsened(kSampledBins);
                const Bins finerColumns = m_columns.coarsened(kSampledBins);
                if (sample->rows == finerRows && sample->columns == finerColumns) {
                    acceptSample(sample);
                } else {
                    showSample(sample);
                    sampleInBackground(finerRows, finerColumns);
                }
                m_changed();
            };
        },
        m_failed);
}

void CellLayer::acceptSample(std::shared_ptr<const Raster> sample) {
    if (sample->sampled) {
        showSample(std::move(sample));
        poolInBackground();
    } else {
        showExact(std::move(sample));
    }
}

void CellLayer::poolInBackground() {
    m_pooling.start(
        [this, source = *m_source, rows = m_rows, columns = m_columns](const PassControl& control) {
            return [this, exact = std::make_shared<Raster>(poolCells(source, rows, columns, control.stop))] {
                m_sample = nullptr;  // It is of the same cells.
                showExact(exact);
                if (showsExact()) m_changed();
            };
        },
        m_failed);
}

void CellLayer::showSample(std::shared_ptr<const Raster> sample) {
    m_sample = std::move(sample);
    m_paintedSample = std::make_shared<PaintedRaster>(m_sample, *m_scale, m_style);
}

void CellLayer::showExact(std::shared_ptr<const Raster> exact) {
    m_exact = std::move(exact);
    m_painting.cancel();
    if (m_exact->rows.count() * m_exact->columns.count() <= kSampledBins * kSampledBins) {
        return acceptPainted(std::make_shared<PaintedRaster>(m_exact, *m_scale, m_style));
    }
    m_painting.start(
        [this, raster = m_exact, scale = *m_scale, style = m_style](const PassControl& control) {
            return [this, painted = std::make_shared<PaintedRaster>(raster, scale, style, control.stop)] {
                acceptPainted(painted);
                m_changed();
            };
        },
        m_failed);
}

void CellLayer::acceptPainted(std::shared_ptr<const PaintedRaster> exact) {
    m_paintedExact = std::move(exact);
    if (!m_sample) m_paintedSample = nullptr;
}

std::vector<const PaintedRaster*> CellLayer::rasters() const {
    std::vector<const PaintedRaster*> best;
    for (const PaintedRaster* raster : {m_paintedExact.get(), m_paintedSample.get()}) {
        if (raster != nullptr) best.push_back(raster);
    }
    return best;
}

}  // namespace layoutscope
