#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/convert/equivalence.h"
#include "core/convert/plan.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {
namespace {

std::vector<std::string> planOf(const Shape& shape, const std::string& from, const std::string& to) {
    std::vector<std::string> nests;
    forEachNest(Layout::make(from, shape, DType::Float16), Layout::make(to, shape, DType::Float16),
                [&](const Nest& nest) { nests.push_back(nest.text()); });
    return nests;
}

using Nests = std::vector<std::string>;

TEST(Planner, MergesNeighboursIntoOneTranspose) {
    EXPECT_EQ(planOf({2, 5, 3, 4}, "NCHW", "NHWC"),
              Nests{"2 (to 60, from 60) x 12 (to 5, from 1) x 5 (to 1, from 12)"});
}

TEST(Planner, ACopyIsOneLoop) {
    EXPECT_EQ(planOf({2, 32, 3, 4}, "NC1HWC0", "nChw16c"), Nests{"768 (to 1, from 1)"});
}

TEST(Planner, PaddingIsABound) {
    EXPECT_EQ(planOf({1, 20, 3, 4}, "NCHW", "NC1HWC0"),
              Nests{"2 (to 192, from 192) x 12 (to 16, from 1) x 16 (to 1, from 12); 0 <= 0 + [16, 0, 1] < 20"});
}

TEST(Planner, APartialSourceBlockGetsItsOwnNest) {
    EXPECT_EQ(planOf({1, 20, 3, 4}, "NC1HWC0", "NCHW"),
              (Nests{"16 (to 12, from 1) x 12 (to 1, from 16)", "4 (to 12, from 1) x 12 (to 1, from 16)"}));
}

TEST(Planner, AMergeThatIsSplitAgainNeedsNoTable) {
    const Nests nests = planOf({32, 3, 7, 7}, "NCHW", "FRACTAL_Z_C04");
    ASSERT_EQ(nests.size(), 1U);
    EXPECT_EQ(nests[0].find("table"), std::string::npos) << nests[0];
}

TEST(Planner, ASwizzleTabulatesOnlyItsOwnLoops) {
    EXPECT_EQ(
        planOf({800, 64}, "plain", "SWIZZLE_128B"),
        Nests{"100 (to 512, from 512) x 8 (to 64, from 64) x 8 (to 8, from 0) x 8 (to 1, from 1); a table of 64"});
}

TEST(Planner, OnlyALongAxisIsCutAtItsReflectedBorder) {
    EXPECT_EQ(planOf({2, 3, 4, 5}, "NCHW", "pad:w=1+1,mode=reflect"),
              Nests{"24 (to 7, from 5) x 7 (to 1, from 0); a table of 7"});
    EXPECT_EQ(
        planOf({1, 1, 2, 5000}, "NCHW", "pad:w=1+1,mode=reflect"),
        (Nests{"2 (to 5002, from 5000)", "2 (to 5002, from 5000) x 5000 (to 1, from 1)", "2 (to 5002, from 5000)"}));
}

std::vector<Nest> nestsOf(const Shape& shape, const std::string& to, SlotRange range) {
    Random random(1);
    const Conversion conversion{randomTensor(random, Layout::plain(shape), DType::UInt8),
                                Layout::make(to, shape, DType::UInt8), DType::UInt8};
    std::vector<Nest> nests;
    forEachNest(conversion, range, [&](const Nest& nest) { nests.push_back(nest); });
    return nests;
}

TEST(Planner, ARangeIsNotCutAtAxesThatMerge) {
    const std::vector<Nest> nests = nestsOf({2, 4, 10, 10}, "NHWC", {12, 388});
    ASSERT_EQ(nests.size(), 1U);
    EXPECT_EQ(nests[0].text(), "94 (to 4, from 1) x 4 (to 1, from 100)");
    EXPECT_EQ(nests[0].sourceStart, 3);
}

TEST(Planner, ASmallRangeTabulatesLittle) {
    std::int64_t entries = 0;
    for (const Nest& nest : nestsOf({512, 512}, "k c -> k c^k", {70'000, 70'100})) {
        for (const OffsetTable& table : nest.tables) entries += std::ssize(*table.offsets);
    }
    EXPECT_GT(entries, 0);
    EXPECT_LE(entries, 100);
}

TEST(Planner, TablesStayWithinTheirLimit) {
    const Shape shape = {1501, 1499};
    const Layout target = Layout::make("a b -> (b a) | (c d) -> d c, d=1013", shape, DType::UInt8);
    std::int64_t points = 0;
    int nestsWithTables = 0;
    forEachNest(Layout::plain(shape), target, [&](const Nest& nest) {
        points += nest.pointCount();
        nestsWithTables += nest.tables.empty() ? 0 : 1;
        for (const OffsetTable& table : nest.tables) EXPECT_LE(std::ssize(*table.offsets), kMaxTableEntries);
    });
    EXPECT_EQ(points, target.slotCount());
    EXPECT_GT(nestsWithTables, 1);
}

using NestVisitor = std::function<void(const Nest&)>;

/// `plan` visits the nests of the range.
void expectRightNests(const Conversion& conversion, SlotRange range,
                      const std::function<void(const NestVisitor&)>& plan) {
    std::vector<int> writes(range.size());
    std::int64_t wrong = 0;
    plan([&](const Nest& nest) {
        Shape extents;
        for (const Loop& loop : nest.loops) extents.push_back(loop.extent);
        for (std::int64_t number = 0; number < nest.pointCount(); ++number) {
            const Index point = unflatten(extents, number);
            std::int64_t slot = nest.targetStart;
            for (std::size_t at = 0; at < point.size(); ++at) slot += point[at] * nest.loops[at].targetStride;
            ++writes.at(slot);
            std::optional<std::int64_t> expected;
            if (const auto index = conversion.layout.indexAt(range.begin + slot)) {
                expected = conversion.source.stored().offsetOf(conversion.source.layout().slotOf(*index));
            }
            wrong += nest.sourceOffsetAt(point) != expected ? 1 : 0;
        }
    });
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(writes, std::vector<int>(range.size(), 1));
}

TEST(Planner, NestsWriteEachSlotOnceFromTheRightPlace) {
    KeptPlan kept;
    for (std::uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
        Random random(seed);
        const Conversion conversion = randomConversion(random, 400);
        SCOPED_TRACE("seed " + std::to_string(seed) + ": " + describe(conversion));
        for (const bool keeps : {false, true, true}) {
            const SlotRange range = randomRange(random, conversion);
            expectRightNests(conversion, range, [&](const NestVisitor& visit) {
                keeps ? kept.forEachNest(conversion, range, visit) : forEachNest(conversion, range, visit);
            });
        }
    }
}

TEST(Planner, AKeptPlanMakesItsTablesOnceUnlessTheyAreLarge) {
    const auto sharesTables = [](const Shape& shape) {
        Random random(1);
        const Conversion conversion{randomTensor(random, Layout::plain(shape), DType::UInt8),
                                    Layout::make("n k c -> n k c^k", shape, DType::UInt8), DType::UInt8};
        KeptPlan kept;
        std::set<std::shared_ptr<const std::vector<std::int64_t>>> tables;
        for (const SlotRange range : {SlotRange{1000, 1100}, SlotRange{3000, 3100}}) {
            expectRightNests(conversion, range, [&](const NestVisitor& visit) {
                kept.forEachNest(conversion, range, [&](const Nest& nest) {
                    for (const OffsetTable& table : nest.tables) tables.insert(table.offsets);
                    visit(nest);
                });
            });
        }
        return tables.size() == 1;
    };
    EXPECT_TRUE(sharesTables({64, 8, 8}));
    EXPECT_FALSE(sharesTables({1, 512, 512}));
}

TEST(Planner, AKeptPlanTellsSourcesApartByTheirStrides) {
    const Layout plain = Layout::plain({6, 6});
    StoredArray stored{.storage = std::make_shared<Buffer>(36), .dtype = DType::UInt8, .shape = {6, 6}};
    KeptPlan kept;
    for (const Shape& strides : {Shape{}, Shape{1, 6}}) {
        stored.strideElems = strides;
        const Conversion conversion{Tensor(stored, plain), plain, DType::UInt8};
        expectRightNests(conversion, {4, 30},
                         [&](const NestVisitor& visit) { kept.forEachNest(conversion, {4, 30}, visit); });
    }
}

TEST(Equivalence, NamesTheSameBytesAcrossVendors) {
    const auto names = equivalentNames(Layout::make("nChw16c", {2, 20, 3, 5}, DType::Float16), DType::Float16);
    EXPECT_EQ(names, (std::vector<std::string>{"NC1HWC0", "CHW16", "NC1HWC2"}));
}

TEST(Equivalence, ANameThatNeedsEverySlotOfAHugeLayoutIsLeftOut) {
    const auto isCalledPlain = [](std::int64_t side) {
        const Layout twice = Layout::make("k c -> k c^k | k c -> k c^k", {side, side}, DType::Float16);
        return std::ranges::count(equivalentNames(twice, DType::Float16), "plain") > 0;
    };
    EXPECT_TRUE(isCalledPlain(64));
    EXPECT_FALSE(isCalledPlain(1 << 20));
}

TEST(Equivalence, MnnsTwoMeaningsAgreeOnlyForOneImage) {
    for (const std::int64_t batch : {1, 2}) {
        const Shape shape = {batch, 6, 3, 5};
        EXPECT_EQ(
            sameBytes(Layout::make("NC4HW4", shape, DType::Float32), Layout::make("C4NHW4", shape, DType::Float32)),
            batch == 1);
    }
}

TEST(Equivalence, AgreesWithComparingEverySlot) {
    int same = 0;
    for (std::uint64_t seed = 0; seed < 4000; ++seed) {
        Random random(seed);
        const Shape shape = randomShape(random, 12);
        const Layout a = randomLayout(random, shape, DType::Float32, 32);
        const Layout b = randomLayout(random, shape, DType::Float32, 32);
        bool expected = a.slotCount() == b.slotCount();
        for (std::int64_t slot = 0; expected && slot < a.slotCount(); ++slot)
            expected = a.indexAt(slot) == b.indexAt(slot);
        ASSERT_EQ(sameBytes(a, b), expected) << shapeText(shape) << " '" << a.text() << "' '" << b.text() << "'";
        same += expected && a.pattern() != b.pattern() ? 1 : 0;
    }
    EXPECT_GT(same, 100);
}

}  // namespace
}  // namespace layoutscope
