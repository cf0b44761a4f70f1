#include "core/teach/placement.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/base/arithmetic.h"

namespace layoutscope::teach {
namespace {

using Kind = Step::Kind;

constexpr double kLargestCellPx = 44;
constexpr double kNarrowestCaptionedBlockPx = 30;
/// How much smaller its cells may be before the usual arrangement, or the next frame's, is given up.
constexpr double kLoyalty = 0.7;
/// The same for rows that mean something, as those of a swizzle or of a stride do.
constexpr double kLeastMeaningfulShare = 0.3;
constexpr std::int64_t kMostBlocksPerRow = 256;

struct Cuts {
    std::size_t rows = 0;
    std::size_t columns = 0;
};

std::int64_t productOf(const Shape& shape, std::size_t begin, std::size_t end) {
    return std::reduce(shape.data() + begin, shape.data() + end, std::int64_t{1}, std::multiplies{});
}

/// One direction of a picture: nested runs with gaps between them, measured in cells.
class Direction {
public:
    /// Puts `count` copies of all that there is so far side by side. Each level has a wider gap than the last.
    void repeat(std::int64_t count, double leastGap) {
        if (count <= 1) return;
        const double gap = m_levels.empty() ? leastGap : std::max(leastGap, m_gap + (leastGap > 0 ? 0.9 : 0.45));
        m_levels.push_back({count, m_length + gap});
        m_length = static_cast<double>(count) * (m_length + gap) - gap;
        m_gap = gap;
    }

    [[nodiscard]] double length() const { return m_length; }
    [[nodiscard]] double offsetOf(std::int64_t position) const {
        double offset = 0;
        for (const auto& [count, pitch] : m_levels) {
            offset += static_cast<double>(position % count) * pitch;
            position /= count;
        }
        return offset;
    }

private:
    std::vector<std::pair<std::int64_t, double>> m_levels;
    double m_length = 1;
    double m_gap = 0;
};

/// A frame with its cuts and its wrapping chosen.
struct Sheet {
    Sheet(const Shape& shape, Cuts chosen, std::int64_t perRow, DrawingArea area)
        : cuts(chosen),
          blocksPerRow(perRow),
          rows(productOf(shape, cuts.rows, cuts.columns)),
          columns(productOf(shape, cuts.columns, shape.size())),
          blockRows(ceilDiv(productOf(shape, 0, cuts.rows), perRow)) {
        for (std::size_t axis = shape.size(); axis-- > cuts.rows;)
            (axis < cuts.columns ? down : across).repeat(shape[axis], 0);
        const double blockWidth = across.length();
        const double blockGap = rows * columns == 1 ? 0 : 0.6;
        std::int64_t room = perRow;
        for (std::size_t axis = cuts.rows; axis-- > 0;) {
            const std::int64_t beside = std::min(room, shape[axis]);
            across.repeat(beside, blockGap);
            down.repeat(ceilDiv(shape[axis], beside), blockGap / 2);
            room /= beside;
        }
        const auto fit = [&](double captionsPx) {
            return std::min(
                {area.widthPx / across.length(), (area.heightPx - captionsPx) / down.length(), kLargestCellPx});
        };
        const double withCaptions = fit(static_cast<double>(blockRows) * area.captionPx);
        captioned = blockGap > 0 && blockRows * perRow > 1 && withCaptions * blockWidth >= kNarrowestCaptionedBlockPx &&
                    withCaptions >= fit(0) * kLoyalty;
        cellPx = captioned ? withCaptions : fit(0);
    }

    /// Captions are worth some size.
    [[nodiscard]] double merit() const {
        return captioned || blockRows * blocksPerRow == 1 ? cellPx : cellPx * kLoyalty;
    }

    Cuts cuts;
    std::int64_t blocksPerRow;
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t blockRows;
    Direction across;
    Direction down;
    bool captioned = false;
    double cellPx = 0;
};

/// Rows of blocks never straddle a step of an outer axis.
std::vector<std::int64_t> wrappingsOf(const Shape& shape, Cuts cuts) {
    std::vector<std::int64_t> counts{1};
    std::int64_t inner = 1;
    for (std::size_t axis = cuts.rows; axis-- > 0; inner *= shape[axis]) {
        const bool outermost = productOf(shape, 0, axis) == 1;
        for (std::int64_t part = 2; part <= std::min<std::int64_t>(shape[axis], kMostBlocksPerRow); ++part) {
            if (outermost || shape[axis] % part == 0) counts.push_back(inner * part);
        }
    }
    return counts;
}

Sheet bestSheet(const Shape& shape, Cuts cuts, DrawingArea area, std::int64_t favouredPerRow = 0) {
    std::optional<Sheet> best;
    double bestMerit = 0;
    for (const std::int64_t perRow : wrappingsOf(shape, cuts)) {
        const Sheet sheet(shape, cuts, perRow, area);
        const bool ragged = productOf(shape, 0, cuts.rows) % perRow != 0;
        const double merit = sheet.merit() * (perRow == favouredPerRow ? 1 / kLoyalty : ragged ? 0.85 : 1);
        if (best && merit < bestMerit) continue;
        best = sheet;
        bestMerit = merit;
    }
    return *best;
}

/// Blocks of the two innermost axes that are longer than 1, unless other cuts give much larger cells.
Cuts freshCuts(const Shape& shape, DrawingArea area) {
    std::vector<std::size_t> places;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) places.push_back(axis);
    }
    if (places.empty()) return {};
    Cuts best{places[places.size() - std::min<std::size_t>(places.size(), 2)], places.back()};
    double bestMerit = bestSheet(shape, best, area).merit() / kLoyalty / kLoyalty;
    const auto consider = [&](Cuts cuts) {
        const double merit = bestSheet(shape, cuts, area).merit();
        if (merit <= bestMerit) return;
        best = cuts;
        bestMerit = merit;
    };
    for (std::size_t columns = 1; columns < places.size(); ++columns) {
        for (std::size_t rows = 0; rows < columns; ++rows) consider({places[rows], places[columns]});
    }
    consider({shape.size(), shape.size()});
    return best;
}

/// The same cuts on the far side of a step, if it has them.
std::optional<Cuts> cutsAfter(const Step& step, Cuts cuts) {
    if (step.kind == Kind::Permute || step.kind == Kind::Diagonal || step.kind == Kind::TakeDiagonal ||
        step.kind == Kind::Scatter || step.kind == Kind::Gather)
        return std::nullopt;
    if (step.kind != Kind::Split && step.kind != Kind::Merge) return cuts;
    std::vector<std::size_t> starts{0};
    for (const std::int64_t pieces : step.list) starts.push_back(starts.back() + pieces);
    if (step.kind == Kind::Split) return Cuts{starts[cuts.rows], starts[cuts.columns]};
    const auto rows = static_cast<std::size_t>(std::ranges::find(starts, cuts.rows) - starts.begin());
    const auto columns = static_cast<std::size_t>(std::ranges::find(starts, cuts.columns) - starts.begin());
    return std::max(rows, columns) < starts.size() ? std::optional(Cuts{rows, columns}) : std::nullopt;
}

/// A swizzle is seen best with a row for each value of its key. Empty if `cuts` give that, or the cells get too small.
std::optional<Cuts> cutsForSwizzle(const Step& step, Cuts cuts, DrawingArea area) {
    if (step.kind != Kind::Swizzle || step.key > step.axis) return std::nullopt;
    if (cuts.rows <= step.key && step.key < cuts.columns && cuts.columns <= step.axis) return std::nullopt;
    const Shape shape = shapeOf(step.before);
    const Cuts wanted{step.key, step.axis};
    const bool fits =
        bestSheet(shape, wanted, area).merit() >= kLeastMeaningfulShare * bestSheet(shape, cuts, area).merit();
    return fits ? std::optional(wanted) : std::nullopt;
}

/// Where a frame of one axis should wrap: at a stride of the array that it is made from or into. 0 if there is none.
std::int64_t rowOfFlatFrame(const Storyboard& board, std::size_t frame) {
    if (board.steps.empty() || board.frames[frame].axes.size() != 1) return 0;
    const bool isLast = frame == board.steps.size();
    const Step& step = board.steps[isLast ? frame - 1 : frame];
    const bool isStrided = step.kind == Kind::Scatter || step.kind == Kind::Gather;
    std::int64_t row = 0;
    for (const std::int64_t stride :
         isStrided ? step.strides.strideElems : denseStrides(shapeOf(isLast ? step.before : step.after))) {
        if (std::abs(stride) > 1 && std::abs(stride) <= kMostBlocksPerRow) row = std::max(row, std::abs(stride));
    }
    return row < board.frames[frame].axes[0].extent ? row : 0;
}

FramePlacement place(const Sheet& sheet, std::int64_t cellCount, DrawingArea area) {
    FramePlacement placement{.firstRowAxis = sheet.cuts.rows,
                             .firstColumnAxis = sheet.cuts.columns,
                             .blocksPerRow = sheet.blocksPerRow,
                             .cellsPerBlock = sheet.rows * sheet.columns,
                             .captioned = sheet.captioned,
                             .cellPx = sheet.cellPx};
    const double captionPx = sheet.captioned ? area.captionPx : 0;
    const double left = (area.widthPx - sheet.across.length() * sheet.cellPx) / 2;
    const double top =
        (area.heightPx - sheet.down.length() * sheet.cellPx - static_cast<double>(sheet.blockRows) * captionPx) / 2;
    for (std::int64_t cell = 0; cell < cellCount; ++cell) {
        const std::int64_t block = cell / placement.cellsPerBlock;
        const std::int64_t blockRow = block / sheet.blocksPerRow;
        const std::int64_t column = block % sheet.blocksPerRow * sheet.columns + cell % sheet.columns;
        const std::int64_t row = blockRow * sheet.rows + cell / sheet.columns % sheet.rows;
        placement.corners.push_back(
            {left + sheet.across.offsetOf(column) * sheet.cellPx,
             top + sheet.down.offsetOf(row) * sheet.cellPx + static_cast<double>(blockRow + 1) * captionPx});
    }
    return placement;
}

/// Puts a frame where the padded one will have its cells, so that they stand still while the padding appears.
void leaveRoomForPadding(FramePlacement& frame, const Step& step, const FramePlacement& padded) {
    const bool padsAtEnds =
        step.kind == Kind::Pad && std::ranges::count(step.border.before, 0) == std::ssize(step.before);
    if (!padsAtEnds || frame.corners.empty() || frame.cellPx != padded.cellPx || frame.captioned != padded.captioned ||
        frame.blocksPerRow != padded.blocksPerRow) {
        return;
    }
    const PointPx first = frame.corners.front();
    for (PointPx& corner : frame.corners) {
        corner = {corner.x - first.x + padded.corners.front().x, corner.y - first.y + padded.corners.front().y};
    }
}

}  // namespace

std::vector<FramePlacement> placeFrames(const Storyboard& board, DrawingArea area) {
    const std::size_t count = board.frames.size();
    std::vector<Shape> shapes;
    std::vector<Cuts> cuts;
    std::vector<bool> continues(count + 1);
    for (std::size_t at = 0; at < count; ++at) {
        Shape& shape = shapes.emplace_back(shapeOf(board.frames[at].axes));
        if (board.frames[at].elements.empty()) std::ranges::fill(shape, 1);
        const Cuts fresh = freshCuts(shape, area);
        const std::optional<Cuts> kept = at == 0 ? std::nullopt : cutsAfter(board.steps[at - 1], cuts.back());
        const bool wasSwizzled = at > 0 && board.steps[at - 1].kind == Kind::Swizzle;
        continues[at] =
            kept && (wasSwizzled || bestSheet(shape, *kept, area).merit() >= bestSheet(shape, fresh, area).merit() / 2);
        cuts.push_back(continues[at] ? *kept : fresh);
        if (wasSwizzled || at + 1 == count || board.frames[at].elements.empty()) continue;
        if (const std::optional<Cuts> wanted = cutsForSwizzle(board.steps[at], cuts.back(), area)) {
            cuts.back() = *wanted;
            continues[at] = false;
        }
    }

    // Backwards, because the later frames of a run are the padded and split ones, which have the least choice.
    std::vector<FramePlacement> placements(count);
    for (std::size_t at = count; at-- > 0;) {
        const FramePlacement* next = continues[at + 1] ? &placements[at + 1] : nullptr;
        Sheet sheet = bestSheet(shapes[at], cuts[at], area, next != nullptr ? next->blocksPerRow : 0);
        if (const std::int64_t row = rowOfFlatFrame(board, at); row > 0 && next == nullptr && sheet.cuts.rows == 1) {
            const Sheet wrapped(shapes[at], cuts[at], row, area);
            if (wrapped.merit() >= kLeastMeaningfulShare * sheet.merit()) sheet = wrapped;
        }
        if (next != nullptr && next->cellPx >= sheet.cellPx * kLoyalty)
            sheet.cellPx = std::min(sheet.cellPx, next->cellPx);
        placements[at] = place(sheet, std::ssize(board.frames[at].elements), area);
        if (next != nullptr) leaveRoomForPadding(placements[at], board.steps[at], *next);
    }
    return placements;
}

}  // namespace layoutscope::teach
