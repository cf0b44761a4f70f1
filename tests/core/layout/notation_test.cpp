#include <gmock/gmock.h>

#include "core/layout/description.h"
#include "core/layout/layout.h"
#include "tests/support/random_conversion.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Layout make(std::string_view text, const Shape& shape) {
    return Layout::make(text, shape, DType::Float16);
}

/// The buffer of a tensor that holds 1, 2, 3, ..., with 0 for padding.
std::vector<int> buffer(std::string_view text, const Shape& shape) {
    const Layout layout = make(text, shape);
    std::vector<int> values;
    for (std::int64_t slot = 0; slot < layout.slotCount(); ++slot) {
        const std::optional<Index> index = layout.indexAt(slot);
        values.push_back(index ? static_cast<int>(flatten(shape, *index)) + 1 : 0);
    }
    return values;
}

TEST(Pattern, PermutesSplitsAndMerges) {
    EXPECT_THAT(buffer("r c -> c r", {2, 3}), ElementsAre(1, 4, 2, 5, 3, 6));
    EXPECT_THAT(buffer("(c1 c0) w -> c1 w c0, c0=2", {3, 2}), ElementsAre(1, 3, 2, 4, 5, 0, 6, 0));
    EXPECT_EQ(make("n c h w -> n (h w c)", {2, 3, 4, 5}).deviceShape(), (Shape{2, 60}));
    EXPECT_EQ(make("... a b -> b ... 1 a", {2, 3, 4, 5}).deviceShape(), (Shape{5, 2, 3, 1, 4}));
    EXPECT_EQ(make("1 c -> c", {1, 3}).deviceShape(), Shape{3});
}

TEST(Pattern, SizesPadAnAxisToTheirProduct) {
    EXPECT_THAT(buffer("r c -> r c, c=4", {2, 3}), ElementsAre(1, 2, 3, 0, 4, 5, 6, 0));
    EXPECT_THAT(buffer("(a b) -> b a, a=2", {5}), ElementsAre(1, 4, 2, 5, 3, 0));
}

TEST(Pattern, ARepeatedNameIsADiagonal) {
    EXPECT_THAT(buffer("c -> c c", {3}), ElementsAre(1, 0, 0, 0, 2, 0, 0, 0, 3));
}

TEST(Pattern, FlipsAndListsSelectAsNumPyDoes) {
    EXPECT_THAT(buffer("c -> c[::-1]", {3}), ElementsAre(3, 2, 1));
    EXPECT_THAT(buffer("g -> g[0,3,1,2]", {4}), ElementsAre(1, 4, 2, 3));
    EXPECT_THAT(buffer("c -> c[::-1], c=4", {3}), ElementsAre(0, 3, 2, 1));
    EXPECT_THAT(buffer("c -> c[::-1] | c -> c, c=4", {3}), ElementsAre(3, 2, 1, 0));
}

TEST(Pattern, ASwizzleXorsWithItsKey) {
    EXPECT_THAT(buffer("k c -> k c^k", {3, 4}), ElementsAre(1, 2, 3, 4, 6, 5, 8, 7, 11, 12, 9, 10));
}

TEST(Pattern, ASwizzleTakesSeveralKeysAndWrapsALongOne) {
    EXPECT_THAT(buffer("a b c -> a b c^a^b", {2, 2, 2}), ElementsAre(1, 2, 4, 3, 6, 5, 7, 8));
    EXPECT_THAT(buffer("k c -> k c^k", {3, 2}), ElementsAre(1, 2, 4, 3, 5, 6));
}

TEST(Strides, LeaveGapsRunBackwardsAndInterleave) {
    EXPECT_THAT(buffer("strides:3,1", {2, 2}), ElementsAre(1, 2, 0, 3, 4));
    EXPECT_THAT(buffer("strides:-3,1", {2, 2}), ElementsAre(3, 4, 0, 1, 2));
    EXPECT_THAT(buffer("strides:2,start=1", {2}), ElementsAre(0, 1, 0, 2));
    EXPECT_THAT(buffer("strides:2,3", {3, 2}), ElementsAre(1, 0, 3, 2, 5, 4, 0, 6));
    const Layout layout = make("strides:2,3", {3, 2});
    EXPECT_EQ(layout.paddingCount(), 2);
    EXPECT_EQ(slotNote(layout, 1), "the strides [2, 3] leave gaps");
    EXPECT_EQ(formulaFor(layout, {2, 1}).front(), "offset = 2·2 + 1·3 = 7");
}

TEST(Strides, CountSharedSlotsOnceAndNameTheirLimits) {
    EXPECT_EQ(make("strides:1,1", {4, 3}).slotCount(), 6);
    EXPECT_EQ(make("strides:1,1", {4, 3}).paddingCount(), 0);
    EXPECT_EQ(make("strides:0,2 | pad:offset=1", {4, 3}).paddingCount(), 4);
    const auto refusal = [](const char* text, const Shape& shape) {
        return errorOf([&] { return make(text, shape); });
    };
    EXPECT_THAT(refusal("strides:1", {2, 2}), HasSubstr("1 strides, but [2, 2] has 2 axes"));
    EXPECT_THAT(refusal("strides:-1,start=2", {4}), HasSubstr("a start of at least 3"));
    EXPECT_THAT(refusal("strides:1,1", {1 << 30, 2}), HasSubstr("may span 4,194,304 slots"));
    EXPECT_THAT(refusal("pad:w=1 | strides:0", {4}), HasSubstr("cannot follow padding"));
}

TEST(Pattern, RotaryRowsInterleaveTheHalvesOfEachHead) {
    EXPECT_THAT(buffer("(h two d) -> (h d two), h==2, two==2", {8}), ElementsAre(1, 3, 2, 4, 5, 7, 6, 8));
}

TEST(Pattern, ScalarsAndEmptyTensorsHaveLayouts) {
    EXPECT_THAT(buffer("plain", {}), ElementsAre(1));
    EXPECT_EQ(make("NC1HWC0", {0, 3, 2, 2}).deviceShape(), (Shape{0, 1, 2, 2, 16}));
}

TEST(Tag, OnednnAndTvmSpellingsAgree) {
    EXPECT_EQ(make("OIhw4i16o4i", {20, 20, 3, 3}).deviceShape(), (Shape{2, 2, 3, 3, 4, 16, 4}));
    EXPECT_EQ(make("OIhw4i16o4i", {20, 20, 3, 3}).deviceIndexOf({17, 6, 1, 2}), (Index{1, 0, 1, 2, 1, 1, 2}));
    EXPECT_EQ(buffer("NCHW2c", {2, 3, 1, 2}), buffer("aBcd2b", {2, 3, 1, 2}));
    EXPECT_THAT(buffer("KM:axes=mk", {2, 3}), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(Tiling, FollowsXla) {
    EXPECT_EQ(make("T(2,2)", {3, 5}).slotOf({2, 3}), 17);
    EXPECT_EQ(make("T(8,128)(2,1)", {9, 130}).deviceShape(), (Shape{2, 2, 4, 128, 2, 1}));
    EXPECT_EQ(buffer("T(8,128)(2,1)", {9, 130}), buffer("AB4a128b2a", {9, 130}));
    EXPECT_THAT(buffer("{0,1:T(2,2)}", {2, 3}), ElementsAre(1, 4, 2, 5, 3, 6, 0, 0));
}

TEST(Border, ModesOnFourElements) {
    EXPECT_THAT(buffer("pad:w=2+2", {4}), ElementsAre(0, 0, 1, 2, 3, 4, 0, 0));
    EXPECT_THAT(buffer("pad:w=2,mode=reflect", {4}), ElementsAre(3, 2, 1, 2, 3, 4, 3, 2));
    EXPECT_THAT(buffer("pad:w=2+1,mode=replicate", {4}), ElementsAre(1, 1, 1, 2, 3, 4, 4));
}

TEST(Border, ACopyIsNeitherPaddingNorTheElementsSlot) {
    const Layout layout = make("pad:w=2,mode=reflect", {4});
    EXPECT_EQ(layout.slotOf({2}), 4);
    EXPECT_EQ(layout.paddingCount(), 0);
    EXPECT_EQ(slotNote(layout, 0), "a copy of [2] (w: reflected border of 2 + 2)");
}

TEST(Border, PaddingIsCountedWithoutVisitingTheSlots) {
    constexpr std::int64_t kHuge = 1'000'000'000;
    EXPECT_EQ(make("NC1HWC0 | pad:h=1,w=1,mode=reflect", {kHuge, 60, 224, 224}).paddingCount(), kHuge * 4 * 226 * 226);
    // Each row becomes 0 1 2 ... 0, and then 1 0 1 2 ... 0 n.
    EXPECT_EQ(make("pad:w=1 | pad:w=1,mode=reflect", {1000, kHuge}).paddingCount(), 2000);
}

TEST(Border, ThePaddingCountIsThatOfTheSlots) {
    int repeatedPadding = 0;
    for (std::uint64_t seed = 0; seed < 600; ++seed) {
        Random random(seed);
        const Shape shape = randomShape(random, 24);
        Layout layout = randomLayout(random, shape, DType::Float16, 100);
        for (int round = 0; round < 2 && !layout.deviceShape().empty() && layout.slotCount() > 0; ++round) {
            // Three axes of the same names, whatever came before.
            const char* regroup =
                random.pick(std::array{"a ... -> a (...) 1", "... a -> 1 a (...)", "a ... -> a a (...)"});
            layout = make(layout.text() + " | " + regroup + " | a b c -> a b c | pad:mode=replicate,a=1+0,b=0+2,c=" +
                              std::to_string(random.between(0, 1)),
                          shape);
            if (layout.slotCount() > 300) break;
        }
        if (layout.slotCount() > 5000) continue;
        std::int64_t padding = 0;
        for (std::int64_t slot = 0; slot < layout.slotCount(); ++slot) padding += layout.indexAt(slot) ? 0 : 1;
        ASSERT_EQ(layout.paddingCount(), padding) << layout.text() << " on " << shapeText(shape);
        repeatedPadding += padding > 0 ? 1 : 0;
    }
    EXPECT_GT(repeatedPadding, 100);
}

TEST(Border, SamePutsTheOddPixelAfter) {
    struct Row {
        std::int64_t size;
        const char* window;
        std::int64_t before;
        std::int64_t after;
    };
    for (const Row row : {Row{5, "kernel=3", 1, 1},
                          {5, "kernel=2", 0, 1},
                          {5, "kernel=2,odd=before", 1, 0},
                          {6, "kernel=3,stride=2", 0, 1},
                          {224, "kernel=7x7,stride=2x2", 2, 3},
                          {10, "kernel=3,stride=2,dilation=2", 1, 2},
                          {9, "kernel=4,stride=3,dilation=3", 3, 4},
                          {8, "kernel=1,stride=3", 0, 0}}) {
        const Layout layout = make(std::string("same:") + row.window, {1, 1, row.size, row.size});
        const std::int64_t padded = row.before + row.size + row.after;
        EXPECT_EQ(layout.deviceShape(), (Shape{1, 1, padded, padded})) << row.window;
        EXPECT_EQ(layout.deviceIndexOf({0, 0, 0, 0}), (Index{0, 0, row.before, row.before})) << row.window;
    }
    EXPECT_EQ(make("valid:kernel=3x3", {1, 1, 5, 5}).deviceShape(), (Shape{1, 1, 5, 5}));
}

TEST(Border, UsesTheNamesThatThePreviousStageLeft) {
    EXPECT_EQ(make("NHWC | pad:h=1+2", {1, 3, 4, 5}).deviceShape(), (Shape{1, 7, 5, 3}));
}

TEST(LayoutText, AnErrorNamesItsCauseAndMarksThePlace) {
    struct Row {
        std::string text;
        const char* message;
        const char* marked;
    };
    const std::vector<Row> rows = {
        {"n c h w -> n c h", "w is on the left but not on the right", "w"},
        {"n c h w -> n c h w x", "x is on the right but not on the left", "x"},
        {"n c h -> n c h", "it needs 3 axes, but [2, 6, 4, 5] has 4", "n c h"},
        {"n (a b) h w -> n a h w b", "neither a nor b has a size", "(a b)"},
        {"n c h w -> n c h w, c=4", "room for 4, but axis 1 has size 6", "c"},
        {"n (a b) h w -> n a b h w, b==4", "b==4 is exact", "b==4"},
        {"n c h w -> n c^n h w", "power of two", "c^n"},
        {"n c h w -> n[0,0] c h w", "must be a permutation", "n[0,0]"},
        {"n c h w -> n c h w $", "but found '$'", "$"},
        {"NHWC | NC1HWC0:c1=3", "no option c1; it has c0, axes", "c1=3"},
        {"NHWC | FRACTL_Z", "did you mean FRACTAL_Z?", "FRACTL_Z"},
        {"nChw16", "the number 16 needs an axis letter", "nChw16"},
        {"pad:q=1", "no axis named q", "q=1"},
        {"pad:h=4,mode=reflect", "must be narrower than its axis", "pad:h=4,mode=reflect"},
        {"valid:kernel=5x5", "no window fits", "valid:kernel=5x5"},
        {"n c h w -> n c h w, c=99999999999, h=99999999999", "limit of 2^56",
         "n c h w -> n c h w, c=99999999999, h=99999999999"},
    };
    for (const Row& row : rows) {
        try {
            ADD_FAILURE() << "accepted: " << make(row.text, {2, 6, 4, 5}).text();
        } catch (const LayoutError& error) {
            EXPECT_THAT(error.what(), HasSubstr(row.message));
            EXPECT_EQ(row.text.substr(error.where().begin, error.where().length), row.marked) << row.text;
        }
    }
}

std::string repeated(std::string_view piece, int count) {
    std::string text;
    for (int done = 0; done < count; ++done) text += piece;
    return text;
}

TEST(LayoutText, EachLimitIsNamed) {
    const auto refusal = [](const std::string& text) { return errorOf([&] { return make(text, {2, 2}); }); };
    std::string options = "pad:w=1";
    for (int number = 0; number < 100; ++number) options += ",w" + std::to_string(number) + "=1";
    EXPECT_THAT(errorOf([] { return make("plain", Shape(13, 1)); }), HasSubstr("the limit is 12"));
    EXPECT_THAT(errorOf([] { return make("plain", {1 << 30, 1 << 30}); }), HasSubstr("limit of 2^56"));
    EXPECT_THAT(refusal("a b -> a b" + repeated(" 1", 31)), HasSubstr("33 axes; the limit is 32"));
    EXPECT_THAT(refusal("Ab" + repeated("2a", 100'000)), HasSubstr("limit of 32 axes"));
    EXPECT_THAT(refusal("plain" + repeated("|plain", 5000)), HasSubstr("may have 64 stages"));
    EXPECT_THAT(refusal("a b -> a (" + repeated("b ", 5000) + ")"), HasSubstr("may have 128 names"));
    EXPECT_THAT(refusal(options), HasSubstr("may have 64 options"));
    EXPECT_THAT(refusal("pad:w=72057594037927936"), HasSubstr("limit of 2^56"));
    EXPECT_THAT(refusal("pad:w=1 | pad:w=1000000000000,mode=replicate"), HasSubstr("the limit is 262,144"));
}

TEST(Description, GivesTheFormulaAndTheCauseOfPadding) {
    const Layout layout = make("NC1HWC0", {1, 20, 4, 6});
    EXPECT_THAT(formulaFor(layout, {0, 17, 2, 3}),
                ElementsAre("c1 = 17 / 16 = 1", "c0 = 17 % 16 = 1", "((1·4 + 2)·6 + 3)·16 + 1 = 625"));
    EXPECT_THAT(paddingNotes(layout), ElementsAre("c: 20 padded to 32"));
    EXPECT_THAT(paddingNotes(make("(w0_1 w0_0) -> w0_1 w0_0, w0_0=4", {6})), ElementsAre("w0: 6 padded to 8"));
    EXPECT_EQ(slotNote(layout, 625), "");
    EXPECT_EQ(slotNote(layout, 628), "c: 20 padded to 32");
    EXPECT_THAT(deviceAxes(make("FRACTAL_Z", {4, 4, 3, 3}))[0].logicalAxes, ElementsAre(1, 2, 3));
}

TEST(RandomLayouts, TheMappingInvertsAndThePatternMeansTheSame) {
    for (std::uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
        Random random(seed);
        const Shape shape = randomShape(random, 300);
        const DType dtype = random.pick(kDTypes).dtype;
        const Layout layout = randomLayout(random, shape, dtype, 3000);
        SCOPED_TRACE(layout.text() + " on " + shapeText(shape));
        const Layout spelled = Layout::make(layout.pattern(), shape, DType::Float64);
        ASSERT_EQ(spelled.deviceShape(), layout.deviceShape());

        std::int64_t ownSlots = 0;
        std::int64_t paddingSlots = 0;
        for (std::int64_t slot = 0; slot < layout.slotCount(); ++slot) {
            const std::optional<Index> index = layout.indexAt(slot);
            ASSERT_TRUE(index == spelled.indexAt(slot) && (!index || contains(shape, *index))) << "slot " << slot;
            paddingSlots += index ? 0 : 1;
            ownSlots += index && layout.slotOf(*index) == slot ? 1 : 0;
        }
        EXPECT_EQ(ownSlots, layout.elementCount());
        EXPECT_EQ(paddingSlots, layout.paddingCount());
    }
}

}  // namespace
}  // namespace layoutscope
