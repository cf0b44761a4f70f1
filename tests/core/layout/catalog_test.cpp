#include "core/layout/catalog.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <sstream>

#include "core/base/text.h"
#include "core/layout/layout.h"
#include "core/layout/user_layouts.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

/// Device shapes and indices worked out by hand from each vendor's formula.
TEST(Catalog, RowsPlaceAnElementWhereItsVendorDoes) {
    struct Row {
        const char* name;
        DType dtype;
        Shape shape;
        Index index;
        Shape deviceShape;
        Index deviceIndex;
    };
    const Shape image = {2, 20, 3, 5};
    const Index pixel = {1, 17, 2, 4};
    const Shape filter = {20, 18, 3, 2};
    const Index tap = {19, 17, 1, 1};
    const std::vector<Row> rows = {
        {"NHWC", Float32, image, pixel, {2, 3, 5, 20}, {1, 2, 4, 17}},
        {"hwcn", Float32, image, pixel, {3, 5, 20, 2}, {2, 4, 17, 1}},
        {"CHWN", Float32, image, pixel, {20, 3, 5, 2}, {17, 2, 4, 1}},
        {"ChannelLast", Float32, {2, 3, 4}, {1, 2, 3}, {2, 4, 3}, {1, 3, 2}},
        {"NC1HWC0", Float32, image, pixel, {2, 2, 3, 5, 16}, {1, 1, 2, 4, 1}},
        {"5hd", Int8, image, pixel, {2, 1, 3, 5, 32}, {1, 0, 2, 4, 17}},
        {"NC1HWC0:c0=8", Float32, image, pixel, {2, 3, 3, 5, 8}, {1, 2, 2, 4, 1}},
        {"NC1HWC0_C04", Int8, image, pixel, {2, 5, 3, 5, 4}, {1, 4, 2, 4, 1}},
        {"NDC1HWC0", Float16, {1, 20, 2, 3, 4}, {0, 17, 1, 2, 3}, {1, 2, 2, 3, 4, 16}, {0, 1, 1, 2, 3, 1}},
        {"FracZ", Float16, filter, tap, {12, 2, 16, 16}, {9, 1, 3, 1}},
        {"FRACTAL_Z:groups=8", Int8, {32, 4, 1, 1}, {30, 3, 0, 0}, {1, 2, 16, 32}, {0, 1, 14, 31}},
        {"FRACTAL_Z_C04", Float16, {16, 3, 7, 7}, {5, 2, 6, 6}, {13, 1, 16, 16}, {12, 0, 5, 2}},
        {"FRACTAL_Z_3D", Float16, {20, 18, 2, 1, 3}, {19, 17, 1, 0, 2}, {12, 2, 16, 16}, {11, 1, 3, 1}},
        {"FRACTAL_NZ", Int8, {2, 20, 40}, {1, 17, 35}, {2, 2, 2, 16, 32}, {1, 1, 1, 1, 3}},
        {"FRACTAL_ZZ", Float16, {20, 40}, {17, 35}, {2, 3, 16, 16}, {1, 2, 1, 3}},
        {"C1HWNCoC0", Float16, {1, 20, 3, 3}, {0, 18, 1, 2}, {2, 3, 3, 1, 16, 16}, {1, 1, 2, 0, 2, 2}},
        {"NHWCD4", Float32, image, pixel, {2, 3, 5, 5, 4}, {1, 2, 4, 4, 1}},
        {"CHWN4", Int8, image, pixel, {5, 3, 5, 2, 4}, {4, 2, 4, 1, 1}},
        {"NCHW4:groups=2", Int8, {1, 6, 1, 1}, {0, 3, 0, 0}, {1, 2, 1, 1, 4}, {0, 1, 0, 0, 0}},
        {"NCHW44_FILTER", Float32, filter, tap, {5, 5, 3, 2, 4, 4}, {4, 4, 1, 1, 1, 3}},
        {"NCHW44_DOT_FILTER", Int8, filter, tap, {5, 5, 3, 2, 4, 4}, {4, 4, 1, 1, 3, 1}},
        {"MK4", Float32, {8, 8}, {5, 2}, {2, 2, 4, 4}, {1, 0, 2, 1}},
        {"N32K4_DOT", Int8, {8, 64}, {5, 34}, {2, 2, 32, 4}, {1, 1, 2, 1}},
        {"kHWC8", Float16, image, pixel, {2, 3, 5, 24}, {1, 2, 4, 17}},
        {"DLA_LINEAR", Float16, image, pixel, {2, 20, 3, 32}, pixel},
        {"DLA_HWC4:pitch=32", Int8, {1, 3, 2, 9}, {0, 2, 1, 8}, {1, 2, 16, 4}, {0, 1, 8, 2}},
        {"C4NHW4", Float32, image, pixel, {5, 2, 3, 5, 4}, {4, 1, 2, 4, 1}},
        {"VNNI", BFloat16, {5, 3}, {3, 2}, {3, 3, 2}, {1, 2, 1}},
        {"BGR", UInt8, {3, 2, 2}, {0, 1, 0}, {3, 2, 2}, {2, 1, 0}},
        {"FLIP_KERNEL", Float32, filter, {3, 4, 0, 1}, filter, {3, 4, 2, 0}},
    };
    for (const Row& row : rows) {
        const Layout layout = Layout::make(row.name, row.shape, row.dtype);
        EXPECT_EQ(layout.deviceShape(), row.deviceShape) << row.name;
        EXPECT_EQ(layout.deviceIndexOf(row.index), row.deviceIndex) << row.name;
    }
}

TEST(Catalog, MatrixOrdersFollowTheirOffsetFormulas) {
    using Formula = std::function<std::int64_t(std::int64_t, std::int64_t)>;
    const auto expectOffsets = [](const char* name, const Shape& shape, const Formula& offset) {
        const Layout layout = Layout::make(name, shape, Int8);
        for (std::int64_t at = 0; at < layout.elementCount(); ++at) {
            const Index index = unflatten(shape, at);
            ASSERT_EQ(layout.slotOf(index), offset(index[0], index[1])) << name << shapeText(index);
        }
    };
    expectOffsets("COL4_4R2_8C", {13, 40}, [](auto r, auto c) {
        return c / 32 * 32 * 16 + r / 8 * 256 + r % 2 * 128 + c % 32 / 4 * 16 + r % 8 / 2 * 4 + c % 4;
    });
    expectOffsets("COL32_2R_4R4", {40, 40}, [](auto r, auto c) {
        return c / 32 * 32 * 64 + r / 32 * 1024 + r % 8 / 2 * 256 + r % 32 / 8 * 64 + r % 2 * 32 + c % 32;
    });
    expectOffsets("F8_128x4", {130, 6},
                  [](auto r, auto c) { return (r / 128 * 2 + c / 4) * 512 + r % 32 * 16 + r % 128 / 32 * 4 + c % 4; });
    for (const std::int64_t bytes : {32, 64, 128}) {
        expectOffsets(fmt::format("SWIZZLE_{}B", bytes).c_str(), {16, bytes},
                      [=](auto r, auto c) { return (r * bytes + c) ^ ((r * bytes + c) / 128 % (bytes / 16) * 16); });
    }
}

TEST(Catalog, LowRanksAreLifted) {
    EXPECT_EQ(Layout::make("NC1HWC0", {}, Float16).deviceShape(), (Shape{1, 1, 1, 1, 16}));
    EXPECT_EQ(Layout::make("NC1HWC0", {20, 3}, Float16).deviceShape(), (Shape{1, 2, 3, 1, 16}));
    EXPECT_EQ(Layout::make("NC1HWC0:axes=NC", {20, 3}, Float16).deviceShape(), (Shape{20, 1, 1, 1, 16}));
    EXPECT_EQ(Layout::make("NDC1HWC0", {20, 3}, Float16).deviceShape(), (Shape{1, 3, 2, 1, 1, 16}));
    EXPECT_EQ(Layout::make("FRACTAL_NZ", {20}, Float16).deviceShape(), (Shape{2, 1, 16, 16}));
}

TEST(Catalog, SaysWhyARowDoesNotFit) {
    EXPECT_EQ(whyUnfit(*findCatalogEntry("FRACTAL_Z_C04"), {8, 3, 3, 3}, Float16), "");
    EXPECT_THAT(whyUnfit(*findCatalogEntry("FRACTAL_Z_C04"), {8, 5, 3, 3}, Float16), HasSubstr("at most 4 channels"));
    EXPECT_THAT(errorOf([] { return Layout::make("FRACTAL_Z:groups=3", {8, 4, 1, 1}, Float16); }),
                HasSubstr("3 groups do not divide 8"));
    EXPECT_THAT(errorOf([] { return Layout::make("NCHW4_NCHW32", {1, 4, 1, 1}, Int8); }),
                HasSubstr("reads NCHW4 and writes NCHW32"));
}

TEST(Catalog, EveryNameFindsItsOwnRowAndEveryRowFitsSomeTensor) {
    const std::vector<Shape> shapes = {{8, 3}, {2, 3, 4, 3}, {2, 3, 4, 5, 3}};
    for (const CatalogEntry& entry : builtInCatalog()) {
        EXPECT_EQ(findCatalogEntry(toLower(entry.name))->name, entry.name);
        for (const std::string& alias : entry.aliases) EXPECT_EQ(findCatalogEntry(alias)->name, entry.name);
        EXPECT_TRUE(entry.summary.ends_with('.')) << entry.name;
        const bool fits =
            std::ranges::any_of(shapes, [&](const Shape& shape) { return whyUnfit(entry, shape, Int8).empty(); }) ||
            whyUnfit(entry, Shape(6, 2), Int8).empty();
        EXPECT_TRUE(fits) << entry.name;
    }
    EXPECT_EQ(searchCatalog("5hd").front()->name, "NC1HWC0");
}

TEST(Catalog, TheManualListsEveryRow) {
    std::string tables;
    std::string vendor;
    for (const CatalogEntry& entry : builtInCatalog()) {
        if (entry.vendor != vendor) {
            vendor = entry.vendor;
            tables += fmt::format("\n### {}\n\n| Name | Also | Pattern | Why it exists |\n|---|---|---|---|\n", vendor);
        }
        std::string pattern = entry.sourceLayout.empty() ? "" : entry.sourceLayout + "` to `";
        for (const char letter : entry.pattern) pattern += letter == '|' ? "\\|" : std::string(1, letter);
        const std::string options = entry.parameters.empty() ? "" : " (`" + join(entry.parameters, "`, `") + "`)";
        tables += fmt::format("| `{}`{} | {} | `{}` | {} |\n", entry.name, options, join(entry.aliases, ", "), pattern,
                              entry.summary);
    }
    std::ostringstream manual;
    manual << std::ifstream(LAYOUTSCOPE_DOCS "/layouts.md").rdbuf();
    EXPECT_TRUE(manual.str().ends_with(tables)) << "docs/layouts.md should end with:\n" << tables;
}

UserLayouts readText(const std::string& text) {
    const std::filesystem::path path =
        testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + std::to_string(getpid());
    std::ofstream(path) << text;
    UserLayouts layouts = readUserLayouts(path);
    std::filesystem::remove(path);
    return layouts;
}

TEST(UserLayouts, AreReadAsEditorsSaveThem) {
    const UserLayouts layouts = readText(
        "\xEF\xBB\xBF{\r\n// ours\r\n\"version\": 1, \"layouts\": [{\"name\": \"MY_NPU\", \"aliases\": [\"npu8\"],\r\n"
        "\"pattern\": \" nChw8c | pad:h=1 \"}]}\r\n");
    EXPECT_THAT(layouts.problems, ElementsAre());
    ASSERT_EQ(layouts.entries.size(), 1);
    EXPECT_EQ(layouts.entries[0].pattern, "nChw8c | pad:h=1");
    EXPECT_TRUE(isCalled(layouts.entries[0], "NPU8"));
}

TEST(UserLayouts, ABadEntryIsNamedAndTheRestCount) {
    const UserLayouts layouts = readText(R"({"layouts": [{"name": "nhwc", "pattern": "plain"},
        {"name": "typo", "patern": "plain"}, {"name": "GOOD", "pattern": "NHWC"}, {"name": "good", "pattern": "NCHW"}]})");
    ASSERT_EQ(layouts.entries.size(), 1);
    EXPECT_EQ(layouts.entries[0].name, "GOOD");
    EXPECT_THAT(layouts.problems, ElementsAre(HasSubstr("'nhwc' already means"), HasSubstr("unknown key \"patern\""),
                                              HasSubstr("'good' already means")));
}

TEST(UserLayouts, ABrokenOrNewerFileIsNamed) {
    EXPECT_THAT(readText("{\"layouts\": [,]}").problems, ElementsAre(HasSubstr("line 1, column 14")));
    EXPECT_THAT(readText(R"({"version": 2, "layouts": []})").problems, ElementsAre(HasSubstr("only version 1")));
    EXPECT_THAT(readUserLayouts(testing::TempDir() + "no such layouts.json").problems, ElementsAre());
}

}  // namespace
}  // namespace layoutscope
