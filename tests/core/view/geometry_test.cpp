#include <gtest/gtest.h>

#include <random>
#include <set>

#include "core/view/raster.h"

namespace layoutscope {
namespace {

using enum AxisRole;
using Roles = std::vector<AxisRole>;

Roles defaultRoles(std::string_view layout, const Shape& shape, bool preferColour = false) {
    return defaultArrangement(deviceAxes(Layout::make(layout, shape, DType::Float16)), preferColour).roles;
}

Grid gridOf(const Shape& shape, const Roles& roles, double aspect = 1) {
    return {shape, {roles, Index(shape.size(), 0)}, aspect};
}

TEST(DefaultArrangement, ShowsAnImageAsPlanesInAnyLayout) {
    EXPECT_EQ(defaultRoles("plain", {1, 3, 128, 160}), (Roles{Slider, Tiles, Rows, Columns}));
    EXPECT_EQ(defaultRoles("NC1HWC0", {1, 3, 128, 160}), (Roles{Slider, Slider, Rows, Columns, Tiles}));
    EXPECT_EQ(defaultRoles("NHWC", {2, 20, 32, 32}), (Roles{Tiles, Rows, Columns, Tiles}));
}

TEST(DefaultArrangement, ShowsThreeChannelsInColourWhenAsked) {
    EXPECT_EQ(defaultRoles("plain", {1, 3, 128, 160}, true), (Roles{Slider, Colour, Rows, Columns}));
    EXPECT_EQ(defaultRoles("plain", {128, 160, 3}, true), (Roles{Rows, Columns, Colour}));
    EXPECT_EQ(defaultRoles("plain", {20, 3, 3, 3}, true), (Roles{Tiles, Tiles, Rows, Columns}));
}

TEST(DefaultArrangement, ListsTheChannelsOfEachPixelOfASmallTensor) {
    EXPECT_EQ(defaultRoles("NC1HWC0", {1, 20, 4, 6}), (Roles{Slider, Tiles, Rows, Rows, Columns}));
}

TEST(DefaultArrangement, MakesEachFractalATile) {
    EXPECT_EQ(defaultRoles("FRACTAL_NZ", {24, 40}), (Roles{Tiles, Tiles, Rows, Columns}));
}

TEST(DefaultArrangement, WrapsALongVector) {
    EXPECT_EQ(defaultRoles("plain", {}), Roles{});
    EXPECT_EQ(defaultRoles("plain", {8}), Roles{Columns});
    EXPECT_EQ(defaultRoles("plain", {1000}), Roles{Tiles});
}

TEST(Grid, NestsRowsAndWrapsTiles) {
    const Grid grid = gridOf({3, 2, 2, 4}, {Tiles, Rows, Rows, Columns});
    EXPECT_EQ(grid.tilesAcross(), 2);
    EXPECT_EQ(grid.cellOf({1, 1, 0, 3}), (Cell{2, 7}));
    EXPECT_EQ(grid.indexAt({5, 1}), (Index{2, 0, 1, 1}));
    EXPECT_EQ(grid.indexAt({5, 4}), std::nullopt);
}

TEST(Grid, FollowsTheSliders) {
    EXPECT_EQ(Grid({5, 2, 3}, {{Slider, Columns, Rows}, {4, 0, 0}}, 1).indexAt({2, 1}), (Index{4, 1, 2}));
}

TEST(Grid, HasEverySlotOnceInEveryArrangement) {
    for (unsigned seed = 0; seed < 200; ++seed) {
        std::mt19937 random(seed);
        Shape shape(random() % 7);
        Roles roles(shape.size());
        for (std::int64_t& extent : shape) extent = 1 + random() % 4;
        for (AxisRole& role : roles) role = static_cast<AxisRole>(random() % 3);
        const Grid grid = gridOf(shape, roles, 1.3);

        std::set<std::int64_t> slots;
        for (std::int64_t row = 0; row < grid.rowCount(); ++row) {
            for (std::int64_t column = 0; column < grid.columnCount();) {
                const CellRun run = grid.runAt({row, column});
                for (std::int64_t i = 0; run.slot >= 0 && i < run.length; ++i) {
                    const std::int64_t slot = run.slot + i * run.strideElems;
                    ASSERT_EQ(grid.cellOf(unflatten(shape, slot)), (Cell{row, column + i})) << "seed " << seed;
                    slots.insert(slot);
                }
                column += run.length;
            }
        }
        ASSERT_EQ(std::ssize(slots), elementCount(shape)) << "seed " << seed;
    }
}

TEST(Projection, FitsAndCentresTheGrid) {
    const Projection view(gridOf({10, 20}, {Rows, Columns}), {}, {405, 300});
    EXPECT_EQ(view.x().cellPx(), 20);
    EXPECT_EQ(view.y().startOf(0), 50);
    EXPECT_EQ(view.cellAt({45, 115}), (Cell{3, 2}));
    EXPECT_EQ(view.cellAt({45, 49}), std::nullopt);
}

TEST(Projection, HasNoCellInAGap) {
    const Projection view(gridOf({2, 4, 4}, {Tiles, Rows, Columns}, 2), {}, {400, 200});
    EXPECT_EQ(view.cellAt({view.x().endOf(3) + 1, 100}), std::nullopt);
    EXPECT_EQ(view.cellAt({view.x().startOf(4) + 1, view.y().startOf(0) + 1}), (Cell{0, 4}));
}

TEST(Projection, ZoomKeepsTheCellUnderTheCursorAndEndsAtTheWhole) {
    const Grid grid = gridOf({16, 300, 300}, {Tiles, Rows, Columns});
    const PointPx cursor{170, 260};
    Projection view(grid, {}, {400, 400});
    view = Projection(grid, view.zoomed(4, cursor), {400, 400});
    const std::optional<Cell> before = view.cellAt(cursor);
    ASSERT_TRUE(before);
    for (int step = 0; step < 12; ++step) view = Projection(grid, view.zoomed(1.7, cursor), {400, 400});
    EXPECT_EQ(view.x().cellPx(), Projection::kLargestCellPx);
    EXPECT_EQ(view.cellAt(cursor), before);
    EXPECT_EQ(view.zoomed(1e-9, cursor), Camera{});
}

TEST(Projection, RevealsOnlyWhatIsOutOfView) {
    const Projection view(gridOf({100, 100}, {Rows, Columns}), {20, 0, 0}, {200, 200});
    EXPECT_EQ(view.revealing({3, 4}), (Camera{20, 0, 0}));
    EXPECT_EQ(view.revealing({3, 50}), (Camera{20, 910, 0}));
    EXPECT_EQ(view.revealing({99, 4}), (Camera{20, 0, 1800}));
}

TEST(Projection, LabelsGiveWayToPicturesThatLoseDetailUntilTheyAreZoomed) {
    // Four rows of tiles: with labels, 120 px would be left for them, and without, 185 px.
    const Grid pictures = gridOf({16, 128, 160}, {Tiles, Rows, Columns}, 1.5);
    const Projection whole(pictures, {}, {300, 200});
    EXPECT_FALSE(whole.labelsTiles());
    EXPECT_NEAR(whole.y().lengthPx(), 200, 3);
    EXPECT_TRUE(Projection(pictures, whole.zoomed(1.3, {}), {300, 200}).labelsTiles());
    EXPECT_TRUE(Projection(gridOf({16, 4, 6}, {Tiles, Rows, Columns}, 1.5), {}, {300, 200}).labelsTiles());
}

TEST(Projection, StretchesAThinGrid) {
    EXPECT_EQ(Projection(gridOf({1'000'000, 4}, {Rows, Columns}), {}, {400, 400}).x().lengthPx(), 48);
    const auto heightOf = [](const Shape& shape) {
        return Projection(gridOf(shape, {Rows, Columns}), {}, {200, 400}).y().lengthPx();
    };
    EXPECT_NEAR(heightOf({192, 576}), 150, 0.01);
    // A photograph, and a matrix whose cells can be told apart, keep their proportions.
    EXPECT_NEAR(heightOf({1080, 1920}), 112.5, 0.01);
    EXPECT_NEAR(heightOf({30, 100}), 60, 0.01);
}

TEST(Bins, LoseNoCellAtAnyZoomOrPixelRatio) {
    for (const std::int64_t extent : {3, 101, 397, 1000, 123'457}) {
        for (const double ratio : {1.0, 1.25, 2.0}) {
            const Projection view(gridOf({7, extent, extent}, {Tiles, Rows, Columns}), {}, {400, 400});
            const Bins bins = Bins::inView(view.x(), 400, ratio);
            EXPECT_EQ(bins.cellCount(), view.grid().columnCount()) << extent << " at " << ratio;
            EXPECT_LE(bins.count(), 400 * ratio);
            EXPECT_EQ(bins.coarsened(10).cellCount(), bins.cellCount());
        }
    }
}

TEST(Box, DraggedAcrossNestedRowsTakesWholeBlocks) {
    const Arrangement nested{{Rows, Rows, Columns}, {0, 0, 0}};
    EXPECT_EQ(Box::dragged({4, 6, 16}, nested, {1, 4, 9}, {1, 2, 3}), (Box{{1, 2, 3}, {1, 4, 9}}));
    EXPECT_EQ(Box::dragged({4, 6, 16}, nested, {1, 4, 9}, {2, 1, 3}), (Box{{1, 0, 3}, {2, 5, 9}}));
}

}  // namespace
}  // namespace layoutscope
