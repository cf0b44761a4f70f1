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

void CellLayer::setSource(std::optional<RasterSource> source) {
    m_job.cancel();
    m_source = std::move(source);
    m_rows = m_columns = Bins({});
    m_exact = m_sample = nullptr;
}

void CellLayer::cover(const Bins& rows, const Bins& columns) {
    if (!m_source || (rows == m_rows && columns == m_columns)) return;
    m_rows = rows;
    m_columns = columns;
    m_job.cancel();
    if (m_source->buffer.values->isWhole() && m_source->shading.isWhole()) {
        const std::int64_t bins = m_source->shading.isPositional() ? kCoarseBins : kSampledBins;
        acceptSample(std::make_shared<Raster>(sampleCells(*m_source, rows.coarsened(bins), columns.coarsened(bins))));
    } else {
        sampleInBackground(rows.coarsened(kCoarseBins), columns.coarsened(kCoarseBins));
    }
}

void CellLayer::sampleInBackground(const Bins& rows, const Bins& columns) {
    m_job.start(
        [this, source = *m_source, rows, columns](const PassControl& control) {
            return [this, sample = std::make_shared<Raster>(sampleCells(source, rows, columns, control.stop))] {
                const Bins finerRows = m_rows.coarsened(kSampledBins);
                const Bins finerColumns = m_columns.coarsened(kSampledBins);
                if (sample->rows == finerRows && sample->columns == finerColumns) {
                    acceptSample(sample);
                } else {
                    m_sample = sample;
                    sampleInBackground(finerRows, finerColumns);
                }
                m_changed();
            };
        },
        m_failed);
}

void CellLayer::acceptSample(std::shared_ptr<const Raster> sample) {
    if (sample->sampled) {
        m_sample = std::move(sample);
        poolInBackground();
    } else {
        m_exact = std::move(sample);
    }
}

void CellLayer::poolInBackground() {
    m_job.start(
        [this, source = *m_source, rows = m_rows, columns = m_columns](const PassControl& control) {
            return [this, exact = std::make_shared<Raster>(poolCells(source, rows, columns, control.stop))] {
                m_exact = exact;
                m_changed();
            };
        },
        m_failed);
}

std::vector<const Raster*> CellLayer::rasters() const {
    std::vector<const Raster*> best;
    for (const Raster* raster : {m_exact.get(), m_sample.get()}) {
        if (raster != nullptr) best.push_back(raster);
    }
    return best;
}

}  // namespace layoutscope
