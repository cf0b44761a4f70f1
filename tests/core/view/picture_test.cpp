#include "core/view/picture.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/core/analysis/values.h"
#include "tests/core/view/matrix.h"

namespace layoutscope {
namespace {

constexpr Argb kBlack = 0xFF000000;
constexpr Argb kFadedBlack = 0xFF8B8B8B;  ///< 140/256 of the way to white.

ColourScale greyUpTo(double white) {
    return {ColourMap::Grey, Statistics::of(std::vector{0.0, white}), false};
}

Picture pictureOf(const RasterSource& source, const ColourScale& scale, SizePx viewport, double pixelRatio = 1,
                  const PictureStyle& style = {}) {
    const Projection view(source.planes[0], {}, viewport);
    const Bins rows = Bins::inView(view.y(), viewport.height, pixelRatio);
    const Bins columns = Bins::inView(view.x(), viewport.width, pixelRatio);
    const PaintedRaster painted(std::make_shared<Raster>(poolCells(source, rows, columns)), scale, style);
    Picture picture;
    drawPicture(picture, view, pixelRatio, std::array{&painted}, style);
    return picture;
}

TEST(Picture, ShowsOneNanAndOneOutlierAmongAMillion) {
    std::vector<double> values(1'000'000, 0);
    values[255 * 1000 + 755] = NAN;
    values[905 * 1000 + 105] = -40;
    const ColourScale scale(ColourMap::Diverging, Statistics::of(values), false);
    const Picture picture =
        pictureOf(matrixOf(tensorOfValues(values, DType::Float32, {1000, 1000})), scale, {100, 100});
    EXPECT_EQ(picture.pixels[25 * 100 + 75], PictureStyle{}.oddity);
    EXPECT_EQ(picture.pixels[90 * 100 + 10], scale.colourOf(-40));
    EXPECT_EQ(std::ranges::count(picture.pixels, scale.colourOf(0)), 100 * 100 - 2);
    ASSERT_EQ(picture.marks.size(), 1);
    EXPECT_EQ(picture.marks[0].flag, CellSummary::kNan);
    EXPECT_NEAR(picture.marks[0].centre.x, 75.5, 1);
}

TEST(Picture, MarksAnOutlierWhereEveryPixelIsPastTheEndOfTheScale) {
    std::vector<double> values(1'000'000, 3);
    values[905 * 1000 + 105] = 1e6;
    const ColourScale scale = greyUpTo(1).markingOutliers();
    const Picture picture =
        pictureOf(matrixOf(tensorOfValues(values, DType::Float32, {1000, 1000})), scale, {100, 100});
    ASSERT_EQ(picture.marks.size(), 1);
    EXPECT_EQ(picture.marks[0].flag, CellSummary::kOutlier);
    EXPECT_NEAR(picture.marks[0].centre.x, 10.5, 1);
    EXPECT_NEAR(picture.marks[0].centre.y, 90.5, 1);
    // A large cell prints its number instead.
    EXPECT_TRUE(pictureOf(matrixOf(tensorOfValues({1e6, 0}, DType::Float32, {1, 2})), scale, {24, 12}).marks.empty());
}

TEST(Picture, HatchesPadding) {
    const ColourScale scale(ColourMap::Grey, Statistics::of(std::vector{0.0, 1.0}), false);
    const Picture picture =
        pictureOf(matrixOf(tensorOfValues({0, 0}, DType::UInt8, {1, 1}, "h w -> h w, w=2")), scale, {29, 14.5});
    EXPECT_EQ(picture.pixels[3], 0xFF000000);
    EXPECT_EQ(std::ranges::count(picture.pixels, PictureStyle{}.hatching), 14 * 14 / 7);
    EXPECT_EQ(std::ranges::count(picture.pixels, PictureStyle{}.padding), 14 * 14 * 6 / 7);
}

TEST(Picture, HatchesInStripesAsWideAsALogicalPixel) {
    const RasterSource source = matrixOf(tensorOfValues({0, 0}, DType::UInt8, {1, 1}, "h w -> h w, w=2"));
    const Picture picture = pictureOf(source, greyUpTo(1), {29, 14.5}, 2);
    for (int y = 0; y < 28; ++y) {
        for (int x = 28; x < 56; ++x) {
            const Argb expected = (x + y) % 14 < 2 ? PictureStyle{}.hatching : PictureStyle{}.padding;
            ASSERT_EQ(picture.pixels[y * 58 + x], expected) << x << ", " << y;
        }
    }
}

// From here on, small matrices have cells of 12 pixels.
TEST(Picture, RulesTheLastPixelsOfLargeCells) {
    const RasterSource source = matrixOf(tensorOfValues({0, 0, 0, 0}, DType::UInt8, {2, 2}));
    const Picture picture = pictureOf(source, greyUpTo(1), {24, 24});
    for (int i = 0; i < 24 * 24; ++i)
        ASSERT_EQ(picture.pixels[i], i % 24 == 11 || i / 24 == 11 ? kFadedBlack : kBlack) << i;
}

TEST(Picture, TakesEachPixelFromTheFirstRasterThatCoversIt) {
    const RasterSource source = matrixOf(tensorOfValues(counting(16), DType::UInt8, {4, 4}));
    const auto painted = [&](const Raster& raster) {
        return PaintedRaster(std::make_shared<Raster>(raster), greyUpTo(255), {});
    };
    const PaintedRaster middle = painted(poolCells(source, Bins({1, 2, 3}), Bins({1, 2, 3})));
    const PaintedRaster left = painted(sampleCells(source, Bins({0, 2, 4}), Bins({0, 2})));
    Picture picture{.width = 1, .height = 1, .pixels = {7}, .marks = {{}}};
    drawPicture(picture, Projection(source.planes[0], {}, {48, 48}), 1, std::array{&middle, &left}, {});

    const int shown[4][4] = {{0, 0, 255, 255}, {0, 5, 6, 255}, {8, 9, 10, 255}, {8, 8, 255, 255}};
    for (int row = 0; row < 4; ++row) {
        for (int column = 0; column < 4; ++column) {
            EXPECT_EQ(picture.pixels[12 * row * 48 + 12 * column], greyUpTo(255).colourOf(shown[row][column]))
                << row << ", " << column;
        }
    }
    EXPECT_TRUE(picture.marks.empty());
}

TEST(Picture, OutlinesASelectionAndDimsTheRest) {
    RasterSource source = matrixOf(tensorOfValues(std::vector<double>(9, 0), DType::UInt8, {3, 3}));
    source.selection = SelectionMask::of({{0, 0}, {1, 0}}, {3, 3});
    constexpr Argb kLine = 0xFF00FF00;
    const Picture picture = pictureOf(source, greyUpTo(1), {36, 36}, 1, {.outline = kLine, .dimsUnselected = true});
    EXPECT_EQ(std::ranges::count(picture.pixels, kLine), 24 + 12);
    EXPECT_EQ(picture.pixels[5 * 36 + 10], kBlack);
    EXPECT_EQ(picture.pixels[5 * 36 + 12], kLine);
    EXPECT_EQ(picture.pixels[5 * 36 + 13], kFadedBlack);
    EXPECT_EQ(picture.pixels[24 * 36 + 5], kLine);
}

TEST(Picture, ThinsOutTheMarksOfTinyCellsOnly) {
    const RasterSource source = matrixOf(tensorOfValues(std::vector<double>(900, NAN), DType::Float32, {30, 30}));
    EXPECT_EQ(pictureOf(source, greyUpTo(1), {45, 45}).marks.size(), 3 * 3);
    EXPECT_EQ(pictureOf(source, greyUpTo(1), {240, 240}).marks.size(), 30 * 30);
}

TEST(ColourScale, DivergesEvenlyAboutZeroOnlyForBothSigns) {
    const ColourScale mixed(ColourMap::Automatic, Statistics::of(std::vector{-1.0, 4.0}), false);
    EXPECT_EQ(mixed.low(), -4);
    EXPECT_EQ(mixed.centre(), 0);
    const ColourScale positive(ColourMap::Automatic, Statistics::of(std::vector{1.0, 4.0}), false);
    EXPECT_EQ(positive.low(), 1);
    EXPECT_EQ(positive.centre(), 2.5);
}

TEST(ColourScale, FollowsARescale) {
    const ColourScale grey(ColourMap::Grey, Statistics::of(std::vector{0.0, 255.0}), false);
    EXPECT_EQ(grey.colourOf(255), 0xFFFFFFFF);
    EXPECT_EQ(grey.rescaled({-2, 10}).colourOf(-500), 0xFFFFFFFF);
    EXPECT_EQ(grey.rescaled({-2, 10}).colourOf(10), 0xFF000000);
    EXPECT_EQ(grey.intensityOf(100), 100);
}

TEST(ColourScale, GivesEachDecadeAnEqualShareWhenLogarithmic) {
    const ColourScale scale(ColourMap::Log, Statistics::of(std::vector{1.0, 1e5}), false);
    EXPECT_EQ(scale.intensityOf(0), 0);
    EXPECT_EQ(scale.intensityOf(10), 256 / 5);
    EXPECT_EQ(scale.intensityOf(-1000), 3 * 256 / 5);
    EXPECT_EQ(scale.intensityOf(1e5), 255);
}

}  // namespace
}  // namespace layoutscope
