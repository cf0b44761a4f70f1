// Audits of conversions that share out, stack, tie or add tensors.

#include <fmt/core.h>

#include "core/analysis/audit/factors.h"
#include "core/analysis/audit/stated_settings.h"
#include "core/report/audit_page.h"
#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

Weights rowsOf(const Weights& weights, std::int64_t first, std::int64_t count) {
    const auto begin = weights.values.begin() + first * weights.columns;
    return {count, weights.columns, {begin, begin + count * weights.columns}};
}

TEST_F(Auditing, ExpertsAreStackedInTheOrderOfTheirNumbers) {
    const auto failing = [&](const std::array<unsigned, 12>& order, bool renamed) {
        Tensors experts;
        std::string stack;
        for (unsigned e = 0; e < order.size(); ++e) {
            experts.push_back(
                Weights::random(8, 16, e).named(fmt::format("model.layers.0.mlp.experts.{}.up_proj.weight", e)));
            stack += floats(Weights::random(8, 16, order.at(e)).values);
        }
        const SampleTensor stacked{renamed ? "all" : "blk.0.ffn_up_exps.weight", "F32", {12, 8, 16}, stack};
        return failingIn(
            auditFiles(safetensorsFile(experts),
                       renamed ? safetensorsFile({stacked}) : ggufFile({stacked}, {{"qwen3moe.block_count", 1}})));
    };
    EXPECT_EQ(failing({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, false), "");
    EXPECT_EQ(failing({0, 1, 10, 3, 4, 5, 6, 7, 8, 9, 2, 11}, false),
              "model.layers.0.mlp.experts.2.up_proj.weight model.layers.0.mlp.experts.10.up_proj.weight ");
    EXPECT_EQ(failing({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, true), "");
    EXPECT_NE(failing({0, 1, 10, 3, 4, 5, 6, 7, 8, 9, 2, 11}, true), "");
}

TEST_F(Auditing, RanksHoldTheirShardsInOrderAndEqualReplicas) {
    const Weights q = Weights::random(24, 8, 1);
    const Weights k = Weights::random(12, 8, 2);
    const Weights v = Weights::random(12, 8, 3);
    const Weights down = Weights::random(8, 24, 4);
    const Weights norm = Weights::random(1, 8, 5);
    folder.write("whole/model.safetensors",
                 safetensorsFile({q.named("a.q_proj.weight"), k.named("a.k_proj.weight"), v.named("a.v_proj.weight"),
                                  down.named("down.weight"), norm.vector("norm.weight")}));
    // Twelve ranks, so that 10 sorts before 2, and each key head is on two of them.
    const auto failing = [&](int swapped, int stale, bool backwards = false) {
        for (int rank = 0; rank < 12; ++rank) {
            const int slice = rank == swapped ? 0 : rank == 0 && swapped > 0 ? swapped : rank;
            const Weights fused =
                rowsOf(q, 2L * rank, 2).above(rowsOf(k, rank / 2 * 2L, 2)).above(rowsOf(v, rank / 2 * 2L, 2));
            folder.write(fmt::format("ranks/rank{}.safetensors", rank),
                         safetensorsFile({fused.named("a.qkv_proj.weight"),
                                          rowsOf(down.transposed(), 2L * slice, 2).transposed().named("down.weight"),
                                          (rank == stale ? Weights::random(1, 8, 6) : norm).vector("norm.weight")}));
        }
        const auto whole = openCheckpoint(folder.path() / "whole");
        const auto ranks = openCheckpoint(folder.path() / "ranks");
        return failingIn(backwards ? runAudit(ranks, whole) : runAudit(whole, ranks));
    };
    EXPECT_EQ(failing(-1, -1), "");
    EXPECT_EQ(failing(-1, -1, true), "");
    EXPECT_EQ(failing(10, -1), "down.weight down.weight ");
    EXPECT_EQ(failing(-1, 11), "norm.weight ");
    EXPECT_EQ(failing(-1, 11, true), "rank11.safetensors/norm.weight ");
}

TEST_F(Auditing, AFusedLayerIsSplitByItsProjectionsOrAsAWhole) {
    // 16 rows of queries, 8 of keys and 8 of values.
    const Weights fused = Weights::random(32, 8, 1);
    const SampleTensor out = Weights::random(8, 16, 2).named("a.o_proj.weight");
    const auto whole = openCheckpoint(folder.write("whole", safetensorsFile({fused.named("a.qkv_proj.weight"), out})));
    const auto passes = [&](const Weights& first, const Weights& second) {
        folder.write("ranks/rank0.safetensors", safetensorsFile({first.named("a.qkv_proj.weight"), out}));
        folder.write("ranks/rank1.safetensors", safetensorsFile({second.named("a.qkv_proj.weight"), out}));
        return runAudit(whole, openCheckpoint(folder.path() / "ranks")).ok();
    };
    const auto shard = [&](int q, int k, int v) {
        return rowsOf(fused, q, 8).above(rowsOf(fused, k, 4)).above(rowsOf(fused, v, 4));
    };
    EXPECT_TRUE(passes(shard(0, 16, 24), shard(8, 20, 28)));
    EXPECT_TRUE(passes(rowsOf(fused, 0, 16), rowsOf(fused, 16, 16)));
    EXPECT_FALSE(passes(shard(0, 20, 24), shard(8, 16, 28)));
}

TEST_F(Auditing, ATiedHeadMayBeStoredOrLeftOutButNotReplaced) {
    const SampleTensor table = Weights::random(40, 8, 1).named("model.embed_tokens.weight");
    const SampleTensor tied = Weights::random(40, 8, 1).named("lm_head.weight");
    const SampleTensor fresh = Weights::random(40, 8, 2).named("lm_head.weight");
    EXPECT_TRUE(audit({table, tied}, {table}).ok());
    EXPECT_TRUE(audit({table}, {table, tied}).ok());
    EXPECT_EQ(failingIn(audit({table, fresh}, {table})), "lm_head.weight ");
    EXPECT_FALSE(audit({table}, {table, fresh}).ok());
    folder.write("untied/model.safetensors", safetensorsFile({table}));
    folder.write("untied/config.json", R"({"tie_word_embeddings": false})");
    EXPECT_FALSE(runAudit(openCheckpoint(folder.write("both", safetensorsFile({table, tied}))),
                          openCheckpoint(folder.path() / "untied"))
                     .ok());
}

TEST_F(Auditing, AVocabularyMayGrowAtItsEndAndNotShrink) {
    const Weights table = Weights::random(40, 8, 1);
    const Weights added = Weights::random(3, 8, 2);
    const auto auditOf = [&](const Weights& other, const std::string& name = "model.embed_tokens.weight") {
        return audit({table.named(name)}, {other.named(name)});
    };
    EXPECT_TRUE(auditOf(table.above(added)).ok());
    EXPECT_CONTAINS(textOf(auditOf(table.above(added))), "3 rows were added");
    EXPECT_FALSE(auditOf(added.above(table)).ok());
    EXPECT_FALSE(auditOf(rowsOf(table, 0, 38)).ok());
    EXPECT_FALSE(auditOf(table.above(added), "up_proj.weight").ok());
}

TEST_F(Auditing, OnlyExtraTensorsThatWouldChangeTheModelFail) {
    const Tensors model{Weights::random(8, 8, 1).named("layers.0.fc.weight"),
                        Weights::random(8, 8, 2).named("layers.1.fc.weight")};
    const auto with = [&](const SampleTensor& extra) { return Tensors{model[0], model[1], extra}; };
    EXPECT_FALSE(audit(model, with(Weights::random(1, 8, 3).vector("layers.0.fc.bias"))).ok());
    EXPECT_FALSE(audit(model, with(Weights::random(8, 8, 3).named("layers.2.fc.weight"))).ok());
    EXPECT_TRUE(
        audit(model, with(Weights::random(8, 8, 3).named("layers.2.fc.weight")), {.ignored = {"layers.2.*"}}).ok());
    EXPECT_TRUE(audit(model, with(Weights{1, 8, std::vector<float>(8)}.vector("layers.0.fc.bias"))).ok());
    EXPECT_TRUE(audit(model, with(Weights::random(1, 8, 3).vector("layers.0.fc.calibration"))).ok());
    EXPECT_TRUE(audit(with(Weights::random(1, 8, 3).vector("rotary_emb.inv_freq")), model).ok());
    EXPECT_FALSE(audit(with(Weights::random(1, 8, 3).vector("layers.0.attn.bias")), model).ok());
}

TEST_F(Auditing, AConfigMustAgreeWithTheMetadata) {
    const SmallLlama llama;
    folder.write("m/model.safetensors", safetensorsFile(llama.original));
    const auto auditWith = [&](const std::string& config, const AuditOptions& options = {}) {
        folder.write("m/config.json", config);
        return auditModel("m", llama.gguf(), options);
    };
    EXPECT_TRUE(auditWith(R"({"num_attention_heads": 4, "rope_theta": 10000.0, "rope_scaling": null})").ok());
    EXPECT_FALSE(auditWith(R"({"text_config": {"num_key_value_heads": 4}})").ok());
    EXPECT_FALSE(auditWith(R"({"rope_scaling": {"type": "yarn"}})").ok());
    const std::string otherBase = R"({"rope_parameters": {"rope_type": "default", "rope_theta": 500000}})";
    EXPECT_CONTAINS(textOf(auditWith(otherBase)),
                    "fail llama.rope.freq_base is missing, so a runtime takes 10000, but the "
                    "reference's rope_parameters.rope_theta is 500000");
    EXPECT_TRUE(auditWith(otherBase, {.ignored = {"*rope_theta"}}).ok());
    EXPECT_EQ(failingIn(auditWith(R"({"head_dim": 8, "rope_scaling": {"rope_type": "llama3"}})")),
              "rope_freqs.weight ");
}

TEST_F(Auditing, SettingsThatARuntimeWouldAssumeOrThatAConfigImpliesAreChecked) {
    const auto agrees = [&](const std::string& architecture, const std::string& config,
                            const std::map<std::string, std::string>& metadata) {
        Listing gguf;
        gguf.metadata[architecture + ".block_count"] = 1;
        for (const auto& [key, value] : metadata) gguf.textMetadata[fmt::format("{}.{}", architecture, key)] = value;
        return std::ranges::all_of(checkSettings(ggufConvention().forArchitecture(architecture), {},
                                                 ModelConfig(folder.write("config.json", config)), gguf, {}),
                                   &CheckedSetting::ok);
    };
    const std::string linear = R"({"rope_scaling": {"type": "linear", "factor": 8}})";
    EXPECT_TRUE(agrees("llama", linear, {{"rope.scaling.type", "linear"}, {"rope.scaling.factor", "8"}}));
    EXPECT_FALSE(agrees("llama", linear, {{"rope.scaling.type", "linear"}}));
    EXPECT_TRUE(agrees("llama", R"({"rope_scaling": {"rope_type": "llama3", "factor": 8}})", {}));
    EXPECT_FALSE(agrees("phi2", R"({"head_dim": 32, "partial_rotary_factor": 0.5})", {}));
    EXPECT_FALSE(agrees("gemma3", R"({"sliding_window": 512})", {}));
    // sqrt(1 + ln 32 / ln 4096) = sqrt(17 / 12).
    const std::string stretched =
        R"({"max_position_embeddings": 131072, "original_max_position_embeddings": 4096, "rope_scaling": {"long_factor": [1]}})";
    EXPECT_TRUE(agrees("phi3", stretched, {{"rope.scaling.attn_factor", "1.190238"}}));
    EXPECT_FALSE(agrees("phi3", stretched, {{"rope.scaling.attn_factor", "1"}}));
    const std::string yarn = R"({"rope_scaling": {"mscale_all_dim": 0.707}})";
    EXPECT_TRUE(agrees("deepseek2", yarn, {{"rope.scaling.yarn_log_multiplier", "0.0707"}}));
    EXPECT_FALSE(agrees("deepseek2", yarn, {{"rope.scaling.yarn_log_multiplier", "0.707"}}));
}

TEST_F(Auditing, ACopyOfAModelKeepsItsRopeBaseAndHasFiniteRowsForAllItsTokens) {
    const Weights table = Weights::random(24, 8, 1);
    folder.write("a/model.safetensors", safetensorsFile({table.named("embed_tokens.weight")}));
    folder.write("a/config.json", R"({"model_type": "m", "vocab_size": 24, "rope_theta": 1e6})");
    const auto passes = [&](const Weights& grown, const std::string& settings) {
        folder.write("b/model.safetensors", safetensorsFile({grown.named("embed_tokens.weight")}));
        folder.write("b/config.json", R"({"model_type": "m", )" + settings + "}");
        return runAudit(openCheckpoint(folder.path() / "a"), openCheckpoint(folder.path() / "b")).ok();
    };
    const std::string larger = R"("vocab_size": 25, "rope_theta": 1e6)";
    EXPECT_TRUE(passes(table.above(Weights::random(1, 8, 2)), larger));
    EXPECT_FALSE(passes(table.above({1, 8, std::vector<float>(8, NAN)}), larger));
    EXPECT_FALSE(passes(table, larger));
    EXPECT_FALSE(passes(table, R"("vocab_size": 24)"));
}

TEST_F(Auditing, SwappedShardsAndALostReplicaAreNamed) {
    const Weights up = Weights::random(32, 16, 1);
    const Tensors norms{positive(16, 2).vector("layers.0.norm.weight"), positive(16, 3).vector("layers.1.norm.weight"),
                        positive(16, 4).vector("norm.weight")};
    Tensors whole = norms;
    whole.push_back(up.named("up_proj.weight"));
    folder.write("whole/model.safetensors", safetensorsFile(whole));
    for (const int rank : {0, 1}) {
        Tensors own(norms.begin(), norms.end() - rank);
        own.push_back(rowsOf(up, 16 - 16L * rank, 16).named("up_proj.weight"));
        folder.write(fmt::format("ranks/rank{}.safetensors", rank), safetensorsFile(own));
    }
    const std::string text =
        textOf(runAudit(openCheckpoint(folder.path() / "whole"), openCheckpoint(folder.path() / "ranks")));
    EXPECT_CONTAINS(text, "holding another rank's shard");
    EXPECT_CONTAINS(text, "fail norm.weight: unchanged, but missing from some ranks");
}

TEST_F(Auditing, APairIsIgnoredByEitherOfItsNames) {
    EXPECT_FALSE(audit(SmallLlama(4), {}).ok());
    EXPECT_TRUE(audit(SmallLlama(4), {.ignored = {"*attn_k*"}}).ok());
    EXPECT_TRUE(audit(SmallLlama(4), {.ignored = {"*k_proj*"}}).ok());
}

TEST_F(Auditing, AnAdapterOnStackedExpertsIsMergedIntoEach) {
    constexpr int kExperts = 3;
    constexpr int kRank = 2;
    const Weights a = Weights::random(std::int64_t{kExperts} * kRank, 8, 1);
    const Weights b = Weights::random(32, std::int64_t{kRank} * kExperts, 2);
    const Weights head = Weights::random(4, 8, 3);
    const auto modelWith = [&](float strength) {
        Tensors tensors{head.named("lm_head.weight")};
        for (int e = 0; e < kExperts; ++e) {
            const std::string scope = fmt::format("layers.0.block_sparse_moe.experts.{}.", e);
            const Weights stacked = changed(Weights::random(32, 8, 10 + e), [&](float value, auto row, auto column) {
                for (int r = 0; r < kRank; ++r)
                    value +=
                        strength * b.values[(row * kRank + r) * kExperts + e] * a.values[(e * kRank + r) * 8 + column];
                return value;
            });
            tensors.insert(tensors.end(), {rowsOf(stacked, 0, 16).named(scope + "w1.weight"),
                                           rowsOf(stacked, 16, 16).named(scope + "w3.weight"),
                                           Weights::random(8, 16, 20 + e).named(scope + "w2.weight")});
        }
        return safetensorsFile(tensors);
    };
    folder.write("m/model.safetensors", modelWith(0));
    const std::string layer = "base_model.model.layers.0.mlp.experts.base_layer.";
    folder.write("m/adapter_model.safetensors",
                 safetensorsFile({a.named(layer + "lora_A.weight"), b.named(layer + "lora_B.weight"),
                                  head.named("base_model.model.lm_head.modules_to_save.weight"),
                                  Weights::random(4, 8, 4).named("base_model.model.lm_head.original_module.weight")}));
    folder.write("m/adapter_config.json", R"({"lora_alpha": 1, "alpha_pattern": {"gate_up_proj": 4}})");
    EXPECT_EQ(failingIn(auditModel("m", modelWith(2))), "");
    EXPECT_FALSE(auditModel("m", modelWith(0)).ok());
}

TEST(MovedFactors, AChannelThatDrownedInNoiseShowsNone) {
    const Weights before = Weights::random(64, 8, 1);
    const Weights noise = Weights::random(64, 8, 2);
    const Weights after = changed(before, [&](float value, auto row, auto column) {
        return value * (column == 3 ? 0.01F : 2) + noise.values[row * 8 + column] / 100;
    });
    const auto valuesIn = [](const Weights& weights) {
        const TensorEntry entry = entryOf(weights.values, {64, 8});
        return Piece{&entry}.values();
    };
    const Factors gains = gainsOf(valuesIn(before), valuesIn(after), false);
    EXPECT_NEAR(gains[2], 2, 0.01);
    EXPECT_TRUE(std::isnan(gains[3]));
}

TEST_F(Auditing, ABiasShowsWhichOperatorItsWeightBelongsTo) {
    const std::array weights{Weights::random(16, 16, 1), Weights::random(16, 16, 2)};
    const std::array biases{Weights::random(1, 16, 3), Weights::random(1, 16, 4)};
    const Weights zeros{1, 16, std::vector<float>(16)};
    const Tensors reference{weights[0].named("query.weight"), biases[0].vector("query.bias"),
                            weights[1].named("key.weight"), biases[1].vector("key.bias")};
    const auto graphWith = [&](int first) {
        std::string graph;
        for (int i = 0; const std::string layer : {"query", "key"}) {
            const std::string tag = std::to_string(i);
            graph += onnxInitializer("c" + tag, 1, {16, 16}, floats(weights.at(i ^ first).transposed().values)) +
                     onnxInitializer(layer + ".bias", 1, {16}, floats(biases.at(i).values)) +
                     onnxNode("MatMul", {"x", "c" + tag}, {"p" + tag}) +
                     onnxNode("Add", {layer + ".bias", "p" + tag}, {"s" + tag});
            ++i;
        }
        return onnxModelOf(graph + onnxInitializer("mask", 1, {16}, floats(zeros.values)) +
                           onnxNode("Add", {"x", "mask"}, {"y"}));
    };
    EXPECT_EQ(failingIn(auditFiles(safetensorsFile(reference), graphWith(0))), "");
    EXPECT_EQ(failingIn(auditFiles(safetensorsFile(reference), graphWith(1))), "key.weight query.weight ");
    // A lost layer's bias is not found in a mask of zeros.
    Tensors pooled = reference;
    pooled.insert(pooled.end(), {Weights::random(16, 16, 5).named("pooler.weight"), zeros.vector("pooler.bias")});
    EXPECT_EQ(auditFiles(safetensorsFile(pooled), graphWith(0)).unpairedReferences.size(), 2);
}

TEST_F(Auditing, ThousandsOfRenamedTensorsPairByContentAndTheirPageStaysSmall) {
    constexpr unsigned kCount = 10'000;
    Tensors reference;
    Tensors other;
    for (unsigned i = 0; i < kCount; ++i) {
        const unsigned source = i == 107 ? 108 : i == 108 ? 107 : i;
        reference.push_back(
            Weights::random(8, 12, i).named(fmt::format("layers.{}.experts.{}.up.weight", i / 100, i % 100)));
        other.push_back(
            Weights::random(8, 12, source).transposed().named(fmt::format("b{}/e{}/proj", i / 100, i % 100)));
    }
    const Audit result = audit(reference, other);
    EXPECT_EQ(result.pairs.size(), kCount);
    EXPECT_EQ(failingIn(result), "layers.1.experts.7.up.weight layers.1.experts.8.up.weight ");
    EXPECT_LT(auditPage(result).size(), 10'000'000);
}

TEST_F(Auditing, AFurtherWeightInAPairedBlockChangesTheModel) {
    const Tensors reference{Weights::random(12, 8, 1).named("layers.0.up.weight"),
                            Weights::random(8, 12, 2).named("layers.0.down.weight")};
    const auto passesWith = [&](const std::string& name) {
        Tensors other = reference;
        other.push_back(positive(8, 3).vector(name));
        return audit(reference, other).ok();
    };
    EXPECT_TRUE(passesWith("layers.0.statistics"));
    EXPECT_FALSE(passesWith("layers.0.q_norm.weight"));
}

}  // namespace
}  // namespace layoutscope::auditing
