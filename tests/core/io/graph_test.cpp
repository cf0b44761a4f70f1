#include "core/values/file_values.h"
#include "tests/core/io/reading_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope {
namespace {

using namespace samples;

class Graphs : public ReadingTest {
protected:
    [[nodiscard]] Listing onnx(const std::string& graph) {
        return open(fmt::format("{}.onnx", ++m_files), onnxModelOf(graph));
    }

    /// "2 Conv weight oihw".
    static std::string useOf(const Listing& listing, std::string_view name) {
        const std::optional<ConstantUse>& use = findTensor(listing, name).use;
        if (!use) return "unused";
        return fmt::format("{} {} {}{}{}", use->order, use->op, nameOf(use->role), use->axes.empty() ? "" : " ",
                           use->axes);
    }

    /// Or why they cannot be read.
    static std::string valuesOf(const Listing& listing, std::string_view name) {
        try {
            return contentsOf(readValues(findTensor(listing, name), {}).values.whole());
        } catch (const Error& error) {
            return error.what();
        }
    }

    static std::string ones(const std::string& name, const Shape& shape) {
        return onnxInitializer(name, 1, shape, floats(std::vector<float>(elementCount(shape), 1)));
    }

private:
    int m_files = 0;
};

TEST_F(Graphs, OnnxConstantsHaveTheirOperatorRoleAxesAndOrder) {
    const Listing listing =
        onnx(ones("a", {2, 3, 4}) + ones("b", {2}) + ones("c", {2}) + ones("d", {}) + ones("e", {2, 2}) +
             ones("f", {2}) + onnxInitializer("g", 7, {1}, u64(2)) + ones("h", {2}) +
             onnxNode("Conv", {"x", "a", "b"}, {"1"}) + onnxNode("Mul", {"1", "c"}, {"2"}) +
             onnxNode("Add", {"2", "d"}, {"3"}) + onnxNode("Reshape", {"3", "g"}, {"4"}) +
             onnxNode("MatMul", {"4", "e"}, {"5"}) + onnxNode("Mystery", {"5", "f"}, {"6"}));
    EXPECT_EQ(useOf(listing, "a"), "0 Conv weight oiw");
    EXPECT_EQ(useOf(listing, "b"), "0 Conv bias");
    EXPECT_EQ(useOf(listing, "c"), "1 Mul weight");
    EXPECT_EQ(useOf(listing, "d"), "2 Add operand");
    EXPECT_EQ(useOf(listing, "g"), "3 Reshape setting");
    EXPECT_EQ(useOf(listing, "e"), "4 MatMul weight io");
    EXPECT_EQ(useOf(listing, "f"), "5 Mystery operand");
    EXPECT_EQ(useOf(listing, "h"), "unused");
}

TEST_F(Graphs, CastsAndTransposesAreLookedThrough) {
    const std::string perm = nested(5, nested(1, "perm") + number(8, 3) + number(8, 2) + number(8, 0) + number(8, 1));
    const Listing listing = onnx(ones("a", {1, 1, 2, 3}) + ones("b", {2, 3}) + onnxNode("Cast", {"a"}, {"1"}) +
                                 onnxNode("Transpose", {"1"}, {"2"}, perm) + onnxNode("Conv", {"x", "2"}, {"3"}) +
                                 onnxNode("Transpose", {"b"}, {"4"}) + onnxNode("MatMul", {"3", "4"}, {"5"}));
    EXPECT_EQ(useOf(listing, "a"), "2 Conv weight hwio");
    EXPECT_EQ(useOf(listing, "b"), "4 MatMul weight oi");
}

TEST_F(Graphs, BranchesSeeOuterConstantsButNotEachOthers) {
    const auto branch = [](const std::string& op) {
        return nested(5, nested(6, ones("w", {2, 2}) + onnxNode(op, {"x", "w", "outer"}, {"y"})));
    };
    const Listing listing = onnx(onnxNode("If", {"x"}, {"z"}, branch("Gemm") + branch("PRelu")) + ones("outer", {2}));
    EXPECT_EQ(useOf(listing, "w"), "0 Gemm weight io");
    EXPECT_EQ(useOf(listing, "w#1"), "1 PRelu weight");
    EXPECT_EQ(useOf(listing, "outer"), "0 Gemm bias");
}

TEST_F(Graphs, AMalformedNodeLeavesTheTensorsListed) {
    const Listing listing = onnx(ones("a", {1}) + nested(1, number(1, 5) + nested(4, "Relu")));
    EXPECT_EQ(contents(listing, "a"), "float32 [1] 1");
    EXPECT_CONTAINS(listing.notes.at(0), "its operators cannot be read");
}

TEST_F(Graphs, OnnxScalesAndTheirAxisComeFromTheOperator) {
    const Listing listing = open("a.onnx", quantisedOnnxModel());
    EXPECT_EQ(valuesOf(listing, "a"), "float32 [2, 2] 1 2 30 40");
    EXPECT_EQ(valuesOf(listing, "b"), "float32 [2, 2] 0 0 2 20");
    EXPECT_EQ(useOf(listing, "a"), "1 Gemm weight oi");
    EXPECT_EQ(useOf(listing, "b"), "4 MatMulInteger weight io");
    EXPECT_EQ(useOf(listing, "q"), "4 MatMulInteger zero_point");
    EXPECT_EQ(contents(listing, "a"), "int8 [2, 2] 1 2 3 4");
}

TEST_F(Graphs, MatMulNBitsPadsCodesToBlocksAndZeroPointsToBytes) {
    const Listing listing = open("a.onnx", quantisedOnnxModel());
    EXPECT_EQ(valuesOf(listing, "c"),
              "float32 [2, 17] 0 1 2 3 0 0 0 0 0 0 0 0 0 0 0 0 4 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 3 -4");
    EXPECT_EQ(useOf(listing, "c"), "7 MatMulNBits weight oi");
}

TEST_F(Graphs, MatMulNBitsHasMiddleOrFloatZeroPoints) {
    const auto values = [&](const std::string& zeros, int inputs) {
        return valuesOf(
            onnx(onnxInitializer("w", 2, {1, 1, 8}, "\x70\xF8\x88\x88\x88\x88\x88\x88") +
                 onnxInitializer("s", 1, {1}, floats({2})) + onnxInitializer("z", 1, {1}, floats({0.5})) +
                 onnxNode("MatMulNBits", {"x", "w", "s", zeros}, {"y"},
                          onnxAttribute("K", inputs) + onnxAttribute("N", 1) + onnxAttribute("block_size", 16))),
            "w");
    };
    EXPECT_EQ(values("", 4), "float32 [1, 4] -16 -2 0 14");
    EXPECT_EQ(values("z", 4), "float32 [1, 4] -1 13 15 29");
    EXPECT_CONTAINS(values("", 17), "needs 1 rows of 16 for its codes, but they are [1, 1, 8]");
}

TEST_F(Graphs, MatMulBnb4HasItsFirstCodeInTheHighNibble) {
    const auto values = [&](int type, int blockSize) {
        return valuesOf(onnx(onnxInitializer("w", 2, {2}, type == 0 ? "\x35\xB7" : "\xF7\x0F") +
                             onnxInitializer("s", 1, {2}, floats({2, 4})) +
                             onnxNode("MatMulBnb4", {"x", "w", "s"}, {"y"},
                                      onnxAttribute("K", 2) + onnxAttribute("N", 2) +
                                          onnxAttribute("block_size", blockSize) + onnxAttribute("quant_type", type))),
                        "w");
    };
    EXPECT_EQ(values(0, 2), "float32 [2, 2] 2 1 -4 1");
    EXPECT_EQ(values(1, 2), "float32 [2, 2] 2 0 -4 4");
    EXPECT_CONTAINS(values(1, 4), "MatMulBnb4 has 2 scales for 1 blocks");
}

TEST_F(Graphs, BlocksOfInt4MayEndShort) {
    const Listing listing = onnx(
        onnxInitializer("w", 22, {3, 2}, "\x21\x8F\x43") + onnxInitializer("s", 1, {2, 2}, floats({1, 2, 3, 4})) +
        onnxNode("DequantizeLinear", {"w", "s"}, {"y"}, onnxAttribute("axis", 0) + onnxAttribute("block_size", 2)));
    EXPECT_EQ(valuesOf(listing, "w"), "float32 [3, 2] 1 4 -1 -16 9 16");
}

TEST_F(Graphs, ATableInBlocksHasThemAlongItsChannels) {
    const Listing listing =
        onnx(onnxInitializer("w", 21, {1, 4}, "\x21\x8F") + onnxInitializer("s", 1, {1, 2}, floats({1, 2})) +
             onnxInitializer("z", 21, {1, 2}, "\x91") +
             onnxNode("GatherBlockQuantized", {"w", "x", "s", "z"}, {"y"}, onnxAttribute("block_size", 2)));
    EXPECT_EQ(valuesOf(listing, "w"), "float32 [1, 4] 0 1 12 -2");
}

TEST_F(Graphs, CodesMayBePickedOrTransposedBeforeTheyAreScaled) {
    const Listing listing =
        onnx(onnxInitializer("table", 2, {2, 2}, "\1\2\3\4") + onnxInitializer("w", 3, {2, 2}, "\1\2\3\4") +
             onnxInitializer("one", 1, {}, floats({2})) + onnxInitializer("two", 1, {2}, floats({1, 10})) +
             onnxNode("Gather", {"table", "x"}, {"1"}) + onnxNode("DequantizeLinear", {"1", "one"}, {"2"}) +
             onnxNode("Transpose", {"w"}, {"3"}) + onnxNode("DequantizeLinear", {"3", "two"}, {"4"}));
    EXPECT_EQ(valuesOf(listing, "table"), "float32 [2, 2] 2 4 6 8");
    EXPECT_EQ(useOf(listing, "table"), "0 Gather weight ec");
    EXPECT_EQ(valuesOf(listing, "w"), "float32 [2, 2] 1 2 30 40");
}

TEST_F(Graphs, TheScaleOfIntegerSumsIsAScaleAndNotAWeight) {
    const Listing listing =
        onnx(onnxInitializer("w", 3, {2, 2}, "\1\2\3\4") + onnxInitializer("s", 1, {2}, floats({1, 10})) +
             onnxInitializer("t", 1, {}, floats({7})) + onnxNode("QuantizeLinear", {"x", "t"}, {"1"}) +
             onnxNode("MatMulInteger", {"1", "w"}, {"2"}) + onnxNode("Cast", {"2"}, {"3"}) +
             onnxNode("Mul", {"t", "s"}, {"4"}) + onnxNode("Mul", {"3", "4"}, {"5"}));
    EXPECT_EQ(valuesOf(listing, "w"), "float32 [2, 2] 1 20 3 40");
    EXPECT_EQ(useOf(listing, "s"), "1 MatMulInteger scale");
}

TEST_F(Graphs, AnIntegerBiasHasTheProductOfTwoScales) {
    const Listing listing =
        onnx(onnxInitializer("w", 3, {2, 2, 1}, "\1\2\3\4") + onnxInitializer("b", 6, {2}, u32(300) + u32(5)) +
             onnxInitializer("s", 1, {2}, floats({1, 10})) + onnxInitializer("t", 1, {}, floats({0.5})) +
             onnxInitializer("z", 3, {}, "\1") +
             onnxNode("QLinearConv", {"x", "t", "z", "w", "s", "z", "t", "z", "b"}, {"y"}));
    EXPECT_EQ(valuesOf(listing, "w"), "float32 [2, 2, 1] 0 1 20 30");
    EXPECT_EQ(valuesOf(listing, "b"), "float32 [2] 150 25");
}

TEST_F(Graphs, ScalesThatContradictTheShapeSpoilOnlyThatWeight) {
    const Listing listing = onnx(onnxInitializer("w", 3, {2, 3}, "\1\2\3\4\5\6") + ones("w_scale", {2}) +
                                 onnxNode("DequantizeLinear", {"w", "w_scale"}, {"y"}));
    EXPECT_CONTAINS(valuesOf(listing, "w"), "its shape [2, 3] calls for [1, 3] scales along axis 1, but they are [2]");
    EXPECT_EQ(contents(listing, "w"), "int8 [2, 3] 1 2 3 4 5 6");
    EXPECT_EQ(valuesOf(listing, "w_scale"), "float32 [2] 1 1");
}

TEST_F(Graphs, TfliteListsItsConstantsWithTheirUses) {
    const Listing listing = open("model", tfliteModel());
    EXPECT_EQ(listing.format, "tflite");
    EXPECT_EQ(listing.tensors.size(), 5U);
    EXPECT_EQ(contents(listing, "filter"), "int8 [1, 1, 2, 2] 1 2 3 -4");
    EXPECT_EQ(useOf(listing, "filter"), "0 DEPTHWISE_CONV_2D weight ihwo");
    EXPECT_EQ(useOf(listing, "bias"), "0 DEPTHWISE_CONV_2D bias");
    EXPECT_EQ(useOf(listing, "shape"), "1 RESHAPE setting");
    EXPECT_EQ(useOf(listing, "dense"), "2 FULLY_CONNECTED weight oi");
    EXPECT_EQ(useOf(listing, "dense_scales"), "2 FULLY_CONNECTED scale");
}

TEST_F(Graphs, TfliteScalesGoAlongAnAxisOrInBlocks) {
    const Listing listing = open("a.tflite", tfliteModel());
    EXPECT_EQ(valuesOf(listing, "filter"), "float32 [1, 1, 2, 2] 1 10 3 -50");
    EXPECT_EQ(valuesOf(listing, "bias"), "float32 [2] 500 6");
    EXPECT_EQ(valuesOf(listing, "dense"), "float32 [2, 4] 1 2 -2 -16 9 12 20 24");
}

TEST_F(Graphs, TfliteDataMayLieAfterTheFlatBuffer) {
    std::string file = tfliteModelOf({{.name = "w", .type = 3, .shape = {2}, .data = "..", .fileOffset = 1024},
                                      {.name = "words", .type = 5, .shape = {1}, .data = "text"}},
                                     {{150, {0}, {}}});
    file.resize(1024);
    const Listing listing = open("a.tflite", file + "\7\10");
    EXPECT_EQ(contents(listing, "w"), "uint8 [2] 7 8");
    EXPECT_EQ(useOf(listing, "w"), "0 GELU operand");
    EXPECT_CONTAINS(findTensor(listing, "words").unsupported, "strings");
    EXPECT_CONTAINS(refusal("b.tflite", file + "\7"), "cut off");
}

TEST_F(Graphs, DamagedTfliteIsRefusedOrRead) {
    const std::string sound = tfliteModel();
    EXPECT_CONTAINS(refusal("a.tflite", sound.substr(0, sound.size() / 2)), "damaged or cut off");
    EXPECT_CONTAINS(refusal("b.tflite", tfliteModelOf({{.name = "x"}}, {{0, {3}, {0}}})), "tensor 3, but has only 1");
    for (std::size_t at = 0; at < sound.size(); ++at) {
        std::string damaged = sound;
        damaged[at] = static_cast<char>(~damaged[at]);
        static_cast<void>(errorOf([&] {
            const Listing listing = open("c.tflite", damaged);
            for (const TensorEntry& entry : listing.tensors) static_cast<void>(valuesOf(listing, entry.name));
        }));
    }
}

}  // namespace
}  // namespace layoutscope
