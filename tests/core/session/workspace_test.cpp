#include "core/session/workspace.h"

#include <gtest/gtest.h>

#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using enum Side;

TEST(Workspace, ComesBackWholeFromAnotherFolder) {
    Workspace saved{.settings = {.path = "/a/dumps/x.bin",
                                 .input = {"t", "fp16", "2,3", "NHWC", "4", "3,1", "big", "raw"},
                                 .target = {"a \"b\"", "int8", true, "1/3", "2", "nan"},
                                 .backend = "cpu",
                                 .colouring = {ColourBy::AxisIndex, 1, ColourMap::Log, {0.5, 7}},
                                 .pitchBytes = 6},
                    .page = "Cast"};
    saved.framing.arrangements.result = {{AxisRole::Slider, AxisRole::Colour}, {1, 2}, true};
    saved.framing.cameras.source = {12.5, 3, 4};
    saved.framing.selection = {{Result, 4}, Box{{0, 1}, {1, 2}}};
    const std::string json = workspaceJson(saved, "/a/views");
    saved.settings.path = "/b/dumps/x.bin";
    EXPECT_EQ(parseWorkspace(json, "/b/views"), saved);
}

TEST(Workspace, OfVersionOneOpensWhateverIsMissingOrNew) {
    const Workspace workspace = parseWorkspace(
        "\xEF\xBB\xBF{\"layoutscope\": 1,\r\n \"folder\": \"run\", \"to\": \"NHWC\", \"later\": []}", "/a");
    EXPECT_EQ(workspace, (Workspace{.settings = {.path = "/a/run", .target = {.to = "NHWC"}}, .ofFolder = true}));
}

TEST(Workspace, ThatCannotBeReadSaysWhy) {
    for (const auto& [json, cause] : {std::pair(R"({"layoutscope": 2})", "version 2"),
                                      {"{}", "\"layoutscope\" is missing"},
                                      {"[]", "not an object"},
                                      {R"({"layoutscope": 1)", "ends too early"},
                                      {R"({"layoutscope": 1,})", "line 1, column 19"},
                                      {R"({"layoutscope": 1, "source": {"at": [1.5]}})", "\"at\" takes whole numbers"},
                                      {R"({"layoutscope": 1, "pitch": 1e300})", "\"pitch\" takes whole numbers"},
                                      {R"({"layoutscope": 1, "colour": {"axis": -1}})", "cannot be negative"},
                                      {R"({"layoutscope": 1, "to": 3})", "must be string"},
                                      {R"({"layoutscope": 1, "colour": {"map": "jet"}})", "'jet'"}}) {
        const std::string error = errorOf([text = json] { std::ignore = parseWorkspace(text, {}); });
        EXPECT_NE(error.find(cause), std::string::npos) << error;
    }
}

}  // namespace
}  // namespace layoutscope
