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

// The text is what version 0.1.0 wrote. Users still have such files, so it must not change.
TEST(Workspace, OfTheFirstReleaseOpensWithEveryField) {
    const ScratchFolder folder;
    const std::filesystem::path path = folder.write("views/edge.layoutscope", R"({
  "layoutscope": 1,
  "title": "The left edge",
  "text": "Column 0 holds the end of the row before.",
  "file": "../dumps/x.bin",
  "tensor": "t",
  "format": "raw",
  "dtype": "fp16",
  "shape": "2,3",
  "from": "a b -> b a",
  "offset": "4",
  "strides": "3,1",
  "byte-order": "big",
  "to": "FRACTAL_NZ",
  "cast": "int8",
  "scale": "1/3",
  "bias": "2",
  "fill": "lowest",
  "saturate": true,
  "pitch": 6,
  "backend": "cpu",
  "colour": {
    "by": "index",
    "map": "log",
    "axis": 1,
    "low": 0.5,
    "high": 7.0
  },
  "source": {
    "axes": [
      "rows",
      "columns"
    ],
    "at": [
      0,
      0
    ],
    "cell": 12.5,
    "x": 3.0,
    "y": 4.0
  },
  "result": {
    "axes": [
      "slider",
      "colour",
      "tiles"
    ],
    "at": [
      1,
      2,
      0
    ],
    "bgr": true
  },
  "selection": {
    "side": "result",
    "slot": 4,
    "first": [
      0,
      1,
      0
    ],
    "last": [
      1,
      2,
      0
    ]
  },
  "page": "Cast"
}
)");
    Workspace expected{.settings = {.path = folder.path() / "dumps/x.bin",
                                    .input = {.tensor = "t",
                                              .dtype = "fp16",
                                              .shape = "2,3",
                                              .from = "a b -> b a",
                                              .offset = "4",
                                              .strides = "3,1",
                                              .byteOrder = "big",
                                              .format = "raw"},
                                    .target = {.to = "FRACTAL_NZ",
                                               .cast = "int8",
                                               .saturate = true,
                                               .scale = "1/3",
                                               .bias = "2",
                                               .fill = "lowest"},
                                    .backend = "cpu",
                                    .colouring = {ColourBy::AxisIndex, 1, ColourMap::Log, {0.5, 7}},
                                    .pitchBytes = 6},
                       .page = "Cast",
                       .title = "The left edge",
                       .text = "Column 0 holds the end of the row before."};
    expected.framing.arrangements = {{{AxisRole::Rows, AxisRole::Columns}, {0, 0}},
                                     {{AxisRole::Slider, AxisRole::Colour, AxisRole::Tiles}, {1, 2, 0}, true}};
    expected.framing.cameras.source = {12.5, 3, 4};
    expected.framing.selection = {{Result, 4}, Box{{0, 1, 0}, {1, 2, 0}}};
    EXPECT_EQ(readWorkspace(path), expected);
}

TEST(Workspace, OfVersionOneOpensWhateverIsMissingOrNew) {
    const Workspace workspace = parseWorkspace(
        "\xEF\xBB\xBF{\"layoutscope\": 1,\r\n \"folder\": \"run\", \"to\": \"NHWC\", \"reference\": \"a note\"}", "/a");
    EXPECT_EQ(workspace, (Workspace{.settings = {.path = "/a/run", .target = {.to = "NHWC"}}, .folders = {"/a/run"}}));
}

TEST(Workspace, OfAComparisonKeepsEveryPathRelativeAndIsOfVersionTwo) {
    const std::string json = R"({
        "layoutscope": 2, "compare": "checkpoints", "reference": {"folder": "run", "tensor": "a", "dtype": "int8"},
        "as-stored": true, "expect": "rules/hf-gguf", "pairs": [{"reference": "a", "other": "b"}, {"reference": "c"}],
        "described": [{"reference": {"tensor": "c"}, "other": {"tensor": "d", "from": "NHWC"}}],
        "later-outputs": ["p.1.bin"], "file": "../m.gguf", "tensor": "b"})";
    const ComparisonSettings comparison{ComparisonKind::Checkpoints,
                                        "/x/y/run",
                                        {.tensor = "a", .dtype = "int8"},
                                        true,
                                        "/x/y/rules/hf-gguf",
                                        {{"a", "b"}, {"c"}},
                                        {"/x/y/p.1.bin"},
                                        {{{.tensor = "c"}, {.tensor = "d", .from = "NHWC"}}}};
    const Workspace expected{.settings = {.path = "/x/m.gguf", .input = {.tensor = "b"}, .comparison = comparison},
                             .folders = {"/x/y/run"}};
    EXPECT_EQ(parseWorkspace(json, "/x/y"), expected);
    for (const char* folder : {"/x/y", "/x/y/rules"}) {
        const std::string written = workspaceJson(expected, folder);
        EXPECT_EQ(parseWorkspace(written, folder), expected);
        EXPECT_CONTAINS(written, R"("layoutscope": 2)");
        EXPECT_EQ(written.find("/x/"), std::string::npos);
    }
    EXPECT_CONTAINS(workspaceJson({.settings = {.path = "/x/a.npy"}}, "/x"), R"("layoutscope": 1)");
}

TEST(Workspace, ThatCannotBeReadSaysWhy) {
    for (const auto& [json, cause] :
         {std::pair(R"({"layoutscope": 3})", "version 3"),
          {"{}", "\"layoutscope\" is missing"},
          {"[]", "not an object"},
          {R"({"layoutscope": 1)", "ends too early"},
          {R"({"layoutscope": 1,})", "line 1, column 19"},
          {R"({"layoutscope": 1, "source": {"at": [1.5]}})", "\"at\" takes whole numbers"},
          {R"({"layoutscope": 1, "pitch": 1e300})", "\"pitch\" takes whole numbers"},
          {R"({"layoutscope": 1, "colour": {"axis": -1}})", "cannot be negative"},
          {R"({"layoutscope": 2, "compare": "models"})", "'models'"},
          {R"({"layoutscope": 2, "reference": {}, "pairs": [{"other": "w"}]})", "'reference'"},
          {R"({"layoutscope": 1, "to": 3})", "must be string"},
          {R"({"layoutscope": 1, "colour": {"map": "jet"}})", "'jet'"}}) {
        const std::string error = errorOf([text = json] { std::ignore = parseWorkspace(text, {}); });
        EXPECT_NE(error.find(cause), std::string::npos) << error;
    }
}

}  // namespace
}  // namespace layoutscope
