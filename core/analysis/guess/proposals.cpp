#include "core/analysis/guess/proposals.h"

#include <fmt/core.h>

#include <cmath>
#include <span>

#include "core/analysis/guess/periods.h"
#include "core/analysis/guess/plausibility.h"
#include "core/analysis/measure/sampling.h"
#include "core/base/arithmetic.h"

namespace layoutscope {
namespace {

// Bounds on what is read.
constexpr std::int64_t kSampledRows = 32;      ///< To find padding and channels.
constexpr std::int64_t kSampledColumns = 128;  ///< To compare two rows.
constexpr std::int64_t kSampledSeams = 128;    ///< Between planes.
constexpr std::size_t kSeamSlots = 4096;       ///< Along all of those.
constexpr std::int64_t kSeamReach = 1 << 24;   ///< How far into a large file they lie.

// Usual shapes.
constexpr std::int64_t kRgb = 3;
constexpr std::int64_t kMostAspect = 8;  ///< Of a plane: its width to its height, or the reverse.
constexpr std::int64_t kLeastPlaneRows = 4;
constexpr std::int64_t kPitchAlignmentBits = 32;  ///< Rows are padded to a multiple of this, at least.
constexpr std::int64_t kWidestKernel = 9;         ///< Rows up to this long may be 3x3 kernels.
constexpr std::array<std::int64_t, 4> kKernelSides{1, 3, 5, 7};

// Differences, as shares of that between unrelated slots.
constexpr double kSmoothShare = 0.9;      ///< Neighbours in a picture differ by less.
constexpr double kNoiseShare = 0.55;      ///< Those in padding that was never written differ by more.
constexpr double kLeastSeamShare = 0.25;  ///< A weaker seam may be the edge of a JPEG block.

// Differences, against those nearby.
constexpr double kLeastSeamExcess = 0.1;        ///< Few seams need more, as any may be chance.
constexpr double kHeaderSeamRatio = 2;          ///< A header has nothing to do with the first row.
constexpr double kLeastChannelContrast = 1.15;  ///< In grey rows, the steps after all slots are about equal.

/// Rows of pixels that end at the last slot.
struct Grid {
    std::int64_t pixelSlots = 1;
    std::int64_t channels = 1;  ///< The rest of a pixel is padding.
    std::int64_t rowSlots = 0;
    std::int64_t width = 0;  ///< The rest of a row is padding.
    std::int64_t rows = 0;
};

/// The grid as `outer` planes or pictures, in the shape that people would give it.
Layout layoutOf(const Grid& grid, const Shape& outer, DType dtype) {
    const bool paddedRows = grid.width * grid.pixelSlots < grid.rowSlots;
    const bool interleaved = grid.pixelSlots > 1;
    const bool channelsLast =
        interleaved && !paddedRows && grid.channels == grid.pixelSlots && grid.channels <= kMostColours;
    Shape shape = outer;
    if (interleaved && !channelsLast) shape.push_back(grid.channels);
    if (!channelsLast && shape.size() == 1 && shape.front() > kMostColours) shape.insert(shape.begin(), 1);
    shape.insert(shape.end(), {grid.rows / elementCount(outer), grid.width});
    if (channelsLast) shape.push_back(grid.channels);
    if (channelsLast || (!interleaved && !paddedRows)) return Layout::plain(shape);

    const std::string batch = shape.size() == 4 ? "n " : "";
    if (!interleaved) {
        const std::string axes = batch + (shape.size() > 2 ? "c h w" : "h w");
        return Layout::make(fmt::format("{0} -> {0}, w={1}", axes, grid.rowSlots), shape, dtype);
    }
    std::string text = fmt::format("{0}c h w -> {0}h w c", batch);
    if (grid.channels < grid.pixelSlots) {
        text += fmt::format(", c={}", grid.pixelSlots);
    } else if (!batch.empty()) {
        text = "NHWC";
    }
    if (paddedRows) text += fmt::format(" | ... w c -> ... (w c) | ... pitch -> ... pitch, pitch={}", grid.rowSlots);
    return Layout::make(text, shape, dtype);
}

class Proposer {
public:
    explicit Proposer(const SlotValues& slots)
        : m_slots(slots),
          m_array(slots.array({slots.count()})),
          m_ranks(slots, RankedSlots::By::Value),
          m_periods(m_ranks) {}

    std::vector<Layout> propose() && {
        if (m_periods.longestLag() < kMostColours) return {};
        // What looks like a row may be the channels of one pixel.
        const std::vector<std::int64_t> lags = smoothRows(1);
        std::vector<std::int64_t> pixelSizes;
        for (std::int64_t colours = 1; colours <= kMostColours; ++colours) pixelSizes.push_back(colours);
        std::ranges::copy_if(lags, std::back_inserter(pixelSizes), [](std::int64_t lag) { return lag > kMostColours; });
        if (!isSmoothAt(1))
            std::ranges::stable_sort(pixelSizes, {}, [&](std::int64_t lag) { return m_periods.differenceAt(lag); });
        std::int64_t widest = 0;
        for (const std::int64_t pixelSlots : pixelSizes) {
            for (const std::int64_t rowSlots : smoothRows(pixelSlots)) {
                if (rowSlots <= kMostColours * pixelSlots || !hasPixels(pixelSlots, rowSlots)) continue;
                addGrids(pixelSlots, rowSlots);
                widest = std::max(widest, rowSlots);
            }
        }
        if (widest <= kWidestKernel) addWeights();
        if (m_layouts.empty() && !lags.empty()) add(Layout::plain({m_slots.count() / lags.front(), lags.front()}));
        return std::move(m_layouts);
    }

private:
    [[nodiscard]] bool isSmoothAt(std::int64_t lag) const {
        return m_periods.differenceAt(lag) < kSmoothShare * m_ranks.apart();
    }

    [[nodiscard]] std::vector<std::int64_t> smoothRows(std::int64_t pixelSlots) const {
        std::vector<std::int64_t> rows = m_periods.rows(pixelSlots);
        std::erase_if(rows, [&](std::int64_t lag) { return !isSmoothAt(lag); });
        return rows;
    }

    /// Whether the slots of a row fall into pixels. In grey rows, nearer slots are more alike, wherever they start.
    [[nodiscard]] bool hasPixels(std::int64_t pixelSlots, std::int64_t rowSlots) const {
        if (pixelSlots > kMostColours) return rowSlots % pixelSlots == 0;
        if (pixelSlots == 1) return true;
        if (!isSmoothAt(pixelSlots)) return false;
        if (m_periods.differenceAt(pixelSlots) < m_periods.differenceAt(1)) return true;
        std::vector<double> steps(pixelSlots);
        const std::vector<std::int64_t> columns = drawPositions(rowSlots / pixelSlots - 1, kSampledColumns);
        for (const std::int64_t fromEnd : drawPositions(m_slots.count() / rowSlots, kSampledRows)) {
            for (const std::int64_t column : columns) {
                const std::int64_t first = m_slots.count() - (fromEnd + 1) * rowSlots + column * pixelSlots;
                for (std::int64_t k = 0; k < pixelSlots; ++k)
                    steps[k] += std::abs(m_ranks[first + k + 1] - m_ranks[first + k]);
            }
        }
        return std::ranges::max(steps) > kLeastChannelContrast * std::ranges::min(steps);
    }

    void add(Layout layout) {
        const auto same = [&](const Layout& other) {
            return other.shape() == layout.shape() && other.text() == layout.text();
        };
        if (std::ranges::none_of(m_layouts, same)) m_layouts.push_back(std::move(layout));
    }

    /// A matrix, or the square kernels of a convolution.
    void addWeights() {
        std::vector<std::int64_t> cells;
        cells.reserve(kKernelSides.size());
        for (const std::int64_t side : kKernelSides) cells.push_back(side * side);
        const std::vector<std::int64_t> rows = rowsBySize(m_slots, cells);
        for (std::size_t i = 0; i < rows.size(); ++i) {
            if (rows[i] == 0 || (rows[i] <= kWidestKernel && std::ranges::max(rows) > kWidestKernel)) continue;
            Shape shape{m_slots.count() / rows[i], rows[i] / cells[i]};
            if (cells[i] > 1) shape.insert(shape.end(), 2, kKernelSides[i]);
            add(Layout::plain(shape));
        }
    }

    /// With the padding that shows, and with none.
    void addGrids(std::int64_t pixelSlots, std::int64_t rowSlots) {
        Grid grid{
            .pixelSlots = pixelSlots, .channels = pixelSlots, .rowSlots = rowSlots, .rows = m_slots.count() / rowSlots};
        grid.rows -= headerRows(grid);
        const bool aligned = rowSlots * bitsOf(m_array.dtype) % kPitchAlignmentBits == 0;
        const std::int64_t used = aligned ? std::min(usedSlots(rowSlots, grid.rows), smoothSlots(grid)) : rowSlots;
        // A constant last channel that is not zero is more likely alpha than padding.
        if (rowSlots % pixelSlots == 0 && m_slots[m_slots.count() - 1] == 0)
            grid.channels = usedSlots(pixelSlots, grid.rows * rowSlots / pixelSlots);
        for (const std::int64_t slots : {used, rowSlots}) {
            grid.width = ceilDiv(slots, pixelSlots);
            if (grid.width > 1 && grid.width * pixelSlots <= rowSlots) addPlanes(grid);
        }
    }

    /// Cut into planes where seams show, then whole, then as colours, which are alike and may leave no seam.
    void addPlanes(const Grid& grid) {
        const std::int64_t planes = planeCount(grid);
        if (planes > 1) add(layoutOf(grid, {planes}, m_array.dtype));
        add(layoutOf(grid, {}, m_array.dtype));
        if (grid.pixelSlots > 1) return;
        if (planes > kRgb && planes % kRgb == 0) add(layoutOf(grid, {planes / kRgb, kRgb}, m_array.dtype));
        if (planes % kRgb != 0 && grid.rows % (planes * kRgb) == 0 && grid.rows >= planes * kRgb * kLeastPlaneRows)
            add(layoutOf(grid, planes > 1 ? Shape{planes, kRgb} : Shape{kRgb}, m_array.dtype));
    }

    /// How much of each of the last `count` periods comes before a constant end. All of it if that value is common at
    /// the start and just before the end too, as it is in sparse data or a picture with a border.
    [[nodiscard]] std::int64_t usedSlots(std::int64_t period, std::int64_t count) const {
        const std::vector<std::int64_t> sampled = drawPositions(count, kSampledRows);
        const std::uint64_t fill = m_array.bitsAt(m_slots.count() - 1);
        const auto filled = [&](std::int64_t column) {
            return std::ranges::count_if(sampled, [&](std::int64_t fromEnd) {
                return m_array.bitsAt(m_slots.count() - (fromEnd + 1) * period + column) == fill;
            });
        };
        if (filled(0) == std::ssize(sampled)) return period;
        std::int64_t used = period;
        while (filled(used - 1) == std::ssize(sampled)) --used;
        return filled(0) + filled(used - 1) > std::ssize(sampled) ? period : used;
    }

    /// How much of each row comes before an end of noise. All of it unless the rest is much smoother.
    [[nodiscard]] std::int64_t smoothSlots(const Grid& grid) const {
        const double noise = kNoiseShare * m_ranks.apart();
        if (m_periods.differenceAt(grid.rowSlots) > noise) return grid.rowSlots;
        const std::vector<std::int64_t> rows = drawPositions(grid.rows - 1, kSampledRows);
        const auto isNoise = [&](std::int64_t column) {
            double sum = 0;
            for (const std::int64_t row : rows) sum += stepInto(grid, row + 1, std::span(&column, 1));
            return sum > noise * static_cast<double>(rows.size());
        };
        std::int64_t used = grid.rowSlots;
        while (2 * used > grid.rowSlots && isNoise(used - 1)) --used;
        return used;
    }

    /// The mean difference between a row and the one above it.
    [[nodiscard]] double stepInto(const Grid& grid, std::int64_t row, std::span<const std::int64_t> columns) const {
        const std::int64_t first = m_slots.count() - (grid.rows - row) * grid.rowSlots;
        double sum = 0;
        for (const std::int64_t column : columns)
            sum += std::abs(m_ranks[first + column] - m_ranks[first + column - grid.rowSlots]);
        return sum / static_cast<double>(columns.size());
    }

    /// The whole rows in a header. Looked for only if a part of a row is left over, which shows that there is one.
    [[nodiscard]] std::int64_t headerRows(const Grid& grid) const {
        if (m_slots.count() % grid.rowSlots == 0) return 0;
        const std::vector<std::int64_t> columns = drawPositions(grid.rowSlots, kSampledColumns);
        const std::int64_t mostSlots = mostHeaderBytes(m_slots.byteCount()) * 8 / bitsOf(m_array.dtype);
        for (std::int64_t row = 1; row * grid.rowSlots <= mostSlots && row + 1 < grid.rows; ++row) {
            const double step = stepInto(grid, row, columns);
            const double next = stepInto(grid, row + 1, columns);
            if (next > 0 && step > std::max(kHeaderSeamRatio * next, kLeastSeamShare * m_ranks.apart())) return row;
        }
        return 0;
    }

    /// The number of planes whose first rows differ most clearly from the rows above them; 1 if there are no such
    /// seams.
    [[nodiscard]] std::int64_t planeCount(const Grid& grid) const {
        const std::vector<std::int64_t> columns = drawPositions(grid.width * grid.pixelSlots, kSampledColumns);
        std::int64_t best = 1;
        double bestEvidence = 0;
        for (std::int64_t height = std::max(kLeastPlaneRows, grid.width / kMostAspect);
             height <= std::min(grid.rows / 2, grid.width * kMostAspect); ++height) {
            if (grid.rows % height != 0) continue;
            const std::int64_t seams = grid.rows / height - 1;
            const std::int64_t reached = std::clamp<std::int64_t>(kSeamReach / (height * grid.rowSlots), 1, seams);
            // Half the true height would be right at every second seam, so those are left out.
            const std::int64_t skip = seams % 2 + 1;
            const std::vector<std::int64_t> sampled = drawPositions(ceilDiv(reached, skip), kSampledSeams);
            const auto some = std::span(columns).first(std::min(columns.size(), kSeamSlots / sampled.size()));
            const auto meanStep = [&](std::int64_t shift) {
                double sum = 0;
                for (const std::int64_t seam : sampled) sum += stepInto(grid, (seam * skip + 1) * height + shift, some);
                return sum / static_cast<double>(sampled.size());
            };
            const double seam = meanStep(0);
            if (seam < kLeastSeamShare * m_ranks.apart()) continue;
            const double beside = std::max(meanStep(-1), meanStep(1));
            if (seam <= beside * (1 + std::max(kLeastSeamExcess, 1 / std::sqrt(static_cast<double>(sampled.size())))))
                continue;
            // A multiple of the true height finds seams as strong, but fewer.
            const double evidence = (seam - beside) * std::sqrt(static_cast<double>(seams));
            if (evidence <= bestEvidence) continue;
            best = seams + 1;
            bestEvidence = evidence;
        }
        return best;
    }

    SlotValues m_slots;
    StoredArray m_array;
    RankedSlots m_ranks;
    Periods m_periods;
    std::vector<Layout> m_layouts;
};

}  // namespace

std::vector<Layout> proposeLayouts(const SlotValues& slots) {
    return Proposer(slots).propose();
}

}  // namespace layoutscope
