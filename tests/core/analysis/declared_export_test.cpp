// Audits of a checkpoint against a graph that holds what the shipped data on exporters, or a user's, describes.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

/// As NFNet's layers do with a SiLU.
Weights standardised(const Weights& filter, const Weights& gain, float gamma = 1.7881293F) {
    const auto count = static_cast<double>(filter.columns);
    return changed(filter, [&](float value, auto row, auto) {
        double mean = 0;
        double squares = 0;
        for (const double each : std::span(filter.values).subspan(row * filter.columns, filter.columns)) {
            mean += each / count;
            squares += each * each / count;
        }
        return static_cast<float>((value - mean) / std::sqrt((squares - mean * mean + 1e-5) * count) * gamma *
                                  gain.values[row]);
    });
}

TEST_F(Auditing, FiltersMayBeStandardisedWithOneGain) {
    const auto failing = [&](float lastGamma) {
        Tensors model;
        OnnxBuilder graph;
        for (unsigned layer = 0; layer < 3; ++layer) {
            const Weights filter = Weights::random(8 + layer, 24, layer);
            const Weights gain = positive(filter.rows, 10 + layer);
            model.push_back(
                {fmt::format("conv{}.weight", layer), "F32", {filter.rows, 6, 2, 2}, bytesOf(filter.values)});
            model.push_back({fmt::format("conv{}.gain", layer), "F32", {filter.rows, 1, 1, 1}, bytesOf(gain.values)});
            const Weights result = layer == 2 ? standardised(filter, gain, lastGamma) : standardised(filter, gain);
            graph.then("Conv", {graph.constant(std::string(layer + 1, 'f'), {filter.rows, 6, 2, 2}, result.values)});
        }
        return failingIn(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_EQ(failing(1.7881293F), "");
    EXPECT_EQ(failing(1), "conv2.weight ");
    EXPECT_EQ(failing(0), "conv2.weight ");
}

TEST_F(Auditing, EsrgansFactorGoesIntoAllItsLastFiltersOrNone) {
    const auto failing = [&](float first, float lastWeight, float lastBias) {
        Tensors model;
        OnnxBuilder graph;
        for (unsigned block = 0; block < 3; ++block) {
            const Weights filter = Weights::random(8, 24, block);
            const Weights bias = Weights::random(1, 8, 10 + block);
            const std::string layer = fmt::format("body.{}.rdb1.conv5.", block);
            model.push_back({layer + "weight", "F32", {8, 6, 2, 2}, bytesOf(filter.values)});
            model.push_back(bias.vector(layer + "bias"));
            graph.then("Conv", {graph.constant(std::string(block + 1, 'w'), {8, 6, 2, 2},
                                               times(filter, block < 2 ? first : lastWeight).values),
                                graph.constant(std::string(block + 1, 'b'), {8},
                                               times(bias, block < 2 ? first : lastBias).values)});
        }
        return failingIn(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_EQ(failing(1, 1, 1), "");
    EXPECT_EQ(failing(0.2F, 0.2F, 0.2F), "");
    EXPECT_EQ(failing(0.2F, 0.2F, 1), "body.2.rdb1.conv5.bias ");
    EXPECT_EQ(failing(0.2F, 0.04F, 0.2F), "body.2.rdb1.conv5.weight ");
}

TEST_F(Auditing, BiasesOfQueriesAndValuesMayBeJoinedAroundZeros) {
    const Weights q = Weights::random(1, 16, 1);
    const Weights v = Weights::random(1, 16, 2);
    const Weights zeros{1, 16, std::vector<float>(16)};
    const auto passes = [&](const Weights& joined) {
        OnnxBuilder graph;
        graph.then("Add", {graph.constant("c", {48}, joined.values)});
        return auditFiles(safetensorsFile({q.vector("attn.q_bias"), v.vector("attn.v_bias")}), graph.file()).ok();
    };
    EXPECT_TRUE(passes(q.above(zeros).above(v)));
    EXPECT_FALSE(passes(v.above(zeros).above(q)));
    EXPECT_FALSE(passes(q.above(q).above(v)));
}

TEST_F(Auditing, FusedLayersMayLackTheKeysBiasAndBeCopiesInAnotherBranch) {
    const std::array weights{Weights::random(8, 8, 1), Weights::random(8, 8, 2), Weights::random(8, 8, 3)};
    const Weights q = Weights::random(1, 8, 4);
    const Weights v = Weights::random(1, 8, 5);
    const Weights zeros{1, 8, std::vector<float>(8)};
    const std::string model = safetensorsFile(
        {weights[0].named("attn.q_proj.weight"), weights[1].named("attn.k_proj.weight"),
         weights[2].named("attn.v_proj.weight"), q.vector("attn.q_proj.bias"), v.vector("attn.v_proj.bias")});
    const Weights fused = weights[0].above(weights[1]).above(weights[2]);
    for (const bool merged : {false, true}) {
        const auto passes = [&](const Weights& weight, const Weights& bias) {
            OnnxBuilder graph;
            graph.then("Attention", {graph.constant("qkv", {8, 24}, weight.transposed().values),
                                     graph.constant("b", {24}, bias.values)});
            if (merged) {
                graph.from("x").dense("w0", weights[0]).then("Add", {graph.constant("b0", {8}, q.values)});
                graph.from("x").dense("w1", weights[1]);
                graph.from("x").dense("w2", weights[2]).then("Add", {graph.constant("b2", {8}, v.values)});
                graph.node("If", {"x"}, "y");
            }
            return auditFiles(model, graph.file()).ok();
        };
        EXPECT_TRUE(passes(fused, q.above(zeros).above(v))) << merged;
        EXPECT_FALSE(passes(fused, v.above(zeros).above(q))) << merged;
        EXPECT_FALSE(passes(fused, q.above(q).above(v))) << merged;
        EXPECT_FALSE(passes(weights[1].above(weights[0]).above(weights[2]), q.above(zeros).above(v))) << merged;
    }
}

TEST_F(Auditing, AWeightMustLeadToAnOutput) {
    const Weights first = Weights::random(8, 12, 1);
    const Weights second = Weights::random(6, 8, 2);
    const auto failing = [&](const std::string& output) {
        return failingIn(auditFiles(safetensorsFile({first.named("fc1.weight"), second.named("fc2.weight")}),
                                    OnnxBuilder().dense("a", first).dense("b", second).output(output).file()));
    };
    EXPECT_EQ(failing("b_out"), "");
    EXPECT_EQ(failing("a_out"), "fc2.weight ");
}

TEST_F(Auditing, AWeightThatIsReadOnlyForItsShapeIsNoPartner) {
    const Weights weight = Weights::random(8, 12, 1);
    OnnxBuilder graph;
    graph.node("Shape", {graph.constant("fc.weight", {8, 12}, weight.values)}, "shape");
    const std::string model =
        safetensorsFile({weight.named("fc.weight"), {"encoder.version", "F32", {1}, samples::floats({2})}});
    EXPECT_EQ(failingIn(auditFiles(model, graph.file())), "fc.weight ");
    EXPECT_TRUE(auditFiles(model, graph.dense("w", weight).file()).ok());
}

TEST_F(Auditing, OfTwoEqualTablesAGraphTakesThatOfItsOwnPart) {
    const Weights table = Weights::random(16, 8, 1);
    const Weights weight = Weights::random(6, 8, 2);
    OnnxBuilder graph;
    graph.node("Gather", {graph.constant("c", {16, 8}, table.values), "x"}, "rows");
    const std::string model =
        safetensorsFile({table.named("decoder.places.weight"), table.named("encoder.places.weight"),
                         weight.named("encoder.fc.weight")});
    EXPECT_EQ(failingIn(auditFiles(model, graph.from("rows").dense("w", weight).file())), "decoder.places.weight ");
}

TEST_F(Auditing, DistilbertsHeadIsLeftOutAsOne) {
    const Weights body = Weights::random(8, 12, 1);
    const std::string model = safetensorsFile(
        {body.named("body.weight"), Weights::random(8, 8, 2).named("vocab_transform.weight"),
         positive(8, 3).vector("vocab_layer_norm.weight"), positive(20, 4).vector("vocab_projector.bias")});
    for (const std::string result : {"last_hidden_state", "logits"}) {
        OnnxBuilder graph;
        graph.node("Identity", {graph.dense("w", body).latest()}, result);
        EXPECT_EQ(auditFiles(model, graph.file()).ok(), result != "logits");
    }
}

TEST_F(Auditing, SwinV2sBiasNetworkMayBeRunInAdvance) {
    // With a window of 2, each offset is 0 or ±log2(9) / 3. The network gives relu(down) - 2 relu(-across).
    const Tensors model{Weights{2, 2, {1, 0, 0, -1}}.named("attn.cpb_mlp.0.weight"),
                        Weights{1, 2, {0, 0}}.vector("attn.cpb_mlp.0.bias"),
                        Weights{1, 2, {1, -2}}.named("attn.cpb_mlp.2.weight")};
    const Weights biases = changed({4, 4, std::vector<float>(16)}, [](float, auto query, auto key) {
        const float steps = (query / 2 > key / 2 ? 1.0F : 0) - (query % 2 < key % 2 ? 2.0F : 0);
        return 16 / (1 + std::exp(-steps * std::log2(9.0F) / 3));
    });
    const auto passes = [&](const Weights& values) {
        OnnxBuilder graph;
        graph.then("Add", {graph.constant("c", {1, 1, 4, 4}, values.values)});
        return auditFiles(safetensorsFile(model), graph.file()).ok();
    };
    EXPECT_TRUE(passes(biases));
    EXPECT_FALSE(passes(biases.transposed()));
}

TEST_F(Auditing, AConventionMayNameIdleAndScaledLayers) {
    const Weights weight = Weights::random(16, 24, 1);
    const Weights scale = positive(16, 2);
    const Tensors model{weight.named("unit.last.weight"), scale.vector("unit.amount"),
                        Weights::random(3, 5, 3).named("spare.weight")};
    OnnxBuilder graph;
    const Weights folded = changed(weight, [&](float value, auto row, auto) { return value * scale.values[row]; });
    graph.then("Gemm", {graph.constant("unit.last.weight", {16, 24}, folded.values)},
               samples::onnxAttribute("transB", 1));
    const auto failing = [&](const std::string& json) {
        return failingIn(auditFiles(safetensorsFile(model), graph.file(), {.pairs = parseConvention("own", json)}));
    };
    EXPECT_EQ(failing(R"({"idle": "spare.*", "scaled_layers": [{"layer": "{u}.last", "scale": "{u}.amount"}]})"), "");
    EXPECT_EQ(failing(R"({"idle": "spare.*"})"), "unit.last.weight unit.amount ");
    EXPECT_CONTAINS(failing(R"({"idle_if_zero": "spare.*"})"), "spare.weight");
}

TEST_F(Auditing, ANormThatAGraphAppliesIsInNoLayer) {
    // The first two norms are folded, and the third stays a scale and a shift after its layer.
    Tensors model;
    OnnxBuilder graph;
    for (unsigned block = 0; block < 3; ++block) {
        const std::string scope = fmt::format("blocks.{}.", block);
        const Weights weight = Weights::random(32, 32, block);
        const Weights gamma = positive(32, 10 + block);
        const Weights variance = positive(32, 20 + block);
        const Weights beta = Weights::random(1, 32, 30 + block);
        model.insert(model.end(), {weight.named(scope + "linear.weight"), gamma.vector(scope + "bn.weight"),
                                   beta.vector(scope + "bn.bias"), variance.vector(scope + "bn.running_var"),
                                   Weights{1, 32, std::vector<float>(32)}.vector(scope + "bn.running_mean")});
        const Weights scale =
            changed(gamma, [&](float value, auto, auto i) { return value / std::sqrt(variance.values[i] + 1e-5F); });
        const Weights stored =
            changed(weight, [&](float value, auto row, auto) { return block < 2 ? value * scale.values[row] : value; });
        const std::string name(block + 1, 'c');
        graph.then("MatMul", {graph.constant(name, {32, 32}, stored.transposed().values)});
        if (block == 2) graph.then("Mul", {graph.constant("scale", {32}, scale.values)});
        graph.then("Add", {graph.constant(name + "b", {32}, beta.values)}).then("Relu", {});
    }
    EXPECT_EQ(failingIn(auditFiles(safetensorsFile(model), graph.file())), "");
}

TEST_F(Auditing, LayersThatOnlyTakeConstantsKeepTheirBlocksOrder) {
    Tensors model;
    for (unsigned block = 0; block < 3; ++block)
        model.push_back(Weights::random(8, 8, block).named(fmt::format("blocks.{}.offsets.weight", block)));
    const auto failing = [&](const std::array<unsigned, 3>& order) {
        OnnxBuilder graph;
        graph.constant("grid", {5, 8}, Weights::random(5, 8, 9).values);
        for (std::string name = "c"; const unsigned block : order) {
            graph.constant(name += "c", {8, 8}, Weights::random(8, 8, block).transposed().values);
            graph.then("Add", {graph.node("MatMul", {"grid", name}, name + "y")});
        }
        return failingIn(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_EQ(failing({0, 1, 2}), "");
    EXPECT_EQ(failing({0, 2, 1}), "blocks.1.offsets.weight blocks.2.offsets.weight ");
}

TEST_F(Auditing, AModelMayListAPartsModuleAgain) {
    const Weights weight = Weights::random(8, 8, 1);
    OnnxBuilder graph;
    graph.then("MatMul", {graph.constant("c", {8, 8}, weight.transposed().values)});
    const auto passes = [&](const std::string& second) {
        return auditFiles(safetensorsFile({weight.named("boxes.weight"), weight.named(second)}), graph.file()).ok();
    };
    EXPECT_TRUE(passes("decoder.boxes.weight"));
    EXPECT_FALSE(passes("decoder.classes.weight"));
}

}  // namespace
}  // namespace layoutscope::auditing
