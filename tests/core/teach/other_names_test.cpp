#include "core/teach/other_names.h"

#include <gtest/gtest.h>

#include "core/base/text.h"

namespace layoutscope {
namespace {

TEST(OtherNames, StartWithATagOnlyWhereOneGivesTheSameBytes) {
    const auto namesOf = [](const char* layout, const Shape& shape) {
        return join(otherNames(Layout::make(layout, shape, DType::Float16), DType::Float16), ", ");
    };
    EXPECT_TRUE(namesOf("NC1HWC0", {2, 20, 4, 6}).starts_with("nChw16c (oneDNN), CHW16"));
    EXPECT_TRUE(namesOf("FRACTAL_NZ", {20, 40}).starts_with("BA16a16b (oneDNN)"));
    EXPECT_EQ(namesOf("SWIZZLE_128B", {8, 64}), "");
    EXPECT_EQ(namesOf("C1HWNCoC0", {1, 20, 3, 3}).find("oneDNN"), std::string::npos);
}

}  // namespace
}  // namespace layoutscope
