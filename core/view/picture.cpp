#include "core/view/picture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace layoutscope {
namespace {

/// The pixels of one direction.
struct PixelLine {
    std::vector<std::int64_t> cells;
    std::vector<std::uint8_t> onRule;             ///< The last pixel of a cell that is large enough to have a border.
    std::vector<std::vector<std::int64_t>> bins;  ///< For each raster; -1 where it has none.

    PixelLine(const Track& track, double viewportPx, double pixelRatio, std::span<const PaintedRaster* const> rasters,
              const Bins Raster::* direction)
        : cells(cellsOfPixels(track, viewportPx, pixelRatio)), onRule(cells.size(), 0) {
        for (std::size_t pixel = 0; track.cellPx() >= kSmallestRuledCellPx && pixel + 1 < cells.size(); ++pixel) {
            onRule[pixel] = cells[pixel + 1] >= 0 && cells[pixel + 1] != cells[pixel] ? 1 : 0;
        }
        for (const PaintedRaster* painted : rasters) {
            const Bins& all = painted->raster().*direction;
            std::vector<std::int64_t>& found = bins.emplace_back();
            for (const std::int64_t cell : cells) found.push_back(all.binOf(cell).value_or(-1));
        }
    }

    [[nodiscard]] bool startsCell(std::size_t pixel) const { return pixel == 0 || cells[pixel] != cells[pixel - 1]; }
};

/// The paints along one row of pixels.
class PaintedRow {
public:
    PaintedRow(const PixelLine& xs, const PixelLine& ys, std::span<const PaintedRaster* const> rasters, Argb background)
        : m_xs(xs),
          m_ys(ys),
          m_rasters(rasters),
          m_background{background},
          m_rowBins(rasters.size(), -1),
          m_lines(rasters.size() + 1, &m_background),
          m_places(xs.cells.size()) {}
    PaintedRow(const PaintedRow&) = delete;
    PaintedRow& operator=(const PaintedRow&) = delete;

    /// Returns whether any paint may have changed.
    bool moveTo(int y) {
        bool changed = false;
        bool coverChanged = false;
        m_flags = 0;
        for (std::size_t i = 0; i < m_rasters.size(); ++i) {
            const std::int64_t rowBin = m_ys.bins[i][y];
            changed = changed || rowBin != m_rowBins[i];
            coverChanged = coverChanged || (rowBin < 0) != (m_rowBins[i] < 0);
            m_rowBins[i] = rowBin;
            if (rowBin < 0) continue;
            m_lines[i + 1] = m_rasters[i]->row(rowBin).data();
            m_flags |= m_rasters[i]->flagsOfRow(rowBin);
        }
        if (coverChanged) choosePlaces();
        return changed;
    }

    [[nodiscard]] const Paint& operator[](std::size_t x) const { return m_lines[m_places[x].line][m_places[x].bin]; }
    [[nodiscard]] bool mayHave(std::uint8_t flags) const { return (m_flags & flags) != 0; }

private:
    struct Place {
        std::size_t line = 0;
        std::int64_t bin = 0;
    };

    /// Gives each pixel to the first raster that covers it.
    void choosePlaces() {
        std::ranges::fill(m_places, Place{});
        for (std::size_t i = 0; i < m_rasters.size(); ++i) {
            for (std::size_t x = 0; m_rowBins[i] >= 0 && x < m_places.size(); ++x) {
                if (m_places[x].line == 0 && m_xs.bins[i][x] >= 0) m_places[x] = {i + 1, m_xs.bins[i][x]};
            }
        }
    }

    const PixelLine& m_xs;
    const PixelLine& m_ys;
    std::span<const PaintedRaster* const> m_rasters;
    Paint m_background;
    std::vector<std::int64_t> m_rowBins;
    std::vector<const Paint*> m_lines;  ///< The background, then each raster's row.
    std::vector<Place> m_places;        ///< For each pixel.
    std::uint8_t m_flags = 0;
};

/// A row's pixels but for the hatching. With `onRule`, the whole row is the border of its cells.
void colourRow(const PaintedRow& row, const PixelLine& xs, bool onRule, Argb background, std::span<Argb> pixels) {
    for (std::size_t x = 0; x < pixels.size(); ++x) {
        const Paint& paint = row[x];
        pixels[x] = (onRule || xs.onRule[x] != 0) && paint.ruled ? blend(paint.colour, background, 0.55) : paint.colour;
    }
}

void hatchRow(const PaintedRow& row, int y, double pixelRatio, const PictureStyle& style, std::span<Argb> pixels) {
    const int stripePixels = std::max(1, static_cast<int>(std::lround(pixelRatio)));
    const int periodPixels = 7 * stripePixels;
    const auto width = static_cast<int>(pixels.size());
    for (int start = -(y % periodPixels); start < width; start += periodPixels) {
        for (int x = std::max(start, 0); x < std::min(start + stripePixels, width); ++x) {
            if (row[x].isHatched()) pixels[x] = style.lit(style.hatching, row[x].flags);
        }
    }
}

/// Takes rows from top to bottom. Where cells are tiny, it keeps the first mark in each square of a coarse grid.
class MarkCollector {
public:
    MarkCollector(const Projection& projection, const PixelLine& xs, const PixelLine& ys)
        : m_projection(projection),
          m_xs(xs),
          m_ys(ys),
          m_isTiny(std::min(projection.x().cellPx(), projection.y().cellPx()) < kSmallestRuledCellPx),
          m_marked(CellSummary::kOddities | (m_isTiny ? CellSummary::kOutlier : CellSummary::kCopy)) {
        for (const std::int64_t column : xs.cells) m_squareOfPixel.push_back(squareOf(projection.x(), column));
        m_takenInRow.assign(m_squareOfPixel.empty() ? 0 : std::ranges::max(m_squareOfPixel) + 1, -1);
    }

    void add(int y, const PaintedRow& row) {
        if (!row.mayHave(m_marked) || !m_ys.startsCell(y)) return;
        const int squareRow = squareOf(m_projection.y(), m_ys.cells[y]);
        for (std::size_t x = 0; x < m_xs.cells.size(); ++x) {
            int& takenIn = m_takenInRow[m_squareOfPixel[x]];
            if (takenIn == squareRow || (row[x].flags & m_marked) == 0 || !m_xs.startsCell(x)) continue;
            if (m_isTiny) takenIn = squareRow;
            constexpr std::array kByUrgency{CellSummary::kNan,           CellSummary::kPlusInfinity,
                                            CellSummary::kMinusInfinity, CellSummary::kDirtyPadding,
                                            CellSummary::kCopy,          CellSummary::kOutlier};
            const auto isSet = [&](std::uint8_t flag) { return (row[x].flags & m_marked & flag) != 0; };
            m_marks.push_back(
                {m_projection.centreOf({m_ys.cells[y], m_xs.cells[x]}), *std::ranges::find_if(kByUrgency, isSet)});
        }
    }

    [[nodiscard]] std::vector<Mark> take() { return std::move(m_marks); }

private:
    static int squareOf(const Track& track, std::int64_t cell) {
        const double centrePx = cell < 0 ? 0 : track.startOf(cell) + track.cellPx() / 2;
        return static_cast<int>(std::max(centrePx, 0.0) / (Picture::kMarkPx + 2));
    }

    const Projection& m_projection;
    const PixelLine& m_xs;
    const PixelLine& m_ys;
    bool m_isTiny;
    std::uint8_t m_marked;
    std::vector<int> m_squareOfPixel;
    std::vector<int> m_takenInRow;  ///< For each column of squares, the last row that got a mark.
    std::vector<Mark> m_marks;
};

/// Which pixels are selected, with an unselected border so that every pixel has four neighbours.
class Outliner {
public:
    Outliner(int width, int height) : m_pitch(width + 2), m_selected(m_pitch * (height + 2), 0) {}

    void add(int y, const PaintedRow& row) {
        if (!row.mayHave(CellSummary::kSelected)) return;
        std::uint8_t* const line = &m_selected[(y + 1) * m_pitch + 1];
        for (std::int64_t x = 0; x < m_pitch - 2; ++x) line[x] = row[x].flags & CellSummary::kSelected;
    }

    /// Draws a line just outside the selected pixels.
    void draw(Picture& picture, Argb colour) const {
        const std::int64_t width = picture.width;
        for (std::int64_t y = 0; y < picture.height; ++y) {
            const std::uint8_t* const line = &m_selected[(y + 1) * m_pitch + 1];
            Argb* const pixels = &picture.pixels[y * width];
            for (std::int64_t x = 0; x < width; ++x) {
                const int neighbours = line[x - 1] | line[x + 1] | line[x - m_pitch] | line[x + m_pitch];
                if (neighbours > line[x]) pixels[x] = colour;
            }
        }
    }

private:
    std::int64_t m_pitch;
    std::vector<std::uint8_t> m_selected;
};

}  // namespace

void drawPicture(Picture& picture, const Projection& projection, double pixelRatio,
                 std::span<const PaintedRaster* const> rasters, const PictureStyle& style) {
    const PixelLine xs(projection.x(), projection.viewport().width, pixelRatio, rasters, &Raster::columns);
    const PixelLine ys(projection.y(), projection.viewport().height, pixelRatio, rasters, &Raster::rows);
    picture.width = static_cast<int>(xs.cells.size());
    picture.height = static_cast<int>(ys.cells.size());
    picture.pixels.clear();
    picture.pixels.reserve(xs.cells.size() * ys.cells.size());
    std::optional<Outliner> outliner;
    if (style.dimsUnselected) outliner.emplace(picture.width, picture.height);
    MarkCollector marks(projection, xs, ys);

    PaintedRow row(xs, ys, rasters, style.background);
    std::vector<Argb> colours(xs.cells.size());
    for (int y = 0; y < picture.height; ++y) {
        if (row.moveTo(y) || y == 0 || ys.onRule[y] != ys.onRule[y - 1])
            colourRow(row, xs, ys.onRule[y] != 0, style.background, colours);
        picture.pixels.insert(picture.pixels.end(), colours.begin(), colours.end());
        if (row.mayHave(CellSummary::kPadding))
            hatchRow(row, y, pixelRatio, style, std::span(picture.pixels).last(colours.size()));
        if (outliner) outliner->add(y, row);
        marks.add(y, row);
    }
    if (outliner) outliner->draw(picture, style.outline);
    picture.marks = marks.take();
}

}  // namespace layoutscope
