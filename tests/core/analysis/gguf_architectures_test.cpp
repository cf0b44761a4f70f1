// What llama.cpp's converter does to the tensors of some architectures, done here by hand.

#include <fmt/core.h>

#include <array>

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

using Metadata = std::vector<std::pair<std::string, std::uint32_t>>;

/// The keys are given without the architecture.
std::string ggufAs(const std::string& architecture, const Tensors& tensors, Metadata metadata = {}) {
    metadata.emplace_back("block_count", 1);
    for (auto& [key, value] : metadata) key.insert(0, architecture + ".");
    return ggufFile(tensors, metadata);
}

SampleTensor stackOf(const std::string& name, const Weights& first, const Weights& second) {
    return {name, "F32", {2, first.rows, first.columns}, floats(first.above(second).values)};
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

TEST_F(Auditing, EachArchitectureHasItsOrderOfRotaryRows) {
    const Weights queries = Weights::random(32, 12, 1);
    const Weights keys = Weights::random(16, 12, 2);
    const auto failing = [&](const std::string& architecture, bool interleaved) {
        const std::string layer = architecture == "exaone"                 ? "transformer.h.0.attn.attention."
                                  : architecture.starts_with("nemotron_h") ? "backbone.layers.0.mixer."
                                                                           : "model.layers.0.self_attn.";
        Metadata metadata{{"attention.head_count", 4}, {"rope.dimension_count", 8}};
        // A hybrid lists its key heads for each layer.
        if (architecture == "chameleon") metadata.emplace_back("attention.head_count_kv", 2);
        const Audit result =
            auditFiles(safetensorsFile({queries.named(layer + "q_proj.weight"), keys.named(layer + "k_proj.weight")}),
                       ggufAs(architecture,
                              {(interleaved ? queries.rotary(4) : queries).named("blk.0.attn_q.weight"),
                               (interleaved ? keys.rotary(2) : keys).named("blk.0.attn_k.weight")},
                              metadata));
        return std::ranges::count(failingIn(result), ' ');
    };
    for (const char* architecture : {"afmoe", "cohere2moe", "dots1", "ernie4_5-moe", "eurobert", "exaone", "exaone-moe",
                                     "gemma3n", "hunyuan-dense", "hunyuan-moe", "hy_v3", "jais2", "jamba", "lfm2moe",
                                     "llama4", "mellum", "minimax-m2", "qwen3vlmoe"}) {
        EXPECT_EQ(failing(architecture, false), 0) << architecture;
        EXPECT_EQ(failing(architecture, true), 2) << architecture;
    }
    for (const char* architecture : {"chameleon", "granitehybrid", "nemotron_h", "nemotron_h_moe"}) {
        EXPECT_EQ(failing(architecture, true), 0) << architecture;
        EXPECT_EQ(failing(architecture, false), 2) << architecture;
    }
}

TEST_F(Auditing, TwoLookalikesMayNotChangeNames) {
    struct Row {
        std::string architecture;
        std::string scope;
        std::array<std::string, 2> sources;
        std::array<std::string, 2> targets;
    };
    const std::string layer = "model.layers.0.";
    const std::vector<Row> rows{
        {"afmoe",
         layer,
         {"pre_mlp_layernorm.weight", "post_mlp_layernorm.weight"},
         {"ffn_norm.weight", "post_ffw_norm.weight"}},
        {"afmoe",
         layer,
         {"self_attn.gate_proj.weight", "mlp.router.gate.weight"},
         {"attn_gate.weight", "ffn_gate_inp.weight"}},
        {"dbrx",
         "transformer.blocks.0.norm_attn_norm.",
         {"norm_1.weight", "norm_2.weight"},
         {"attn_norm.weight", "attn_output_norm.weight"}},
        {"deepseek32",
         "model.layers.0.self_attn.indexer.",
         {"wk.weight", "wq_b.weight"},
         {"indexer.attn_k.weight", "indexer.attn_q_b.weight"}},
        {"dots1",
         "model.layers.0.mlp.",
         {"gate.weight", "shared_experts.up_proj.weight"},
         {"ffn_gate_inp.weight", "ffn_up_shexp.weight"}},
        {"ernie4_5-moe",
         "model.layers.0.mlp.",
         {"gate.weight", "moe_statics.e_score_correction_bias"},
         {"ffn_gate_inp.weight", "exp_probs_b.bias"}},
        {"exaone", "transformer.h.0.mlp.", {"c_fc_0.weight", "c_fc_1.weight"}, {"ffn_gate.weight", "ffn_up.weight"}},
        {"exaone-moe",
         "mtp.",
         {"pre_fc_norm_embedding.weight", "pre_fc_norm_hidden.weight"},
         {"nextn.enorm.weight", "nextn.hnorm.weight"}},
        {"exaone-moe",
         "model.layers.0.mlp.",
         {"gate.weight", "e_score_correction_bias"},
         {"ffn_gate_inp.weight", "exp_probs_b.bias"}},
        {"gemma3n",
         layer,
         {"laurel.linear_left.weight", "laurel.linear_right.weight"},
         {"laurel_l.weight", "laurel_r.weight"}},
        {"gemma3n",
         layer,
         {"per_layer_input_gate.weight", "per_layer_projection.weight"},
         {"inp_gate.weight", "proj.weight"}},
        {"glm-dsa", layer, {"enorm.weight", "hnorm.weight"}, {"nextn.enorm.weight", "nextn.hnorm.weight"}},
        {"hunyuan-dense",
         "model.layers.0.self_attn.",
         {"query_layernorm.weight", "key_layernorm.weight"},
         {"attn_q_norm.weight", "attn_k_norm.weight"}},
        {"hunyuan-moe",
         "model.layers.0.mlp.",
         {"gate.wg.weight", "shared_mlp.up_proj.weight"},
         {"ffn_gate_inp.weight", "ffn_up_shexp.weight"}},
        {"hy_v3", "model.layers.0.mlp.", {"router.gate.weight", "expert_bias"}, {"ffn_gate_inp.weight", "exp_probs_b"}},
        {"jais2", layer, {"input_layernorm.bias", "mlp.down_proj.bias"}, {"attn_norm.bias", "ffn_down.bias"}},
        {"jamba",
         "model.layers.0.mamba.",
         {"b_layernorm.weight", "c_layernorm.weight"},
         {"ssm_b_norm.weight", "ssm_c_norm.weight"}},
        {"lfm2moe",
         "model.layers.0.feed_forward.",
         {"gate.weight", "expert_bias"},
         {"ffn_gate_inp.weight", "exp_probs_b.bias"}},
        {"llama4",
         "model.layers.0.feed_forward.",
         {"router.weight", "shared_expert.gate_proj.weight"},
         {"ffn_gate_inp.weight", "ffn_gate_shexp.weight"}},
        {"minimax-m2",
         "model.layers.0.block_sparse_moe.",
         {"gate.weight", "e_score_correction_bias"},
         {"ffn_gate_inp.weight", "exp_probs_b.bias"}},
        {"mpt", "transformer.blocks.0.", {"norm_1.weight", "norm_2.weight"}, {"attn_norm.weight", "ffn_norm.weight"}},
        {"nemotron_h_moe",
         "backbone.layers.0.mixer.",
         {"fc1_latent_proj.weight", "fc2_latent_proj.weight"},
         {"ffn_latent_down.weight", "ffn_latent_up.weight"}},
        {"nomic-bert", "encoder.layers.0.mlp.", {"fc11.weight", "fc12.weight"}, {"ffn_up.weight", "ffn_gate.weight"}},
    };
    const Weights first = Weights::random(8, 12, 1);
    const Weights second = Weights::random(8, 12, 2);
    for (const Row& row : rows) {
        const auto audited = [&](const Weights& a, const Weights& b) {
            return auditFiles(
                safetensorsFile({first.named(row.scope + row.sources[0]), second.named(row.scope + row.sources[1])}),
                ggufAs(row.architecture, {a.named("blk.0." + row.targets[0]), b.named("blk.0." + row.targets[1])}));
        };
        EXPECT_TRUE(audited(first, second).ok()) << row.architecture << " " << row.sources[0];
        EXPECT_EQ(std::ranges::count(failingIn(audited(second, first)), ' '), 2)
            << row.architecture << " " << row.sources[0];
    }
}

TEST_F(Auditing, ExpertsAreStackedInTheirOrder) {
    const Weights first = Weights::random(6, 8, 1);
    const Weights second = Weights::random(6, 8, 2);
    for (const auto& [architecture, scope, leaf, target] : std::vector<std::array<std::string, 4>>{
             {"dots1", "model.layers.0.mlp.experts", ".up_proj", "blk.0.ffn_up_exps"},
             {"gemma3n", "model.altup_projections", "", "altup_proj"},
             {"jamba", "model.layers.0.feed_forward.experts", ".gate_proj", "blk.0.ffn_gate_exps"},
             {"lfm2moe", "model.layers.0.feed_forward.experts", ".w3", "blk.0.ffn_up_exps"},
             {"nemotron_h_moe", "backbone.layers.0.mixer.experts", ".down_proj", "blk.0.ffn_down_exps"}}) {
        const std::string model = safetensorsFile({first.named(fmt::format("{}.0{}.weight", scope, leaf)),
                                                   second.named(fmt::format("{}.1{}.weight", scope, leaf))});
        EXPECT_TRUE(auditFiles(model, ggufAs(architecture, {stackOf(target + ".weight", first, second)})).ok())
            << architecture;
        EXPECT_FALSE(auditFiles(model, ggufAs(architecture, {stackOf(target + ".weight", second, first)})).ok())
            << architecture;
    }
}

TEST_F(Auditing, ExpertsWithTheirInputsFirstAreTransposed) {
    // All are square, so their shapes show nothing.
    const auto matrix = [](unsigned seed) { return Weights::random(8, 8, seed); };
    const auto pair = [&](const std::string& name, unsigned seed) {
        return stackOf("blk.0.ffn_" + name + "_exps.weight", matrix(seed), matrix(seed + 1));
    };
    const SampleTensor untransposed =
        stackOf("blk.0.ffn_down_exps.weight", matrix(5).transposed(), matrix(6).transposed());
    for (const auto& [architecture, scope] : std::vector<std::array<std::string, 2>>{
             {"llama4", "model.layers.0.feed_forward.experts."}, {"qwen3vlmoe", "model.layers.0.mlp.experts."}}) {
        const std::string model =
            safetensorsFile({stackOf(scope + "gate_up_proj", matrix(1).above(matrix(3)).transposed(),
                                     matrix(2).above(matrix(4)).transposed()),
                             stackOf(scope + "down_proj", matrix(5).transposed(), matrix(6).transposed())});
        const Metadata sizes{{"expert_count", 2}, {"embedding_length", 8}};
        const SampleTensor down = pair("down", 5);
        EXPECT_TRUE(auditFiles(model, ggufAs(architecture, {pair("gate", 1), pair("up", 3), down}, sizes)).ok());
        EXPECT_FALSE(auditFiles(model, ggufAs(architecture, {pair("gate", 3), pair("up", 1), down}, sizes)).ok());
        EXPECT_EQ(
            failingIn(auditFiles(model, ggufAs(architecture, {pair("gate", 1), pair("up", 3), untransposed}, sizes))),
            scope + "down_proj ");
    }
}

TEST_F(Auditing, DbrxTransposesOnlyItsLastExpertMatrix) {
    const Weights first = Weights::random(8, 8, 1);
    const Weights second = Weights::random(8, 8, 2);
    const auto passes = [&](const std::string& source, const std::string& target, bool transposed) {
        const SampleTensor held =
            stackOf("blk.0.ffn_" + target + "_exps.weight", transposed ? first.transposed() : first,
                    transposed ? second.transposed() : second);
        return auditFiles(
                   safetensorsFile({first.above(second).named("transformer.blocks.0.ffn.experts.mlp." + source)}),
                   ggufAs("dbrx", {held}, {{"expert_count", 2}, {"embedding_length", 8}}))
            .ok();
    };
    for (const bool transposed : {false, true}) {
        EXPECT_EQ(passes("w1", "gate", transposed), !transposed);
        EXPECT_EQ(passes("v1", "up", transposed), !transposed);
        EXPECT_EQ(passes("w2", "down", transposed), transposed);
    }
}

TEST_F(Auditing, GraniteCutsItsSharedLayerIntoGateAndUp) {
    const Weights gate = Weights::random(6, 8, 1);
    const Weights up = Weights::random(6, 8, 2);
    const auto passes = [&](const std::string& architecture, const std::string& ending, const Weights& fused) {
        return auditFiles(
                   safetensorsFile({fused.named("model.layers.0.shared_mlp.input_linear.weight")}),
                   ggufAs(architecture, {gate.named("blk.0.ffn_gate" + ending), up.named("blk.0.ffn_up" + ending)}))
            .ok();
    };
    for (const auto& [architecture, ending] : {std::pair("granite", ".weight"),
                                               {"granitemoe", "_shexp.weight"},
                                               {"granitehybrid", ".weight"},
                                               {"granitehybrid", "_shexp.weight"}}) {
        EXPECT_TRUE(passes(architecture, ending, gate.above(up))) << architecture;
        EXPECT_FALSE(passes(architecture, ending, up.above(gate))) << architecture;
    }
}

TEST_F(Auditing, AHybridsDecayIsComputedFromItsLogarithm) {
    const Weights logarithms = Weights::random(8, 1, 1);
    const Weights decay = changed(logarithms, [](float value, auto, auto) { return -std::exp(value); });
    for (const auto& [architecture, name] : {std::pair("granitehybrid", "model.layers.0.mamba.A_log"),
                                             {"jamba", "model.layers.0.mamba.A_log"},
                                             {"nemotron_h", "backbone.layers.0.mixer.A_log"}}) {
        const std::string model = safetensorsFile({logarithms.vector(name)});
        EXPECT_TRUE(auditFiles(model, ggufAs(architecture, {decay.named("blk.0.ssm_a")})).ok()) << architecture;
        EXPECT_FALSE(auditFiles(model, ggufAs(architecture, {logarithms.named("blk.0.ssm_a")})).ok()) << architecture;
    }
}

TEST_F(Auditing, ChameleonsHeadNormsFollowItsRotaryRows) {
    const Weights head = positive(8, 1);
    const Weights interleaved = head.transposed().rotary(1).transposed();
    const std::string model = safetensorsFile({head.above(head).named("model.layers.0.self_attn.q_norm.weight")});
    const auto passes = [&](const Weights& each) {
        return auditFiles(model, ggufAs("chameleon", {each.above(each).named("blk.0.attn_q_norm.weight")})).ok();
    };
    EXPECT_TRUE(passes(interleaved));
    EXPECT_FALSE(passes(head));
}

TEST_F(Auditing, EachArchitectureHasItsOwnSettings) {
    struct Row {
        std::string architecture;
        Metadata metadata;
        std::string key;
        std::string right;
        std::string wrong;
    };
    const std::vector<Row> rows{
        {"afmoe", {}, "mup_enabled", "true", "false"},
        {"afmoe", {}, "route_scale", "1", "2.5"},
        {"afmoe", {{"rope.dimension_count", 8}}, "head_dim", "8", "16"},
        {"chameleon", {}, "swin_norm", "false", "true"},
        {"cohere2moe", {{"expert_feed_forward_length", 48}}, "intermediate_size", "48", "96"},
        {"cohere2moe", {}, "expert_selection_fn", R"("sigmoid")", R"("softmax")"},
        {"dbrx", {{"expert_used_count", 4}}, "ffn_config", R"({"moe_top_k": 4})", R"({"moe_top_k": 2})"},
        {"dots1", {{"expert_gating_func", 2}}, "scoring_func", R"("sigmoid")", R"("softmax")"},
        {"dots1", {}, "model_type", "null", R"("dots1")"},
        {"ernie4_5-moe", {{"expert_used_count", 6}}, "moe_k", "6", "8"},
        {"eurobert", {}, "causal", "true", "false"},
        {"glm-dsa", {{"attention.indexer.top_k", 2048}}, "index_topk", "2048", "1024"},
        {"glm-dsa", {}, "rope_interleave", "true", "false"},
        {"granitehybrid", {}, "position_embedding_type", R"("rope")", R"("nope")"},
        {"granitehybrid", {{"ssm.state_size", 128}}, "mamba_d_state", "128", "256"},
        {"hunyuan-moe", {{"rope.freq_base", 500}}, "rope_theta", "500", "10000"},
        {"hy_v3", {{"expert_weights_scale", 3}}, "router_scaling_factor", "3", "1"},
        {"lfm2moe", {}, "norm_topk_prob", "true", "false"},
        {"llama4", {{"feed_forward_length", 64}}, "intermediate_size_mlp", "64", "32"},
        {"llama4", {{"expert_count", 16}}, "use_qk_norm", "true", "false"},
        {"llama4", {{"expert_count", 128}}, "use_qk_norm", "false", "true"},
        {"minicpm3", {}, "scale_emb", "12", "1"},
        {"mistral4", {}, "rope_parameters", R"({"llama_4_scaling_beta": 0})", R"({"llama_4_scaling_beta": 0.1})"},
        {"mpt",
         {{"attention.max_alibi_bias", 8}},
         "attn_config",
         R"({"alibi_bias_max": 8})",
         R"({"alibi_bias_max": 16})"},
        {"nemotron_h", {}, "mlp_hidden_act", R"("relu2")", R"("silu")"},
    };
    const Weights table = Weights::random(5, 8, 1);
    folder.write("a/model.safetensors", safetensorsFile({table.named("model.embed_tokens.weight")}));
    for (const Row& row : rows) {
        const auto textFor = [&](const std::string& value) {
            folder.write("a/config.json", "{\"" + row.key + "\": " + value + "}");
            return textOf(auditModel("a", ggufAs(row.architecture, {table.named("token_embd.weight")}, row.metadata)));
        };
        EXPECT_TRUE(textFor(row.right).starts_with("ok")) << row.architecture << " " << textFor(row.right);
        // No usual Mistral 4 would pass if its temperature had to arrive.
        EXPECT_TRUE(textFor(row.wrong).starts_with(row.key == "rope_parameters" ? "note" : "fail"))
            << row.architecture << " " << row.key;
    }
}

TEST_F(Auditing, HunyuansRopeMayNotLoseItsAlpha) {
    const Weights table = Weights::random(5, 8, 1);
    folder.write("a/model.safetensors", safetensorsFile({table.named("model.embed_tokens.weight")}));
    folder.write("a/config.json",
                 R"({"head_dim": 128, "rope_theta": 1e4, "rope_scaling": {"type": "dynamic", "alpha": 1000}})");
    EXPECT_FALSE(
        auditModel("a", ggufAs("hunyuan-dense", {table.named("token_embd.weight")}, {{"rope.freq_base", 10000}})).ok());
}

}  // namespace
}  // namespace layoutscope::auditing
