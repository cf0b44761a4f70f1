#include "core/analysis/cast_report.h"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/core/analysis/values.h"

namespace layoutscope {
namespace {

CastReport reportFor(const std::vector<double>& values, DType from, DType to, const CastOptions& cast = {}) {
    return reportCast(tensorOfValues(values, from, {std::ssize(values)}), to, cast);
}

TEST(CastReport, FindsOverflowAndFlushingInFloat16) {
    // 2049 lies halfway between two float16 values.
    const CastReport report = reportFor({1, 1e-9, 70000, 2049, -1e6, INFINITY, NAN}, DType::Float32, DType::Float16);
    EXPECT_EQ(report.overflowed.count, 2);
    EXPECT_EQ(report.overflowed.firstPosition, 2);
    EXPECT_EQ(report.flushed.count, 1);
    EXPECT_EQ(report.flushed.firstPosition, 1);
    EXPECT_EQ(report.clamped.count, 0);
    EXPECT_EQ(report.lostNan.count, 0);
    EXPECT_EQ(report.largestError, 1);
    EXPECT_EQ(report.largestErrorPosition, 3);
    EXPECT_EQ(report.after.infiniteCount, 3);
}

TEST(CastReport, SaturationTurnsOverflowIntoClamping) {
    const CastReport report = reportFor({70000}, DType::Float32, DType::Float16, {.saturate = true});
    EXPECT_EQ(report.overflowed.count, 0);
    EXPECT_EQ(report.clamped.count, 1);
    EXPECT_EQ(report.largestError, 70000 - 65504);
}

TEST(CastReport, WrappingIsOverflow) {
    const CastReport report = reportFor({5, 256, -129}, DType::Int16, DType::Int8);
    EXPECT_EQ(report.overflowed.count, 2);
    EXPECT_EQ(report.flushed.count, 0);
}

TEST(CastReport, MeasuresFromTheRescaledValue) {
    const CastReport report =
        reportFor({0.5, 1.125, 100, NAN}, DType::Float32, DType::Int8, {.rescale = Rescale{2, 1}});
    EXPECT_EQ(report.clamped.count, 1);
    EXPECT_EQ(report.lostNan.count, 1);
    EXPECT_EQ(report.largestError, 201 - 127);
    EXPECT_EQ(report.histogramBefore.counts().back(), 1);
    EXPECT_EQ(report.histogramAfter.counts().back(), 0);
}

TEST(CastReport, NamesTheFirstLossAcrossChunks) {
    std::vector<double> values(3 * kChunkElems, 1);
    values[kChunkElems + 5] = values[2 * kChunkElems + 1] = 1e9;
    const CastReport report = reportFor(values, DType::Float32, DType::Float16);
    EXPECT_EQ(report.overflowed.count, 2);
    EXPECT_EQ(report.overflowed.firstPosition, kChunkElems + 5);
    EXPECT_EQ(report.histogramAfter.counts().front(), 3 * kChunkElems - 2);
}

TEST(CastReport, OfOnlyNanHasNoBins) {
    EXPECT_TRUE(reportFor({NAN}, DType::Float32, DType::Float16).histogramBefore.counts().empty());
}

}  // namespace
}  // namespace layoutscope
