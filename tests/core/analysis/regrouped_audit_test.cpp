// Audits of tensors that a converter splits, stacks or sums, or that it moves to another layer.

#include <fmt/core.h>

#include <numeric>

#include "tests/core/analysis/audit_fixture.h"
#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

TEST_F(Auditing, ExpertsMayBeStackedWithEachGateAboveItsUpProjection) {
    Tensors model;
    for (unsigned e = 0; e < 3; ++e) {
        model.push_back(Weights::random(12, 16, 2 * e).named(fmt::format("moe.experts.{}.w1.weight", e)));
        model.push_back(Weights::random(12, 16, 2 * e + 1).named(fmt::format("moe.experts.{}.w3.weight", e)));
    }
    const auto failingWith = [&](const std::array<unsigned, 6>& seeds) {
        Weights stack{0, 16};
        for (const unsigned seed : seeds) stack = stack.above(Weights::random(12, 16, seed));
        return failingIn(audit(model, {{"mlp.experts.gate_up_proj", "F32", {3, 24, 16}, bytesOf(stack.values)}}));
    };
    EXPECT_EQ(failingWith({0, 1, 2, 3, 4, 5}), "");
    EXPECT_EQ(failingWith({0, 1, 9, 9, 4, 5}), "moe.experts.1.w1+w3.weight ");
    EXPECT_EQ(failingWith({0, 1, 4, 5, 2, 3}), "moe.experts.1.w1+w3.weight moe.experts.2.w1+w3.weight ");
    EXPECT_NE(failingWith({1, 0, 3, 2, 5, 4}), "");
}

TEST_F(Auditing, AFusedBiasMayBeSplitIntoPartsWithFurtherAxes) {
    const auto partOf = [](unsigned seed) { return Weights::random(1, 16, seed); };
    const auto passes = [&](const std::array<unsigned, 3>& seeds) {
        OnnxBuilder graph;
        for (const unsigned seed : seeds)
            graph.then("Add", {graph.constant(fmt::format("c{}", seed), {1, 1, 16}, partOf(seed).values)})
                .then("Tanh", {});
        return auditFiles(safetensorsFile({partOf(1).above(partOf(2)).above(partOf(3)).vector("in_proj_bias")}),
                          graph.file())
            .ok();
    };
    EXPECT_TRUE(passes({1, 2, 3}));
    EXPECT_FALSE(passes({1, 2, 4}));
}

TEST_F(Auditing, AGraphMayHoldMambasDecayInPlaceOfItsLogarithm) {
    const Weights logarithms = Weights::random(8, 4, 1);
    const auto passes = [&](float factor) {
        OnnxBuilder graph;
        const Weights decay = changed(logarithms, [&](float value, auto, auto) { return factor * std::exp(value); });
        return auditFiles(safetensorsFile({logarithms.named("mixer.A_log")}),
                          graph.then("Mul", {graph.constant("a", {8, 4}, decay.values)}).file())
            .ok();
    };
    EXPECT_TRUE(passes(1));
    EXPECT_TRUE(passes(-1));
    EXPECT_FALSE(passes(-1.1F));
}

TEST_F(Auditing, FixedPositionsMayHaveTakenInTheirTokenType) {
    const Weights positions = Weights::random(32, 16, 1);
    const Weights types = Weights::random(2, 16, 2);
    const auto passes = [&](std::int64_t type) {
        Weights sums =
            changed(positions, [&](float value, auto, auto i) { return value + types.values[16 * type + i]; });
        sums.values.resize(6UL * 16);
        OnnxBuilder graph;
        return auditFiles(safetensorsFile({positions.named("embeddings.position_embeddings.weight"),
                                           types.named("embeddings.token_type_embeddings.weight")}),
                          graph.then("Add", {graph.constant("sums", {1, 6, 16}, sums.values)}).file())
            .ok();
    };
    EXPECT_TRUE(passes(0));
    EXPECT_FALSE(passes(1));
}

TEST_F(Auditing, ABiasByOffsetsMayHaveAQueryAtEverySecondPlace) {
    const Weights table = Weights::random(2, 9, 1);
    // The corners of a square of 3 by 3, against all of its places.
    constexpr std::string_view kOffsets =
        "012345678"
        "210543876"
        "678345012"
        "876543210";
    const auto passes = [&](float error) {
        std::vector<float> biases;
        for (const int head : {0, 1}) {
            for (const char offset : kOffsets) biases.push_back(table.values[9 * head + offset - '0']);
        }
        biases[40] += error;
        OnnxBuilder graph;
        return auditFiles(safetensorsFile({table.named("a.attention_biases")}),
                          graph.then("Add", {graph.constant("b", {1, 2, 4, 9}, biases)}).file())
            .ok();
    };
    EXPECT_TRUE(passes(0));
    EXPECT_FALSE(passes(0.01F));
}

TEST_F(Auditing, PositionsMayHaveBeenProjectedFromTheirSinesAndCosines) {
    const Weights weight = Weights::random(8, 4, 1);
    const Weights bias = Weights::random(1, 8, 2);
    // One row of four places: a full turn down, and quarter turns across.
    const std::array<std::array<float, 4>, 4> features{{{0, 1, 1, 0}, {0, 1, 0, -1}, {0, 1, -1, 0}, {0, 1, 0, 1}}};
    const auto passes = [&](float shareOfBias) {
        std::vector<float> positions;
        for (const auto& place : features) {
            for (std::ptrdiff_t c = 0; c < 8; ++c)
                positions.push_back(std::inner_product(place.begin(), place.end(), weight.values.begin() + 4 * c,
                                                       shareOfBias * bias.values[c]));
        }
        OnnxBuilder graph;
        return auditFiles(safetensorsFile(
                              {weight.named("pos.token_projection.weight"), bias.vector("pos.token_projection.bias")}),
                          graph.then("Add", {graph.constant("p", {1, 4, 8}, positions)}).file())
            .ok();
    };
    EXPECT_TRUE(passes(1));
    EXPECT_FALSE(passes(0.99F));
}

TEST_F(Auditing, ALayerScaleOfAnyNameMayGoIntoALayerOfItsBlock) {
    const Weights scale = positive(16, 3);
    const Weights last = Weights::random(16, 24, 2);
    const std::string model =
        safetensorsFile({last.named("b.0.mixer.out.weight"), scale.vector("b.0.mixer_scale.gamma")});
    const auto passes = [&](bool takesItIn) {
        const Weights merged =
            changed(last, [&](float value, auto row, auto) { return takesItIn ? value * scale.values[row] : value; });
        OnnxBuilder graph;
        return auditFiles(model,
                          graph.then("MatMul", {graph.constant("w", {24, 16}, merged.transposed().values)}).file())
            .ok();
    };
    EXPECT_TRUE(passes(true));
    EXPECT_FALSE(passes(false));
}

TEST_F(Auditing, AnAdapterInGgufIsPermutedForTheHeadsOfItsBaseModel) {
    const std::array parts{Weights::random(4, 24, 1), Weights::random(16, 4, 2)};
    const std::string layer = "base_model.model.model.layers.0.self_attn.q_proj";
    folder.write("m/adapter_config.json", fmt::format(R"({{"lora_alpha": 8, "base_model_name_or_path": "{}"}})",
                                                      (folder.path() / "base").string()));
    folder.write("m/adapter_model.safetensors",
                 safetensorsFile({parts[0].named(layer + ".lora_A.weight"), parts[1].named(layer + ".lora_B.weight")}));
    const auto passes = [&](const std::string& architecture, const Weights& up) {
        constexpr std::uint32_t kFloat32 = 6;
        constexpr std::uint32_t kText = 8;
        // Both keys get a whole number first. The longer name leaves room for the text.
        const std::string key = "general.architecture";
        const std::string roomy = key + std::string(architecture.size() + 4, '_');
        const std::string alpha = "adapter.lora.alpha";
        std::string file =
            ggufFile({parts[0].named("blk.0.attn_q.weight.lora_a"), up.named("blk.0.attn_q.weight.lora_b")},
                     {{alpha, 0}, {roomy, 0}});
        file.replace(file.find(alpha) + alpha.size(), 8, u32(kFloat32) + bytesOf<float>({8}));
        file.replace(file.find(roomy) - 8, roomy.size() + 16,
                     u64(key.size()) + key + u32(kText) + u64(architecture.size()) + architecture);
        return auditModel("m", file).ok();
    };
    EXPECT_TRUE(passes("qwen2", parts[1]));
    EXPECT_FALSE(passes("qwen2", parts[1].rotary(2)));
    EXPECT_FALSE(passes("llama", parts[1].rotary(2)));
    folder.write("base/config.json", R"({"num_attention_heads": 2})");
    EXPECT_TRUE(passes("llama", parts[1].rotary(2)));
    EXPECT_FALSE(passes("llama", parts[1].rotary(4)));
    EXPECT_FALSE(passes("llama", parts[1]));
}

TEST_F(Auditing, ANormBeforeALayerIsNotFoldedIntoOneThatLooksAlike) {
    // The two norms scale alike, so the layer resembles its product with either.
    const Weights weight = Weights::random(16, 16, 1);
    const std::array scales{changed(positive(16, 2), [](float value, auto, auto) { return 1 + value / 10; }),
                            changed(positive(16, 3), [](float value, auto, auto) { return 1 + value / 10; })};
    const std::array shifts{Weights::random(1, 16, 4), Weights::random(1, 16, 5)};
    Tensors model{weight.named("b.conv1.weight")};
    for (unsigned i = 0; i < 2; ++i) {
        const Weights variances = positive(16, 6 + i);
        const std::string norm = fmt::format("b.norm{}.", i + 1);
        model.push_back(changed(scales.at(i), [&](float value, auto, auto at) {
                            return value * std::sqrt(variances.values[at] + 1e-5F);
                        }).vector(norm + "weight"));
        model.push_back(shifts.at(i).vector(norm + "bias"));
        model.push_back(Weights{1, 16, std::vector(16, 0.0F)}.vector(norm + "running_mean"));
        model.push_back(variances.vector(norm + "running_var"));
    }
    const Weights folded = changed(weight, [&](float value, auto row, auto) { return value * scales[1].values[row]; });
    OnnxBuilder graph;
    graph.then("Mul", {graph.constant("s", {16}, scales[0].values)})
        .then("Add", {graph.constant("t", {16}, shifts[0].values)})
        .then("Relu", {});
    graph.then("MatMul", {graph.constant("w", {16, 16}, folded.transposed().values)})
        .then("Add", {graph.constant("u", {16}, shifts[1].values)});
    EXPECT_EQ(failingIn(auditFiles(safetensorsFile(model), graph.file())), "");
}

}  // namespace
}  // namespace layoutscope::auditing
