// What llama.cpp's converter works out from a config, lists in its metadata, or appends to a model's blocks.

#include <fmt/core.h>

#include "core/analysis/audit/expectation.h"
#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class GgufMetadata : public Auditing {
protected:
    void save(const std::string& settings, Tensors tensors = {}) {
        tensors.push_back(table.named("model.embed_tokens.weight"));
        folder.write("m/model.safetensors", safetensorsFile(tensors));
        folder.write("m/config.json", "{" + settings + "}");
    }
    [[nodiscard]] Audit auditOf(const std::vector<std::pair<std::string, std::uint32_t>>& metadata,
                                Tensors tensors = {}, const Tensors& lists = {}) {
        tensors.push_back(table.named("token_embd.weight"));
        return auditModel("m", ggufFile(tensors, metadata, lists));
    }

    const Weights table = Weights::random(5, 8, 1);
};

TEST_F(GgufMetadata, HunyuanHasItsAlphaInTheRopesBase) {
    // 100 * 3^(4 / 2)
    save(R"("head_dim": 4, "rope_theta": 100, "rope_scaling": {"type": "dynamic", "alpha": 3})");
    for (const std::uint32_t base : {900, 100})
        EXPECT_EQ(auditOf({{"hunyuan-dense.block_count", 1}, {"hunyuan-dense.rope.freq_base", base}}).ok(),
                  base == 900);
}

TEST_F(GgufMetadata, Phi2IsFourTimesAsWideInside) {
    save(R"("hidden_size": 8, "intermediate_size": 32)");
    for (const std::uint32_t width : {32, 64})
        EXPECT_EQ(auditOf({{"phi2.block_count", 1}, {"phi2.feed_forward_length", width}}).ok(), width == 32);
}

TEST_F(GgufMetadata, AListOfOneNumberCountsAsThat) {
    save(R"("num_key_value_heads": 2, "intermediate_size": [16, 16])");
    const auto passes = [&](std::uint32_t heads, std::uint32_t width) {
        return auditOf({{"llama.block_count", 3}, {"llama.feed_forward_length", width}}, {},
                       {{"llama.attention.head_count_kv", "U32", {3}, bytesOf<std::uint32_t>({0, heads, heads})}})
            .ok();
    };
    EXPECT_TRUE(passes(2, 16));
    EXPECT_FALSE(passes(4, 16));
    EXPECT_FALSE(passes(2, 32));
}

TEST_F(GgufMetadata, ApertusListsTheNumbersOfItsActivations) {
    save("", {{"model.layers.0.mlp.act_fn.alpha_p", "F32", {1}, floats({0.3F})},
              {"model.layers.1.mlp.act_fn.alpha_p", "F32", {1}, floats({0.7F})}});
    const auto passes = [&](const std::vector<float>& listed) {
        return auditOf({{"apertus.block_count", 2}}, {}, {{"xielu.alpha_p", "F32", {2}, floats(listed)}}).ok();
    };
    EXPECT_TRUE(passes({0.3F, 0.7F}));
    EXPECT_FALSE(passes({0.7F, 0.3F}));
    EXPECT_FALSE(passes({0.3F}));
}

TEST_F(GgufMetadata, Gemma4StopsTheFrequenciesThatItDoesNotUse) {
    save(R"("per_layer_config": {"1": {"head_dim": 8}},
            "rope_parameters": {"full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25}})");
    const auto passes = [&](const std::vector<float>& factors) {
        return auditOf({{"gemma4.block_count", 2}}, {{"rope_freqs.weight", "F32", {4}, floats(factors)}}).ok();
    };
    EXPECT_TRUE(passes({1, 1e30F, 1e30F, 1e30F}));
    EXPECT_FALSE(passes({1, 1, 1e30F, 1e30F}));
    EXPECT_FALSE(auditOf({{"gemma4.block_count", 2}}).ok());
}

TEST_F(GgufMetadata, ALayerForFurtherTokensMustArriveIfTheFileCountsIt) {
    const std::array layers{Weights::random(8, 8, 2), Weights::random(8, 8, 3)};
    const Weights norm = Weights::random(1, 8, 4);
    save("", {layers[0].named("model.layers.0.mlp.up_proj.weight"), layers[1].named("mtp.layers.0.mlp.up_proj.weight"),
              norm.vector("mtp.pre_fc_norm_hidden.weight")});
    const Weights raised = changed(norm, [](float value, auto, auto) { return value + 1; });
    const auto passes = [&](const Tensors& tensors) {
        return auditOf({{"qwen35.block_count", 2}, {"qwen35.nextn_predict_layers", 1}}, tensors).ok();
    };
    const auto block = [&](int place, int layer) {
        return layers.at(layer).named(fmt::format("blk.{}.ffn_up.weight", place));
    };
    EXPECT_TRUE(passes({block(0, 0), block(1, 1), raised.vector("blk.1.nextn.hnorm.weight")}));
    EXPECT_FALSE(passes({block(0, 0), block(1, 1), norm.vector("blk.1.nextn.hnorm.weight")}));
    EXPECT_FALSE(passes({block(0, 1), block(1, 0), raised.vector("blk.1.nextn.hnorm.weight")}));
    EXPECT_FALSE(passes({block(0, 0)}));
    EXPECT_TRUE(auditOf({{"qwen35.block_count", 1}}, {block(0, 0)}).ok());
}

TEST(ReversedPatterns, UndoTheirStagesFromTheLast) {
    EXPECT_EQ(reversed("(a b) -> a b, b==2 | a b -> b a"), "b a -> a b | a b -> (a b), b==2");
}

}  // namespace
}  // namespace layoutscope::auditing
