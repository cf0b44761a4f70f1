#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

std::string product(const std::string& name, const Weights& weights, const std::string& op = "MatMul",
                    const std::string& attributes = "") {
    return onnxInitializer(name, 1, {weights.rows, weights.columns}, floats(weights.values)) +
           onnxNode(op, {"x", name}, {name + " out"}, attributes);
}

TEST_F(Auditing, ASquareMatrixMustLieAsItsOperatorReadsIt) {
    const Weights square = Weights::random(16, 16, 1);
    const auto passes = [&](const std::string& graph) {
        return auditFiles(safetensorsFile({square.named("fc.weight")}), onnxModelOf(graph)).ok();
    };
    EXPECT_TRUE(passes(product("w", square.transposed())));
    EXPECT_FALSE(passes(product("w", square)));
    EXPECT_TRUE(passes(product("w", square, "Gemm", onnxAttribute("transB", 1))));
    EXPECT_FALSE(passes(product("w", square.transposed(), "Gemm", onnxAttribute("transB", 1))));
}

TEST_F(Auditing, AGemmMayNotMultiplyItsWeightOrItsBias) {
    const Weights weight = Weights::random(16, 8, 1);
    const Weights bias = Weights::random(1, 16, 2);
    const std::string model = safetensorsFile({weight.named("fc.weight"), bias.vector("fc.bias")});
    const auto graphWith = [&](float alpha, float beta) {
        return onnxModelOf(onnxInitializer("w", 1, {8, 16}, floats(weight.transposed().values)) +
                           onnxInitializer("b", 1, {16}, floats(bias.values)) +
                           onnxNode("Gemm", {"x", "w", "b"}, {"y"},
                                    onnxFloatAttribute("alpha", alpha) + onnxFloatAttribute("beta", beta)));
    };
    EXPECT_EQ(failingIn(auditFiles(model, graphWith(1, 1))), "");
    EXPECT_EQ(failingIn(auditFiles(model, graphWith(0.5F, 1))), "fc.weight ");
    EXPECT_CONTAINS(textOf(auditFiles(model, graphWith(1, 0))),
                    "fail fc.bias: unchanged, but multiplied by 0 in the graph");
    EXPECT_EQ(failingIn(auditFiles(graphWith(2, 1), graphWith(2, 1))), "");
    EXPECT_EQ(failingIn(auditFiles(graphWith(2, 1), graphWith(1, 1))), "w ");
    EXPECT_EQ(failingIn(auditFiles(graphWith(2, 1), model)), "w ");
    const std::string again = onnxNode("Gemm", {"x", "w"}, {"again"}, onnxFloatAttribute("alpha", 2));
    EXPECT_FALSE(
        auditFiles(safetensorsFile({weight.named("fc.weight")}), onnxModelOf(product("w", weight.transposed()) + again))
            .ok());
}

TEST_F(Auditing, GemmsMayEqualiseTheLearningRate) {
    const Weights first = Weights::random(64, 16, 1);
    const Weights second = Weights::random(8, 64, 2);
    const auto failingWith = [&](float firstAlpha, float secondAlpha) {
        const std::string graph = onnxInitializer("a", 1, {16, 64}, floats(first.transposed().values)) +
                                  onnxInitializer("b", 1, {64, 8}, floats(second.transposed().values)) +
                                  onnxNode("Gemm", {"x", "a"}, {"h"}, onnxFloatAttribute("alpha", firstAlpha)) +
                                  onnxNode("Gemm", {"h", "b"}, {"y"}, onnxFloatAttribute("alpha", secondAlpha));
        return failingIn(
            auditFiles(safetensorsFile({first.named("fc1.weight"), second.named("fc2.weight")}), onnxModelOf(graph)));
    };
    EXPECT_EQ(failingWith(0.25F, 0.125F), "");
    EXPECT_EQ(failingWith(0.125F, 0.25F), "fc1.weight fc2.weight ");
    EXPECT_EQ(failingWith(0.25F, 1), "fc1.weight ");
}

TEST_F(Auditing, AnOptimiserMayFoldNumbersAndTablesAway) {
    const Weights table = Weights::random(12, 8, 1);
    const Weights weight = Weights::random(8, 16, 2);
    const std::string matrix = onnxInitializer("w", 1, {8, 16}, floats(weight.values));
    const std::string lookup = onnxInitializer("position_embeddings.weight", 1, {12, 8}, floats(table.values)) +
                               onnxInitializer("ids", 7, {1, 3}, bytesOf(Shape{0, 1, 2})) +
                               onnxNode("Gather", {"position_embeddings.weight", "ids"}, {"rows"});
    const std::string layer = onnxNode("Add", {"x", "rows"}, {"h"}) + onnxNode("MatMul", {"h", "w"}, {"y"});
    const std::string halving = onnxInitializer("half", 1, {}, floats({0.5F})) + onnxNode("Mul", {"y", "half"}, {"z"});
    const std::string original = onnxModelOf(matrix + lookup + layer + halving);
    const auto optimised = [&](std::ptrdiff_t firstRow) {
        const auto first = table.values.begin() + 8 * firstRow;
        return onnxModelOf(matrix + onnxInitializer("rows", 1, {1, 3, 8}, floats({first, first + 24})) +
                           onnxNode("Add", {"x", "rows"}, {"h"}) +
                           onnxNode("FusedMatMul", {"h", "w"}, {"z"}, onnxFloatAttribute("alpha", 0.5F)));
    };
    EXPECT_EQ(failingIn(auditFiles(original, optimised(0))), "");
    EXPECT_EQ(failingIn(auditFiles(original, optimised(1))), "position_embeddings.weight ");
    EXPECT_EQ(failingIn(auditFiles(original, onnxModelOf(matrix + lookup + layer))), "half ");
}

TEST_F(Auditing, AModuleWithSeveralNamesMustRunForEachBlockThatSharesIt) {
    const Weights shared = Weights::random(16, 8, 1);
    const std::string graph =
        onnxModelOf(product("w", shared.transposed()) + onnxNode("MatMul", {"x", "w"}, {"again"}));
    const auto passes = [&](const std::vector<std::string>& layers) {
        Tensors tensors;
        for (const std::string& layer : layers) tensors.push_back(shared.named(layer + ".weight"));
        const bool forwards = auditFiles(safetensorsFile(tensors), graph).ok();
        EXPECT_TRUE(!forwards || auditFiles(graph, safetensorsFile(tensors)).ok());
        return forwards;
    };
    EXPECT_FALSE(passes({"questions.fc", "contexts.fc", "answers.fc"}));
    EXPECT_TRUE(passes({"cpe", "blocks.0.cpe", "blocks.1.cpe"}));
    EXPECT_FALSE(passes({"blocks.0.cpe", "blocks.1.cpe", "blocks.2.cpe"}));
    EXPECT_FALSE(passes({"cpe", "blocks.0.cpe", "blocks.1.cpe", "blocks.2.cpe"}));
}

TEST_F(Auditing, ALayerThatWasDuplicatedRunsOnceForEachCopy) {
    const std::vector<int> copied{0, 1, 2, 1};
    const auto weightOf = [](int layer) { return Weights::random(16, 16, 1 + layer); };
    Tensors model;
    for (std::size_t i = 0; i < copied.size(); ++i)
        model.push_back(weightOf(copied[i]).named("layers." + std::to_string(i) + ".fc.weight"));
    const auto passes = [&](const std::vector<int>& layers) {
        std::string graph;
        std::string x = "x";
        for (const int layer : {0, 1, 2})
            graph +=
                onnxInitializer(std::string(layer + 1, 'c'), 1, {16, 16}, floats(weightOf(layer).transposed().values));
        for (const int layer : layers) {
            graph += onnxNode("MatMul", {x, std::string(layer + 1, 'c')}, {x + "x"});
            x += "x";
        }
        return auditFiles(safetensorsFile(model), onnxModelOf(graph)).ok();
    };
    EXPECT_TRUE(passes(copied));
    EXPECT_FALSE(passes({0, 1, 2}));
    EXPECT_FALSE(passes({0, 1, 2, 1, 1}));
}

TEST_F(Auditing, TheLayersOfADuplicatedBlockRunInTheirTurn) {
    const std::vector<int> copied{0, 1, 2, 3, 4, 5, 2, 3};
    const auto weightOf = [](int layer) { return Weights::random(16, 16, 1 + layer); };
    Tensors model;
    for (std::size_t i = 0; i < copied.size(); ++i)
        model.push_back(
            weightOf(copied[i]).named("h." + std::to_string(i / 2) + (i % 2 == 0 ? ".a" : ".b") + ".weight"));
    const auto failing = [&](const std::vector<int>& layers) {
        std::string graph;
        std::string x = "x";
        for (int layer = 0; layer < 6; ++layer)
            graph +=
                onnxInitializer(std::string(layer + 1, 'c'), 1, {16, 16}, floats(weightOf(layer).transposed().values));
        for (const int layer : layers) {
            graph += onnxNode("MatMul", {x, std::string(layer + 1, 'c')}, {x + "x"});
            x += "x";
        }
        return failingIn(auditFiles(safetensorsFile(model), onnxModelOf(graph)));
    };
    EXPECT_EQ(failing(copied), "");
    EXPECT_EQ(failing({0, 1, 2, 3, 4, 5, 3, 2}), "h.3.a.weight h.3.b.weight ");
    EXPECT_NE(failing({0, 1, 2, 3, 2, 3, 4, 5}), "");
}

TEST_F(Auditing, AGraphThatIsGivenFirstMayHaveACopyForATiedHead) {
    const Weights table = Weights::random(24, 8, 1);
    const auto passes = [&](const Weights& head) {
        const std::string graph = onnxInitializer("table", 1, {24, 8}, floats(table.values)) +
                                  onnxNode("Gather", {"table", "x"}, {"rows"}) + product("copy", head.transposed());
        return auditFiles(onnxModelOf(graph), safetensorsFile({table.named("wte.weight")})).ok();
    };
    EXPECT_TRUE(passes(table));
    EXPECT_FALSE(passes(Weights::random(24, 8, 2)));
}

TEST_F(Auditing, AGraphMayLackOnlyTheFusionLayerThatNeverRuns) {
    const Weights kept = Weights::random(16, 8, 1);
    const auto passesWithout = [&](const std::string& layer) {
        const SampleTensor lacked = Weights::random(16, 8, 2).named("neck.fusion_stage." + layer + ".weight");
        return auditFiles(safetensorsFile({kept.named("head.weight"), lacked}),
                          onnxModelOf(product("w", kept.transposed())))
            .ok();
    };
    EXPECT_TRUE(passesWithout("layers.0.residual_layer1.convolution1"));
    EXPECT_FALSE(passesWithout("layers.1.residual_layer1.convolution1"));
}

TEST_F(Auditing, OblongMatricesShowThatTheReferenceHasItsInputsFirst) {
    const Weights square = Weights::random(16, 16, 1);
    const Weights oblong = Weights::random(16, 48, 2);
    const std::string reference = safetensorsFile({square.named("c_proj.weight"), oblong.named("c_attn.weight")});
    EXPECT_TRUE(auditFiles(reference, onnxModelOf(product("a", square) + product("b", oblong))).ok());
    EXPECT_FALSE(auditFiles(reference, onnxModelOf(product("a", square.transposed()) + product("b", oblong))).ok());
}

TEST_F(Auditing, ASquareMatrixWithScalesOnTheWrongAxisFails) {
    Weights square = Weights::random(32, 32, 1);
    for (std::size_t i = 0; i < square.values.size(); ++i) square.values[i] *= i / 32 % 2 == 0 ? 1.0F : 3.0F;
    const std::vector<SampleTensor> parts = square.transposed().asScaledInt8("w", 32, 1);
    const auto passes = [&](int axis) {
        const std::string graph = onnxInitializer("w", 3, {32, 32}, parts[0].data) +
                                  onnxInitializer("s", 1, {32}, parts[1].data) +
                                  onnxNode("DequantizeLinear", {"w", "s"}, {"v"}, onnxAttribute("axis", axis)) +
                                  onnxNode("MatMul", {"x", "v"}, {"y"});
        return auditFiles(safetensorsFile({square.named("fc.weight")}), onnxModelOf(graph)).ok();
    };
    EXPECT_TRUE(passes(1));
    EXPECT_FALSE(passes(0));
}

TEST_F(Auditing, ABiasInInt32IsJudgedByTheStepOfItsLayer) {
    const SampleTensor bias{"b", "F32", {4}, floats({1, -0.5F, 0.012F, 0.003F})};
    const auto passes = [&](const std::vector<std::int32_t>& codes, float scale) {
        const std::string graph = onnxInitializer("b", 6, {4}, bytesOf(codes)) +
                                  onnxInitializer("s", 1, {4}, floats(std::vector(4, scale))) +
                                  onnxNode("DequantizeLinear", {"b", "s"}, {"v"}, onnxAttribute("axis", 0)) +
                                  onnxNode("Add", {"x", "v"}, {"y"});
        return auditFiles(safetensorsFile({bias}), onnxModelOf(graph)).ok();
    };
    EXPECT_TRUE(passes({50, -25, 1, 0}, 0.02F));
    EXPECT_FALSE(passes({50, -25, 3, 0}, 0.02F));
    EXPECT_FALSE(passes({3, -1, 0, 0}, 0.35F));
}

TEST_F(Auditing, TheNumbersInSerialNamesSayNothing) {
    // Four dense layers in a row. Each has the constant and the weights of these numbers.
    const auto exported = [](const std::array<int, 4>& names, const std::array<unsigned, 4>& seeds) {
        std::string graph;
        for (std::size_t i = 0; i < names.size(); ++i) {
            const std::string name = "arith.constant" + std::to_string(names.at(i));
            graph += onnxInitializer(name, 1, {8, 8}, floats(Weights::random(8, 8, seeds.at(i)).values)) +
                     onnxNode("MatMul", {std::string(i + 1, 'x'), name}, {std::string(i + 2, 'x')});
        }
        return onnxModelOf(graph);
    };
    const std::string reference = exported({1, 2, 3, 4}, {1, 2, 3, 4});
    EXPECT_EQ(failingIn(auditFiles(reference, exported({4, 1, 3, 2}, {1, 2, 3, 4}))), "");
    for (const std::array<int, 4>& names : {std::array{1, 2, 3, 4}, {4, 1, 2, 3}})
        EXPECT_FALSE(auditFiles(reference, exported(names, {1, 3, 2, 4})).ok());
}

TEST_F(Auditing, SerialNamesWithTheSameValuesOutlastTheirOperatorsNames) {
    const auto exported = [](const std::string& suffix) {
        return onnxModelOf(onnxInitializer("onnx::MatMul_1", 1, {8, 8}, floats(Weights::random(8, 8, 1).values)) +
                           onnxNode("MatMul", {"x", "onnx::MatMul_1"}, {"y" + suffix}));
    };
    EXPECT_EQ(auditFiles(exported(""), exported("_nchwc")).pairs.at(0).how, PairedBy::Name);
}

TEST_F(Auditing, ASingleNumberMayBeQuantised) {
    const auto passes = [&](const std::string& code) {
        constexpr int kInt8 = 9;
        const std::vector<TfliteOperator> sum{{0, {0, 1}, {2}}};
        return auditFiles(
                   tfliteModelOf({{.name = "x"}, {.name = "n", .data = floats({3})}, {.name = "y"}}, sum),
                   tfliteModelOf({{.name = "x"},
                                  {.name = "n", .type = kInt8, .data = code, .scales = {0.03F}, .zeroPoints = {0}},
                                  {.name = "y"}},
                                 sum))
            .ok();
    };
    EXPECT_TRUE(passes({100}));
    EXPECT_FALSE(passes({50}));
}

TEST_F(Auditing, AGraphsSettingsAreToldFromWeightsThatTheReferenceLacks) {
    const Weights oblong = Weights::random(16, 48, 1);
    const std::string graph = product("w", oblong.transposed()) + product("extra", Weights::random(3, 5, 2)) +
                              onnxInitializer("size", 7, {1}, bytesOf(Shape{-1})) +
                              onnxNode("Reshape", {"x", "size"}, {"flat"});
    const std::string text = textOf(auditFiles(safetensorsFile({oblong.named("w")}), onnxModelOf(graph)));
    EXPECT_CONTAINS(text, "note the constant extra: not in the reference");
    EXPECT_CONTAINS(text, "ok the constant size: only in the graph");
}

}  // namespace
}  // namespace layoutscope::auditing
