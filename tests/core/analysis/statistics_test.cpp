#include "core/analysis/statistics.h"

#include <gtest/gtest.h>
#include <tbb/task_arena.h>

#include <cmath>
#include <random>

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

TEST(Statistics, AreTheSameInEveryDTypeAndLayout) {
    const Shape shape{3, 21, 32, 35};
    std::vector<double> values(elementCount(shape));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = i % 3 == 0 ? 1 : 2;
    values[40'001] = 4;  // In place of a 2.
    const double mean = (5.0 * 23'520 + 2) / 70'560;
    for (const DTypeInfo& info : kDTypes) {
        if (info.dtype == DType::Bool) continue;
        const Tensor plain = tensorOfValues(values, info.dtype, shape);
        const std::uint64_t lowest = lowestBits(info.dtype);
        for (const char* text : {"plain", "NHWC", "n (c1 c0) h w -> n c1 h w c0, c0=16", "n c h w -> n c h w, w=37",
                                 "n c h w -> n c h w | pad:w=2+1,mode=reflect", "n c h w -> n c w h^c"}) {
            const Conversion packing{plain, Layout::make(text, shape, info.dtype), info.dtype, {}, lowest};
            const Statistics found = computeStatistics(Converter("cpu").convert(packing).tensor);
            EXPECT_EQ(std::tuple(found.finiteCount, found.min, found.max, found.mean), std::tuple(70'560, 1, 4, mean))
                << info.name << " " << text;
        }
    }
}

TEST(Statistics, FollowStridesOfAnySign) {
    StoredArray view = tensorOfValues(counting(400 * 500), DType::Float32, {400 * 500}).stored();
    view.offsetBytes = 4 * 399 * 500;
    view.shape = {250, 2, 400};
    view.strideElems = {2, 0, -500};
    const Statistics found = computeStatistics(Tensor(view));
    EXPECT_EQ(std::tuple(found.finiteCount, found.min, found.max, found.mean), std::tuple(200'000, 0, 199'998, 99'999));
}

TEST(Statistics, KeepDenormalsAndOddValuesAnywhereInAVector) {
    for (const auto& [dtype, least] : {std::pair(DType::Float16, 0x1p-24),
                                       {DType::BFloat16, 0x1p-133},
                                       {DType::Float32, 0x1p-149},
                                       {DType::Float64, 0x1p-1074}}) {
        for (std::size_t at = 0; at < 35; ++at) {
            std::vector<double> values(37, 2 * least);
            values[at] = NAN;
            values[at + 1] = least;
            values[at + 2] = 3 * least;
            values[(at + 20) % 37] = -INFINITY;
            const Statistics found = computeStatistics(tensorOfValues(values, dtype, {37}));
            EXPECT_EQ(std::tuple(found.nanCount, found.infiniteCount, found.min, found.max, found.mean),
                      std::tuple(1, 1, least, 3 * least, 2 * least));
        }
    }
}

TEST(Statistics, MeanOfFloat64SurvivesCancellationAndOverflow) {
    std::vector<double> values(64, 0);
    values[0] = 1e30;
    values[16] = 64;
    values[32] = -1e30;
    EXPECT_EQ(Statistics::of(values).mean, 1);
    EXPECT_DOUBLE_EQ(Statistics::of(std::vector(64, 1.7e308)).mean, 1.7e308);
    const Statistics wide = computeStatistics(tensorOfValues({0x1p63, 0x1.8p63}, DType::UInt64, {2}));
    EXPECT_EQ(wide.mean, 0x1.4p63);
}

TEST(Statistics, DoNotDependOnTheNumberOfThreads) {
    std::vector<double> values(20 * kChunkElems);
    std::minstd_rand random;
    for (double& value : values)
        value = std::ldexp(std::normal_distribution()(random), static_cast<int>(random() % 80));
    const Tensor tensor = tensorOfValues(values, DType::Float32, {std::ssize(values)});
    EXPECT_EQ(tbb::task_arena(1).execute([&] { return computeStatistics(tensor).mean; }),
              computeStatistics(tensor).mean);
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

void addTo(Histogram& histogram, const std::vector<double>& values) {
    histogram.add({reinterpret_cast<const std::byte*>(values.data()), sizeof(double), {0, std::ssize(values)}},
                  RunDecoder(DType::Float64));
}

TEST(Histogram, PutsAValueOnAnEdgeInTheBinAboveIt) {
    for (const double width : {49.0, 3.0, 0x1p-1060, 107 * 0x1p1000}) {
        Histogram histogram(-30 * width, 34 * width, 64, false);
        std::vector<double> edges = counting(64);
        for (double& edge : edges) edge = (edge - 30) * width;
        addTo(histogram, edges);
        EXPECT_EQ(histogram.counts(), Counts(64, 1)) << width;
    }
}

TEST(Histogram, PutsTheLargestValueInTheLastBin) {
    Histogram histogram(0, 4, 4, false);
    addTo(histogram, {0, 0.9, 1, 3.5, 4, NAN, INFINITY});
    EXPECT_EQ(histogram.counts(), (Counts{2, 1, 0, 2}));
    EXPECT_EQ(histogram.centreOf(1), 1.5);
}

TEST(Histogram, GivesEachBinEquallyManyIntegers) {
    Histogram histogram(0, 8, 4, true);
    addTo(histogram, counting(9));
    EXPECT_EQ(histogram.counts(), (Counts{3, 3, 3}));
    EXPECT_DOUBLE_EQ(histogram.centreOf(0), 1);
}

TEST(Histogram, HoldsAConstantAndTheWidestRange) {
    Histogram constant(2.5, 2.5, 8, false);
    addTo(constant, {2.5, 2.5});
    EXPECT_EQ(constant.counts(), Counts{2});

    Histogram widest(-1.7e308, 1.7e308, 2, false);
    addTo(widest, {-1.7e308, 1e300, 1.7e308});
    EXPECT_EQ(widest.counts(), (Counts{1, 2}));
}

}  // namespace
}  // namespace layoutscope
