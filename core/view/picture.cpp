#include "core/view/picture.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

namespace layoutscope {
namespace {

/// The pixels of one direction.
struct PixelLine {
    std::vector<std::int64_t> cells;
    std::vector<std::uint8_t> onRule;             ///< The last pixel of a cell that is large enough to have a border.
    std::vector<std::vector<std::int64_t>> bins;  ///< For each raster; -1 where it has none.

    PixelLine(const Track& track, double viewportPx, double pixelRatio, std::span<const Raster* const> rasters,
              const Bins Raster::* direction)
        : cells(cellsOfPixels(track, viewportPx, pixelRatio)), onRule(cells.size(), 0) {
        for (std::size_t pixel = 0; track.cellPx() >= kSmallestRuledCellPx && pixel + 1 < cells.size(); ++pixel) {
            onRule[pixel] = cells[pixel + 1] >= 0 && cells[pixel + 1] != cells[pixel] ? 1 : 0;
        }
        for (const Raster* raster : rasters) {
            std::vector<std::int64_t>& found = bins.emplace_back();
            for (const std::int64_t cell : cells) found.push_back((raster->*direction).binOf(cell).value_or(-1));
        }
    }

    [[nodiscard]] bool startsCell(std::size_t pixel) const { return pixel == 0 || cells[pixel] != cells[pixel - 1]; }
    /// A sampled picture has many cells to a bin.
    [[nodiscard]] bool startsBin(std::size_t pixel) const {
        return pixel == 0 ||
               std::ranges::any_of(bins, [&](const auto& found) { return found[pixel] != found[pixel - 1]; });
    }
};

class MarkCollector {
public:
    explicit MarkCollector(const Projection& projection)
        : m_projection(projection), m_cellPx(std::min(projection.x().cellPx(), projection.y().cellPx())) {}

    void add(Cell cell, std::uint8_t flags) {
        for (const std::uint8_t flag :
             {Pool::kNan, Pool::kPlusInfinity, Pool::kMinusInfinity, Pool::kDirtyPadding, Pool::kCopy}) {
            if ((flags & flag) == 0 || (flag == Pool::kCopy && m_cellPx < kSmallestRuledCellPx)) continue;
            const PointPx centre = m_projection.centreOf(cell);
            const auto square = [](double px) { return static_cast<int>(px / (Picture::kMarkPx + 2)); };
            if (m_cellPx >= kSmallestRuledCellPx || m_taken.emplace(square(centre.x), square(centre.y)).second) {
                m_marks.push_back({centre, flag});
            }
            return;
        }
    }

    [[nodiscard]] std::vector<Mark> take() { return std::move(m_marks); }

private:
    const Projection& m_projection;
    double m_cellPx;
    std::set<std::tuple<int, int>> m_taken;
    std::vector<Mark> m_marks;
};

bool isMarked(const Paint& paint) {
    return (paint.flags & (Pool::kOddities | Pool::kCopy)) != 0;
}

/// Draws a line just outside the selected pixels.
void outline(Picture& picture, const std::vector<std::uint8_t>& selected, Argb colour) {
    const auto isSelected = [&](int x, int y) {
        return x >= 0 && y >= 0 && x < picture.width && y < picture.height && selected[y * picture.width + x] != 0;
    };
    for (int y = 0; y < picture.height; ++y) {
        for (int x = 0; x < picture.width; ++x) {
            if (isSelected(x, y)) continue;
            if (isSelected(x - 1, y) || isSelected(x + 1, y) || isSelected(x, y - 1) || isSelected(x, y + 1)) {
                picture.pixels[y * picture.width + x] = colour;
            }
        }
    }
}

}  // namespace

Paint paintOf(const Raster& raster, std::int64_t rowBin, std::int64_t columnBin, const ColourScale& scale,
              const PictureStyle& style) {
    Paint paint{style.background, style.background};
    bool hasValue = false;
    Argb colour = 0;
    for (std::size_t plane = 0; plane < raster.planes.size(); ++plane) {
        const Pool& pool = raster.at(rowBin, columnBin, plane);
        paint.flags |= pool.flags;
        hasValue = hasValue || pool.hasValue();
        const double value = pool.hasValue() ? pool.extreme(scale.centre()) : scale.low();
        colour = raster.planes.size() == 1 ? scale.colourOf(value) : colour << 8 | scale.intensityOf(value);
    }
    if ((paint.flags & Pool::kOddities) != 0 || hasValue) {
        paint.colour = paint.stripe = (paint.flags & Pool::kOddities) != 0 ? style.oddity : colour | 0xFF000000;
        paint.ruled = true;
    } else if ((paint.flags & Pool::kPadding) != 0) {
        paint.colour = style.padding;
        paint.stripe = style.hatching;
    }
    if (style.dimsUnselected && (paint.flags & Pool::kSelected) == 0) {
        constexpr double kDimming = 0.55;
        paint.colour = blend(paint.colour, style.background, kDimming);
        paint.stripe = blend(paint.stripe, style.background, kDimming);
    }
    return paint;
}

Picture drawPicture(const Projection& projection, double pixelRatio, std::span<const Raster* const> rasters,
                    const ColourScale& scale, const PictureStyle& style) {
    const PixelLine xs(projection.x(), projection.viewport().width, pixelRatio, rasters, &Raster::columns);
    const PixelLine ys(projection.y(), projection.viewport().height, pixelRatio, rasters, &Raster::rows);
    Picture picture{.width = static_cast<int>(xs.cells.size()), .height = static_cast<int>(ys.cells.size())};
    picture.pixels.resize(xs.cells.size() * ys.cells.size());
    std::vector<std::uint8_t> selected(style.dimsUnselected ? picture.pixels.size() : 0);
    MarkCollector marks(projection);

    std::vector<Paint> row(xs.cells.size());
    bool rowHasMarks = false;
    const auto paintRow = [&](int y) {
        for (int x = 0; x < picture.width; ++x) {
            const bool startsBin = xs.startsBin(x);
            row[x] = startsBin ? Paint{style.background, style.background} : row[x - 1];
            for (std::size_t i = 0; startsBin && i < rasters.size(); ++i) {
                if (ys.bins[i][y] < 0 || xs.bins[i][x] < 0) continue;
                row[x] = paintOf(*rasters[i], ys.bins[i][y], xs.bins[i][x], scale, style);
                break;
            }
        }
        rowHasMarks = std::ranges::any_of(row, isMarked);
    };
    const auto markRow = [&](int y) {
        for (int x = 0; x < picture.width; ++x) {
            if (isMarked(row[x]) && xs.startsCell(x)) marks.add({ys.cells[y], xs.cells[x]}, row[x].flags);
        }
    };

    const int stripePixels = std::max(1, static_cast<int>(std::lround(pixelRatio)));
    const int periodPixels = 7 * stripePixels;
    for (int y = 0; y < picture.height; ++y) {
        if (ys.startsBin(y)) paintRow(y);
        if (rowHasMarks && ys.startsCell(y)) markRow(y);
        int phase = y % periodPixels;
        for (int x = 0; x < picture.width; ++x, phase = phase + 1 == periodPixels ? 0 : phase + 1) {
            const Paint& paint = row[x];
            Argb colour = phase < stripePixels ? paint.stripe : paint.colour;
            if (paint.ruled && (xs.onRule[x] | ys.onRule[y]) != 0) colour = blend(colour, style.background, 0.55);
            picture.pixels[y * picture.width + x] = colour;
            if (!selected.empty()) selected[y * picture.width + x] = paint.flags & Pool::kSelected;
        }
    }
    if (!selected.empty()) outline(picture, selected, style.outline);
    picture.marks = marks.take();
    return picture;
}

}  // namespace layoutscope
