#include "core/analysis/statistics.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/analysis/histogram.h"
#include "core/values/value_decoder.h"
#include "tests/core/analysis/values.h"

namespace layoutscope {
namespace {

using Counts = std::vector<std::int64_t>;

TEST(Statistics, CountsNanAndInfinityApartFromTheFiniteValues) {
    const Statistics found =
        computeStatistics(tensorOfValues({-2, NAN, 5, INFINITY, -INFINITY, 3}, DType::Float16, {2, 3}));
    EXPECT_EQ(found.finiteCount, 3);
    EXPECT_EQ(found.nanCount, 1);
    EXPECT_EQ(found.infiniteCount, 2);
    EXPECT_EQ(found.min, -2);
    EXPECT_EQ(found.max, 5);
    EXPECT_EQ(found.mean, 2);
}

TEST(Statistics, LeavesPaddingOut) {
    const Statistics found = computeStatistics(tensorOfValues({1, 2, 6, 99}, DType::Int8, {3}, "c -> c, c=4"));
    EXPECT_EQ(found.max, 6);
    EXPECT_EQ(found.mean, 3);
}

TEST(Statistics, OfNoElementsHasNoRange) {
    const Statistics found = computeStatistics(tensorOfValues({}, DType::Float32, {0, 4}));
    EXPECT_EQ(found.finiteCount, 0);
    EXPECT_TRUE(std::isnan(found.min) && std::isnan(found.max) && std::isnan(found.mean));
}

TEST(Statistics, MergesUnequalChunks) {
    const std::int64_t count = 2 * kChunkElems + 7;
    double progress = 0;
    const Statistics found = computeStatistics(tensorOfValues(counting(count), DType::Int32, {count}),
                                               {.progress = [&](double share) { progress = share; }});
    EXPECT_EQ(found.max, count - 1);
    EXPECT_DOUBLE_EQ(found.mean, (count - 1) / 2.0);
    EXPECT_EQ(progress, 1);
}

TEST(Statistics, MeanOfTheLargestValuesIsFinite) {
    EXPECT_DOUBLE_EQ(computeStatistics(tensorOfValues({1.5e308, 1.7e308}, DType::Float64, {2})).mean, 1.6e308);
}

TEST(Statistics, StopsWhenAsked) {
    const std::stop_source stop;
    stop.request_stop();
    EXPECT_THROW(std::ignore = computeStatistics(tensorOfValues({1}, DType::Int8, {1}), {stop.get_token()}), Cancelled);
}

TEST(Statistics, SampleOfAHugeTensorReadsAMillionElements) {
    StoredArray broadcast = tensorOfValues({7}, DType::Int4, {1}).stored();
    broadcast.shape = {100'001, 100'001};
    broadcast.strideElems = {0, 0};
    const Statistics found = sampleStatistics(Tensor(broadcast));
    EXPECT_EQ(found.finiteCount, 1 << 20);
    EXPECT_EQ(found.mean, 7);
}

TEST(ValueDecoder, ReadsEveryDType) {
    for (const DTypeInfo& info : kDTypes) {
        const double lowest = valueOf(lowestBits(info.dtype), info.dtype);
        const double highest = valueOf(highestBits(info.dtype), info.dtype);
        const Tensor tensor = tensorOfValues({lowest, 1, highest}, info.dtype, {3});
        const ValueDecoder decoder(info.dtype);
        EXPECT_EQ(decoder(tensor.stored().data(), 0), lowest) << info.name;
        EXPECT_EQ(decoder(tensor.stored().data(), 1), 1) << info.name;
        EXPECT_EQ(decoder(tensor.stored().data(), 2), highest) << info.name;
    }
}

TEST(Histogram, PutsTheLargestValueInTheLastBin) {
    Histogram histogram(0, 4, 4, false);
    histogram.add(std::vector<double>{0, 0.9, 1, 3.5, 4, NAN, INFINITY});
    EXPECT_EQ(histogram.counts(), (Counts{2, 1, 0, 2}));
    EXPECT_EQ(histogram.centreOf(1), 1.5);
}

TEST(Histogram, GivesEachBinEquallyManyIntegers) {
    Histogram histogram(0, 8, 4, true);
    histogram.add(counting(9));
    EXPECT_EQ(histogram.counts(), (Counts{3, 3, 3}));
    EXPECT_DOUBLE_EQ(histogram.centreOf(0), 1);
}

TEST(Histogram, HoldsAConstantAndTheWidestRange) {
    Histogram constant(2.5, 2.5, 8, false);
    constant.add(std::vector{2.5, 2.5});
    EXPECT_EQ(constant.counts(), Counts{2});

    Histogram widest(-1.7e308, 1.7e308, 2, false);
    widest.add(std::vector{-1.7e308, 1e300, 1.7e308});
    EXPECT_EQ(widest.counts(), (Counts{1, 2}));
}

}  // namespace
}  // namespace layoutscope
