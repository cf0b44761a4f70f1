#include "core/tensor/shape.h"

#include <gmock/gmock.h>

#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using testing::HasSubstr;

TEST(Shape, ReadsTheWaysPeoplePasteIt) {
    for (const char* text : {"1,3,8,8", "1x3x8x8", "1×3×8×8", "(1, 3, 8, 8)", "[1 3 8 8]", " 1, 3, 8, 8,\r\n",
                             "torch.Size([1, 3, 8, 8])", "shape=(1, 3, 8, 8)", "{1,3,8,8}"}) {
        EXPECT_EQ(parseShape(text), (Shape{1, 3, 8, 8})) << text;
    }
    EXPECT_EQ(parseShape("()"), Shape{});
    EXPECT_EQ(parseShape("(5,)"), Shape{5});
    EXPECT_EQ(parseShape("-1,0"), (Shape{-1, 0}));
}

TEST(Shape, RefusesWhatItCouldMisread) {
    const auto refusal = [](const char* text) { return errorOf([&] { return parseShape(text); }); };
    EXPECT_THAT(refusal(""), HasSubstr("is empty"));
    EXPECT_THAT(refusal("1,024"), HasSubstr("thousands"));
    EXPECT_THAT(refusal("1,,3"), HasSubstr("at ',3'"));
    EXPECT_THAT(refusal("2.5,3"), HasSubstr("at '.5,3'"));
    EXPECT_THAT(refusal("(None, 3)"), HasSubstr("at 'None, 3'"));
    EXPECT_THAT(refusal("3x"), HasSubstr("ends in 'x'"));
    EXPECT_THAT(refusal("-1,-1"), HasSubstr("more than one -1"));
    EXPECT_THAT(refusal("-2"), HasSubstr("negative"));
    EXPECT_THAT(refusal("99999999999999999999"), HasSubstr("cannot read"));
}

TEST(Shape, CountsWithoutOverflow) {
    EXPECT_EQ(elementCount({}), 1);
    EXPECT_EQ(elementCount({3, 0, 5}), 0);
    EXPECT_EQ(elementCount({1 << 20, 1 << 20}), std::int64_t{1} << 40);
    EXPECT_THAT(errorOf([] { return elementCount({1 << 30, 1 << 30, 1 << 30}); }), HasSubstr("limit of 2^56"));
}

TEST(Shape, FlattensInRowMajorOrder) {
    EXPECT_EQ(flatten({2, 3, 4}, {1, 2, 3}), 23);
    EXPECT_EQ(unflatten({2, 3, 4}, 14), (Index{1, 0, 2}));
    EXPECT_EQ(denseStrides({2, 3, 4}), (Shape{12, 4, 1}));
}

}  // namespace
}  // namespace layoutscope
