// What llama.cpp's converter does to the tensors of some architectures, done here by hand.

#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

Weights pickedRows(const Weights& all, const std::vector<std::int64_t>& rows) {
    Weights picked{std::ssize(rows), all.columns, {}};
    for (const std::int64_t row : rows) {
        const auto begin = all.values.begin() + row * all.columns;
        picked.values.insert(picked.values.end(), begin, begin + all.columns);
    }
    return picked;
}

TEST_F(Auditing, OnlyRobertaDropsItsFirstTwoPositions) {
    const Weights table = Weights::random(5, 8, 1);
    const auto passes = [&](const std::string& type, const Weights& held) {
        folder.write(type + "/config.json", R"({"model_type": ")" + type + "\"}");
        folder.write(type + "/model.safetensors",
                     safetensorsFile({table.named("embeddings.position_embeddings.weight")}));
        return auditModel(type, ggufFile({held.named("position_embd.weight")}, {{"bert.block_count", 1}})).ok();
    };
    EXPECT_TRUE(passes("xlm-roberta", pickedRows(table, {2, 3, 4})));
    EXPECT_FALSE(passes("xlm-roberta", pickedRows(table, {0, 1, 2})));
    EXPECT_FALSE(passes("xlm-roberta", table));
    EXPECT_FALSE(passes("bert", pickedRows(table, {2, 3, 4})));
}

TEST_F(Auditing, Qwen3NextSortsItsGroupsIntoParts) {
    // Each of two groups has two rows of queries, of keys, of values and of the gate.
    const Weights fused = Weights::random(16, 8, 1);
    const auto passes = [&](const std::vector<std::int64_t>& inputs, const std::vector<std::int64_t>& gate) {
        return auditFiles(safetensorsFile({fused.named("model.layers.0.linear_attn.in_proj_qkvz.weight")}),
                          ggufFile({pickedRows(fused, inputs).named("blk.0.attn_qkv.weight"),
                                    pickedRows(fused, gate).named("blk.0.attn_gate.weight")},
                                   {{"qwen3next.block_count", 1},
                                    {"qwen3next.ssm.state_size", 2},
                                    {"qwen3next.ssm.group_count", 2},
                                    {"qwen3next.ssm.inner_size", 4}}))
            .ok();
    };
    EXPECT_TRUE(passes({0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13}, {6, 7, 14, 15}));
    EXPECT_FALSE(passes({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {12, 13, 14, 15}));
}

TEST_F(Auditing, GptOssInterleavesEachGateWithItsUpProjection) {
    const Weights rows = Weights::random(6, 8, 1);
    const auto passes = [&](const std::vector<std::int64_t>& gate, const std::vector<std::int64_t>& up) {
        const auto stacked = [](const std::string& name, const Weights& each) {
            return SampleTensor{name, "F32", {1, each.rows, each.columns}, floats(each.values)};
        };
        return auditFiles(
                   safetensorsFile({stacked("model.layers.0.mlp.experts.gate_up_proj", rows.transposed())}),
                   ggufFile({stacked("blk.0.ffn_gate_exps.weight", pickedRows(rows, gate)),
                             stacked("blk.0.ffn_up_exps.weight", pickedRows(rows, up))},
                            {{"gpt-oss.block_count", 1}, {"gpt-oss.expert_count", 1}, {"gpt-oss.embedding_length", 8}}))
            .ok();
    };
    EXPECT_TRUE(passes({0, 2, 4}, {1, 3, 5}));
    EXPECT_FALSE(passes({1, 3, 5}, {0, 2, 4}));
    EXPECT_FALSE(passes({0, 1, 2}, {3, 4, 5}));
}

TEST_F(Auditing, AProjectorNeedsNoLanguageModel) {
    const Weights norm = Weights::random(1, 16, 1);
    const std::string model =
        safetensorsFile({norm.vector("multi_modal_projector.mm_soft_emb_norm.weight"),
                         Weights::random(4, 4, 2).named("language_model.model.embed_tokens.weight")});
    const auto passes = [&](float added) {
        const Weights held = changed(norm, [&](float value, auto, auto) { return value + added; });
        return auditFiles(model, ggufFile({held.vector("mm.soft_emb_norm.weight")}, {{"clip.vision.block_count", 1}}))
            .ok();
    };
    EXPECT_TRUE(passes(1));
    EXPECT_FALSE(passes(0));
}

TEST_F(Auditing, BertNeedsItsPoolerOnlyBeforeAClassifier) {
    const Weights table = Weights::random(5, 8, 1);
    const Weights head = Weights::random(2, 8, 2);
    Tensors model{table.named("bert.embeddings.word_embeddings.weight"),
                  Weights::random(8, 8, 3).named("bert.pooler.dense.weight")};
    Tensors held{table.named("token_embd.weight")};
    const auto failing = [&] {
        return failingIn(auditFiles(safetensorsFile(model), ggufFile(held, {{"bert.block_count", 1}})));
    };
    EXPECT_EQ(failing(), "");
    model.push_back(head.named("classifier.weight"));
    held.push_back(head.named("cls.output.weight"));
    EXPECT_EQ(failing(), "bert.pooler.dense.weight ");
}

TEST_F(Auditing, AGgufReferenceMayNotLackAWeight) {
    const Weights up = Weights::random(12, 8, 1);
    const Weights down = Weights::random(8, 12, 3);
    const std::string reference =
        ggufFile({up.named("blk.0.ffn_up.weight"), down.named("blk.0.ffn_down.weight")}, {{"qwen2.block_count", 1}});
    Tensors model{up.named("model.layers.0.mlp.up_proj.weight"), down.named("model.layers.0.mlp.down_proj.weight")};
    EXPECT_TRUE(auditFiles(reference, safetensorsFile(model)).ok());
    model.push_back(positive(8, 2).vector("model.norm.weight"));
    EXPECT_FALSE(auditFiles(reference, safetensorsFile(model)).ok());
}

TEST_F(Auditing, Qwen35TilesItsValueHeads) {
    // Heads have two rows. There are two of queries, two of keys, and two of values for each of those.
    const Weights inputs = Weights::random(16, 8, 1);
    const Weights gate = Weights::random(8, 8, 2);
    const auto failing = [&](const std::vector<std::int64_t>& values, const std::vector<std::int64_t>& gates) {
        std::vector<std::int64_t> rows{0, 1, 2, 3, 4, 5, 6, 7};
        for (const std::int64_t row : values) rows.push_back(8 + row);
        return failingIn(auditFiles(
            safetensorsFile({inputs.named("model.layers.0.linear_attn.in_proj_qkv.weight"),
                             gate.named("model.layers.0.linear_attn.in_proj_z.weight")}),
            ggufFile({pickedRows(inputs, rows).named("blk.0.attn_qkv.weight"),
                      pickedRows(gate, gates).named("blk.0.attn_gate.weight")},
                     {{"qwen35.block_count", 1}, {"qwen35.ssm.state_size", 2}, {"qwen35.ssm.group_count", 2}})));
    };
    const std::vector<std::int64_t> tiled{0, 1, 4, 5, 2, 3, 6, 7};
    const std::vector<std::int64_t> grouped{0, 1, 2, 3, 4, 5, 6, 7};
    EXPECT_EQ(failing(tiled, tiled), "");
    EXPECT_EQ(failing(grouped, tiled), "model.layers.0.linear_attn.in_proj_qkv.weight ");
    EXPECT_EQ(failing(tiled, grouped), "model.layers.0.linear_attn.in_proj_z.weight ");
}

}  // namespace
}  // namespace layoutscope::auditing
