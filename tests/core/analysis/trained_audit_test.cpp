// What trained models have and random ones lack: dead channels, norms that are nearly equal, and slight adapters.

#include <fmt/core.h>

#include "core/analysis/audit/checkpoint.h"
#include "core/io/formats/tflite_operators.h"
#include "tests/core/analysis/graph_builder.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

TEST_F(Auditing, AGraphInFloat16MayRaiseAValueThatWouldBecomeZero) {
    const std::string model = safetensorsFile({Weights{2, 2, {1, 2, 1e-12F, -1}}.named("table")});
    const auto passes = [&](std::uint16_t third) {
        const std::vector<std::uint16_t> halves{0x3c00, 0x4000, third, 0xbc00};
        return auditFiles(model, onnxModelOf(onnxInitializer("table", 10, {2, 2}, bytesOf(halves)) +
                                             onnxNode("Add", {"x", "table"}, {"y"})))
            .ok();
    };
    EXPECT_TRUE(passes(2));
    EXPECT_FALSE(passes(4));
}

TEST_F(Auditing, AModelMayBeCastToFloat16BeforeItsNormsAreFolded) {
    // The second channel has no variance, so its weight of 2e-8 is multiplied by 316. Cast first, it is zero.
    const std::string model =
        safetensorsFile({{"conv.weight", "F32", {2, 2, 1, 1}, floats({0.001953125F, -0.00390625F, 2e-8F, 0})},
                         Weights{1, 2, {1, 1}}.vector("bn.weight"),
                         Weights{1, 2, {1, 2}}.vector("bn.bias"),
                         Weights{1, 2, {0, 0}}.vector("bn.running_mean"),
                         Weights{1, 2, {0.25F, 0}}.vector("bn.running_var")});
    const auto passes = [&](std::uint16_t faint) {
        const std::vector<std::uint16_t> filters{0x1c00, 0xa000, faint, 0};
        const std::vector<std::uint16_t> biases{0x3c00, 0x4000};
        return auditFiles(model, onnxModelOf(onnxInitializer("w", 10, {2, 2, 1, 1}, bytesOf(filters)) +
                                             onnxInitializer("b", 10, {2}, bytesOf(biases)) +
                                             onnxNode("Conv", {"x", "w", "b"}, {"y"})))
            .ok();
    };
    EXPECT_TRUE(passes(0));
    EXPECT_FALSE(passes(0x0800));
}

TEST_F(Auditing, ANormMayReadTheSumThatAnotherWasFusedWith) {
    Tensors model;
    std::string graph;
    std::string latest = "x";
    for (unsigned block = 0; block < 2; ++block) {
        const std::array scales{positive(16, 2 * block + 1), positive(16, 2 * block + 2)};
        const std::string tag = std::to_string(block);
        const std::array names{"layers." + tag + ".input_layernorm.weight",
                               "layers." + tag + ".post_attention_layernorm.weight"};
        for (const int i : {0, 1}) {
            model.push_back(scales.at(i).vector(names.at(i)));
            graph += onnxInitializer(names.at(i), 1, {16}, floats(scales.at(i).values));
        }
        graph += block == 0 ? onnxNode("LayerNormalization", {latest, names[1]}, {"b" + tag})
                            : onnxNode("SkipLayerNormalization", {latest, "x", names[1]}, {"b" + tag, "", "", "sum"});
        graph += onnxNode("LayerNormalization", {block == 0 ? latest : "sum", names[0]}, {"a" + tag});
        latest = "y" + tag;
        graph += onnxNode("Add", {"a" + tag, "b" + tag}, {latest});
    }
    EXPECT_EQ(failingIn(auditFiles(safetensorsFile(model), onnxModelOf(graph))), "");
}

TEST_F(Auditing, Float16MayBeCastToBFloat16) {
    const auto passes = [&](std::uint16_t second) {
        // 1 + 2^-10, and 2.
        const std::vector<std::uint16_t> halves{0x3c01, 0x4000};
        return audit({{"w", "F16", {2}, bytesOf(halves)}},
                     {{"w", "BF16", {2}, bytesOf(std::vector<std::uint16_t>{0x3f80, second})}})
            .ok();
    };
    EXPECT_TRUE(passes(0x4000));
    EXPECT_FALSE(passes(0x4003));
}

TEST_F(Auditing, AFaintChannelsScaleMayBeSubnormalInFloat16) {
    const Weights codes = changed(Weights::random(4, 64, 1),
                                  [](float value, auto, auto i) { return i == 0 ? 127 : std::round(127 * value); });
    // The faint scale is 2.51 of float16's least value, which rounds to 3.
    const Weights weight =
        changed(codes, [](float code, auto row, auto) { return code * (row == 2 ? 2.51F * 0x1p-24F : 0x1p-10F); });
    const auto passes = [&](std::uint16_t faintScale) {
        const std::vector<std::int8_t> bytes(codes.values.begin(), codes.values.end());
        const std::vector<std::uint16_t> scales{0x1400, 0x1400, faintScale, 0x1400};
        OpenVinoModel graph;
        const int floats = graph.layer("Convert", {graph.constant("a", "i8", {4, 64}, bytesOf(bytes))});
        const int values = graph.layer("Multiply", {floats, graph.constant("s", "f16", {4, 1}, bytesOf(scales))});
        graph.layer("MatMul", {graph.input(), values}, R"(transpose_b="true")");
        return auditOpenVino({weight.named("fc.weight")}, graph).ok();
    };
    EXPECT_TRUE(passes(3));
    EXPECT_FALSE(passes(30));
}

TEST_F(Auditing, ExchangedNormScalesLeaveTheirBiasesInnocent) {
    const std::array<std::string, 2> layers{"h.0.attention.output.LayerNorm", "h.0.output.LayerNorm"};
    const auto scaleOf = [](unsigned seed) {
        return changed(Weights::random(1, 16, seed), [](float value, auto, auto) { return 1 + value / 8; });
    };
    Tensors model;
    OnnxBuilder graph;
    for (const unsigned i : {0U, 1U}) {
        const Weights bias = Weights::random(1, 16, 5 + i);
        model.insert(model.end(), {scaleOf(i).vector(layers.at(i) + ".weight"), bias.vector(layers.at(i) + ".bias")});
        const std::string name = std::to_string(i);
        graph.then("LayerNormalization", {graph.constant("a" + name, {16}, scaleOf(1 - i).values),
                                          graph.constant("b" + name, {16}, bias.values)});
    }
    const Audit result = auditFiles(safetensorsFile(model), graph.file());
    EXPECT_EQ(failingIn(result), layers[0] + ".weight " + layers[1] + ".weight ");
    EXPECT_CONTAINS(textOf(result), "swapped with another tensor");
}

TEST_F(Auditing, FiltersThatWereExchangedBeforeTheirFoldingAreCalledSwapped) {
    // Only the first of three blocks is damaged.
    const auto auditOf = [&](bool exchanges, bool reversesMean) {
        Tensors model;
        OnnxBuilder graph;
        for (unsigned i = 0; i < 6; ++i) {
            const std::string conv = fmt::format("layer.{}.conv{}", i / 2, i % 2 + 1);
            const std::string norm = fmt::format("layer.{}.bn{}", i / 2, i % 2 + 1);
            const Weights gamma = positive(16, 10 + i);
            const Weights beta = Weights::random(1, 16, 20 + i);
            const Weights mean = Weights::random(1, 16, 30 + i);
            const Weights variance{1, 16, std::vector(16, 1 - 1e-5F)};
            model.insert(model.end(),
                         {{conv + ".weight", "F32", {16, 16, 1, 1}, floats(Weights::random(16, 16, i).values)},
                          gamma.vector(norm + ".weight"),
                          beta.vector(norm + ".bias"),
                          mean.vector(norm + ".running_mean"),
                          variance.vector(norm + ".running_var")});
            const Weights filter = changed(Weights::random(16, 16, exchanges && i < 2 ? 1 - i : i),
                                           [&](float value, auto row, auto) { return value * gamma.values[row]; });
            const Weights bias = changed(beta, [&](float value, auto, auto c) {
                return value - mean.values[reversesMean && i == 0 ? 15 - c : c] * gamma.values[c];
            });
            graph
                .then("Conv", {graph.constant(fmt::format("w{}", i), {16, 16, 1, 1}, filter.values),
                               graph.constant(fmt::format("b{}", i), {16}, bias.values)})
                .then("Relu", {});
        }
        return textOf(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_TRUE(auditOf(false, false).starts_with("ok"));
    EXPECT_CONTAINS(auditOf(true, false), "fail 2 conv tensors swapped with another tensor");
    EXPECT_CONTAINS(auditOf(false, true), "may also lie in layer.0.bn1.running_mean");
}

TEST_F(Auditing, ValuesThatWereRoundedRightlyToFarTooWideAStepAreCalledCoarse) {
    const Weights weight = Weights::random(16, 16, 1);
    std::vector<std::int8_t> codes;
    codes.reserve(weight.values.size());
    for (const float value : weight.values) codes.push_back(static_cast<std::int8_t>(std::lround(value / 1.5F)));
    EXPECT_CONTAINS(textOf(audit({weight.named("fc.weight")}, {{"fc.weight", "I8", {16, 16}, bytesOf(codes)},
                                                               {"fc.weight_scale", "F32", {1}, floats({1.5F})}})),
                    "fail fc.weight: in the same order, but stored too coarsely");
}

TEST_F(Auditing, ASlightAdapterThatWasNotMergedIsNamedUnderQuantisation) {
    const Weights weight = Weights::random(64, 64, 1);
    const Weights down = Weights::random(1, 64, 2);
    const Weights up = changed(Weights::random(64, 1, 3), [](float value, auto, auto) { return value / 80; });
    saveWithLora(weight, down, up);
    EXPECT_CONTAINS(textOf(auditModel("m/model.safetensors", safetensorsFile(weight.asScaledInt8("fc.weight", 1, 64)))),
                    "but should have been merged with the adapter");
}

TEST(FormulaValues, StayTheSameOnceShortReadsHaveMadeThemHeld) {
    const Weights weight = Weights::random(256, 256, 1);
    const Values values = valuesOf(Formula("x * 2"), {{"x", entryOf(weight.values)}});
    std::vector<float> read(weight.values.size());
    for (std::int64_t first = 0; first < values.count(); first += 16) values.read({first, first + 16}, &read[first]);
    EXPECT_EQ(read, changed(weight, [](float value, auto, auto) { return 2 * value; }).values);
}

TEST_F(Auditing, AReluThatOnlyCodesImplyMustBeInEachBlock) {
    folder.write("m/config.json", R"({"hidden_act": "relu"})");
    const auto passes = [&](const std::string& secondZero) {
        Tensors model;
        OnnxBuilder graph;
        graph.constant("scale", {}, {0.1F});
        for (unsigned i = 0; i < 4; ++i) {
            const Weights weight = Weights::random(8, 8, i);
            model.push_back(weight.named(fmt::format("layers.{}.conv.weight", i)));
            const std::string zero = graph.codes(fmt::format("zero{}", i), i == 1 ? secondZero : "\x80");
            graph.dense(fmt::format("w{}", i), weight)
                .then("QuantizeLinear", {"scale", zero})
                .then("DequantizeLinear", {"scale", zero});
        }
        folder.write("m/model.safetensors", safetensorsFile(model));
        return auditModel("m", graph.file()).ok();
    };
    EXPECT_TRUE(passes("\x80"));
    EXPECT_FALSE(passes("\x0e"));
}

TEST_F(Auditing, ADamagedBiasIsFoundAfterTheLayerScaleThatItTookIn) {
    const Weights weight = Weights::random(16, 8, 1);
    const Weights bias = Weights::random(1, 16, 2);
    const Weights scale = positive(16, 3);
    OnnxBuilder source;
    source.dense("w", weight)
        .then("Add", {source.constant("bias", {16}, bias.values)})
        .then("Mul", {source.constant("scale", {16}, scale.values)});
    const Weights damaged = Weights::random(1, 16, 4);
    OnnxBuilder graph;
    graph.dense("u", weight)
        .then("Mul", {graph.constant("s", {16}, scale.values)})
        .then("Add", {graph.constant("t", {16}, damaged.values)});
    const Audit result = auditFiles(source.file(), graph.file());
    EXPECT_EQ(failingIn(result), "bias ");
    EXPECT_CONTAINS(pairsOf(result), "bias=t ");
}

TEST_F(Auditing, FaintPositionsAreKnownThroughTheNoiseOfOneScale) {
    const Weights positions = changed(Weights::random(32, 32, 1), [](float value, auto, auto) { return value / 40; });
    const Weights types = Weights::random(2, 32, 2);
    std::vector<std::int8_t> codes(6UL * 32);
    for (std::size_t i = 0; i < codes.size(); ++i)
        codes[i] = static_cast<std::int8_t>(std::lround((positions.values[i] + types.values[i % 32]) * 120));
    const std::string graph =
        onnxInitializer("c", 3, {1, 6, 32}, bytesOf(codes)) + onnxInitializer("s", 1, {}, floats({1 / 120.0F})) +
        onnxNode("DequantizeLinear", {"c", "s"}, {"rows"}) + onnxNode("Add", {"x", "rows"}, {"y"});
    const Audit result = auditFiles(
        safetensorsFile({positions.named("position_embeddings.weight"), types.named("token_type_embeddings.weight")}),
        onnxModelOf(graph));
    EXPECT_TRUE(result.ok()) << textOf(result);
}

TEST_F(Auditing, MovedFactorsMayLeaveAQuantiserFewColumns) {
    const Weights weight = Weights::random(64, 128, 1);
    const Weights factors =
        changed(positive(128, 2), [](float value, auto, auto i) { return value * (i % 10 == 0 ? 1.0F : 1e4F); });
    const Tensors codes =
        changed(weight, [&](float value, auto, auto c) { return value / factors.values[c]; }).asScaledInt8("", 1, 128);
    OpenVinoModel graph;
    const int input =
        graph.layer("Multiply", {graph.input(), graph.constant("f", "f32", {1, 128}, floats(factors.values))});
    const int cast = graph.layer("Convert", {graph.constant("a", "i8", {64, 128}, codes[0].data)});
    graph.layer("MatMul", {input, graph.layer("Multiply", {cast, graph.constant("s", "f32", {64, 1}, codes[1].data)})},
                R"(transpose_b="true")");
    const Audit result = auditOpenVino({weight.named("fc.weight"), positive(128, 3).vector("lost")}, graph);
    EXPECT_CONTAINS(textOf(result), "ok fc.weight: rescaled by moved factors");
}

TEST(TfliteOperators, OneThatIsBorrowedFromTensorFlowDoesWhatThatDoes) {
    GraphNode node{.op = "FlexErf"};
    describeTfliteElements(std::nullopt, node);
    ASSERT_TRUE(node.elementwise);
    EXPECT_NEAR(node.elementwise(1), 0.8427008, 1e-7);
}

}  // namespace
}  // namespace layoutscope::auditing
