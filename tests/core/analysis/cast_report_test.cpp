#include "core/analysis/cast_report.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "core/tensor/scalar_cast.h"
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

TEST(CastReport, RoundingAtTheEndOfTheRangeIsNoLoss) {
    // 65520 lies halfway between the largest float16 and the next power of two, and 2^-25 halfway to the smallest.
    const CastReport half = reportFor({65519, -65519, 65520, 0x1.01p-25, -0x1p-25, 0}, DType::Float32, DType::Float16);
    EXPECT_EQ((std::array{half.overflowed.count, half.clamped.count, half.flushed.count}),
              (std::array<std::int64_t, 3>{1, 0, 1}));
    EXPECT_EQ(half.overflowed.firstPosition, 2);
    EXPECT_EQ(half.flushed.firstPosition, 4);
    EXPECT_EQ(reportFor({255.9, -0.5, 256, -1, INFINITY}, DType::Float64, DType::UInt8).clamped.count, 3);
    EXPECT_EQ(reportFor({127.4, -128.5, 127.5}, DType::Float32, DType::Int8, {.rescale = Rescale{}}).clamped.count, 1);
}

TEST(CastReport, ALossIsPlacedInTheLogicalShapeHoweverTheSourceIsStored) {
    const Tensor plain = tensorOfValues({1, 1e9, 2, 3, 4, 5}, DType::Float32, {2, 3});
    StoredArray strided = plain.stored();
    strided.strideElems = {1, 2};
    StoredArray transposed = plain.stored();
    transposed.shape = {3, 2};
    const auto first = [](const Tensor& source) {
        return countLosses({source, source.layout(), DType::Float16}).overflowed.firstPosition;
    };
    EXPECT_EQ(first(plain), 1);
    EXPECT_EQ(first(Tensor(strided)), 3);
    EXPECT_EQ(first(Tensor(transposed, Layout::make("a b -> b a", {2, 3}, DType::Float32))), 3);
}

TEST(CastReport, TheEndsOf64BitIntegersAreExact) {
    const std::array<std::uint64_t, 2> values{0x7FFF'FFFF'FFFF'FFFF, 0x8000'0000'0000'0000};
    const auto lost = [&](DType from, DType to) {
        const Tensor source({.storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = from, .shape = {2}});
        const Loss loss = countLosses({source, source.layout(), to}).overflowed;
        return std::array{loss.count, loss.firstPosition};
    };
    EXPECT_EQ(lost(DType::UInt64, DType::Int64), (std::array<std::int64_t, 2>{1, 1}));
    EXPECT_EQ(lost(DType::Int64, DType::UInt64), (std::array<std::int64_t, 2>{1, 1}));
    EXPECT_EQ(reportFor({0x1p63, -0x1p63}, DType::Float32, DType::Int64).clamped.count, 1);
}

TEST(CastReport, NothingIsCountedWhereTheTargetHoldsEveryValue) {
    const auto canLose = [](DType from, DType to, const CastOptions& cast = {}) {
        return LossCounter(from, to, cast).canLose();
    };
    EXPECT_FALSE(canLose(DType::Float16, DType::Float32));
    EXPECT_FALSE(canLose(DType::Int64, DType::Float32));
    EXPECT_FALSE(canLose(DType::UInt8, DType::Int16));
    EXPECT_TRUE(canLose(DType::Int8, DType::UInt64));
    EXPECT_TRUE(canLose(DType::Float16, DType::Float32, {.saturate = true}));
    EXPECT_TRUE(canLose(DType::Float32, DType::Float32, {.rescale = Rescale{2, 0}}));
}

TEST(CastReport, CountsWhatTheScalarCastDoesToEveryNarrowValue) {
    std::vector<std::uint16_t> patterns(1 << 16);
    std::iota(patterns.begin(), patterns.end(), 0);
    for (const DType from : {DType::BFloat16, DType::Float16, DType::Int16}) {
        const Tensor source(
            {.storage = Buffer::copyOf(std::as_bytes(std::span(patterns))), .dtype = from, .shape = {1 << 16}});
        for (const DTypeInfo& to : kDTypes) {
            const ScalarCast cast = makeScalarCast(from, to.dtype);
            std::array<std::int64_t, 3> expected{};
            for (const std::uint16_t bits : patterns) {
                const double before = valueOf(bits, from);
                const double after = valueOf(castBits(bits, cast), to.dtype);
                const bool wrapped = !isFloat(from) && !isFloat(to.dtype) && to.dtype != DType::Bool && after != before;
                expected[0] += wrapped || (!std::isfinite(after) && !std::isnan(before) && after != before) ? 1 : 0;
                expected[1] += before != 0 && std::abs(before) < 1 && after == 0 ? 1 : 0;
                expected[2] += std::isnan(before) && !std::isnan(after) ? 1 : 0;
            }
            const CastLosses found = countLosses({source, source.layout(), to.dtype});
            EXPECT_EQ((std::array{found.overflowed.count, found.flushed.count, found.lostNan.count}), expected)
                << nameOf(from) << " to " << to.name;
        }
    }
}

TEST(CastReport, OfOnlyNanHasNoBins) {
    EXPECT_TRUE(reportFor({NAN}, DType::Float32, DType::Float16).histogramBefore.counts().empty());
}

TEST(CastReport, KeepsTheLargestErrorAlongEachAxis) {
    std::vector<double> values(3 * 50'000, 1);
    values[50'000 + 400] = 1.5;
    values[2 * 50'000 + 49'999] = 1.25;
    const CastReport report = reportCast(tensorOfValues(values, DType::Float32, {3, 50'000}), DType::Int8, {});
    const std::vector<AxisErrors::Bar>& rows = report.errorsByAxis[0].bars;
    EXPECT_EQ((std::array{rows[0].error, rows[1].error, rows[2].error}), (std::array{0.0, 0.5, 0.25}));
    const AxisErrors& columns = report.errorsByAxis[1];
    EXPECT_EQ(columns.indicesPerBar, 391);
    EXPECT_EQ(columns.bars[1].position, 50'400);
    EXPECT_EQ(columns.bars.back().position, 149'999);
}

TEST(CastReport, BarsAndHistogramsAreThoseOfAPlainLoopInAnyLayout) {
    std::minstd_rand random;
    for (const Shape& shape : {Shape{3, 20, 50, 31}, Shape{1, 300, 131, 3}, Shape{2, 3, 2, 9001}}) {
        // Truncating to int8 leaves an error of 0 to 63 in 64, so there are many ties.
        std::vector<double> values(elementCount(shape));
        for (double& value : values) value = static_cast<double>(random() % 4096) / 64;
        values.front() = 0;
        values.back() = 64;
        const Tensor plain = tensorOfValues(values, DType::Float32, shape);
        const Converter cpu("cpu");
        const Tensor blocked =
            cpu.convert({plain, Layout::make("NC1HWC0", shape, DType::Float16), DType::Float32}).tensor;
        const Tensor cast = cpu.convert({plain, Layout::make("NHWC", shape, DType::Int8), DType::Int8}).tensor;
        for (const CastReport& report : {reportCast(plain, DType::Int8, {}), reportCast(blocked, DType::Int8, {}),
                                         reportDifference(blocked, {cast, plain.layout(), DType::Int8})}) {
            std::vector<std::int64_t> counts(64);
            for (const double value : values) ++counts[std::min(static_cast<int>(value), 63)];
            EXPECT_EQ(report.histogramBefore.counts(), counts);
            EXPECT_EQ(report.histogramAfter.counts(), counts);
            for (std::size_t axis = 0; axis < shape.size(); ++axis) {
                const AxisErrors& found = report.errorsByAxis[axis];
                std::vector<std::pair<double, std::int64_t>> expected(found.bars.size(), {0, -1});
                for (std::int64_t at = 0; at < std::ssize(values); ++at) {
                    auto& bar = expected[unflatten(shape, at)[axis] / found.indicesPerBar];
                    if (const double error = std::fmod(values[at], 1); error > bar.first) bar = {error, at};
                }
                for (std::size_t bar = 0; bar < expected.size(); ++bar)
                    ASSERT_EQ(std::pair(found.bars[bar].error, found.bars[bar].position), expected[bar]) << axis;
            }
        }
    }
}

TEST(CastReport, FindsEachLossInTurn) {
    const Tensor source = tensorOfValues({1, 500, 1e-9, NAN, -600}, DType::Float32, {5});
    const Conversion conversion{source, source.layout(), DType::Float8E4M3Fn};
    EXPECT_EQ(reportCast(source, conversion.dtype, {}).newNan.count, 2);
    EXPECT_EQ(findNextLoss(conversion, &CastReport::newNan, 1), 4);
    EXPECT_EQ(findNextLoss(conversion, &CastReport::newNan, 4), 1);
    EXPECT_EQ(findNextLoss(conversion, &CastReport::flushed, 2), 2);
    EXPECT_EQ(findNextLoss(conversion, nullptr, 1), 3);
    EXPECT_EQ(findNextLoss(conversion, &CastReport::clamped, -1), std::nullopt);
}

}  // namespace
}  // namespace layoutscope
