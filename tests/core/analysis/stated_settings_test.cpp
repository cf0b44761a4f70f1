// What a model's folder says of it, against another folder, a GGUF file or a graph.

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class StatedSettings : public Auditing {
protected:
    void save(const std::string& name, const std::string& settings, const Tensors& tensors,
              const std::string& type = "m") {
        folder.write(name + "/model.safetensors", safetensorsFile(tensors));
        folder.write(name + "/config.json", R"({"model_type": ")" + type + "\", " + settings + "}");
    }
    [[nodiscard]] Audit auditCopy() const {
        return runAudit(openCheckpoint(folder.path() / "a"), openCheckpoint(folder.path() / "b"));
    }
    [[nodiscard]] bool agree(const std::string& before, const std::string& after) {
        save("a", before, {body.named("body.weight")});
        save("b", after, {body.named("body.weight")});
        return auditCopy().ok();
    }

    Weights body = Weights::random(8, 12, 1);
};

TEST_F(StatedSettings, ACopyKeepsEachKeyThatMayChangeItsResults) {
    EXPECT_FALSE(agree(R"("decoder_attention_heads": 6)", R"("decoder_attention_heads": 8)"));
    EXPECT_FALSE(agree(R"("do_stable_layer_norm": false)", R"("do_stable_layer_norm": true)"));
    EXPECT_FALSE(agree(R"("vision_config": {"depths": [2, 6]})", R"("vision_config": {"depths": [2, 4]})"));
    EXPECT_FALSE(agree(R"("use_cache": true)", R"("is_decoder": true)"));
    EXPECT_TRUE(agree(R"("scales": [1, 0.5], "unknown": 1)", R"("scales": [1.0, 0.5])"));
    EXPECT_TRUE(agree(R"("kinds": ["mamba", "attention"])", R"("kinds": ["linear_attention", "full_attention"])"));
    EXPECT_TRUE(agree(R"("dtype": "float32", "id2label": {"0": "a"}, "vision_config": {"attention_dropout": 0.1})",
                      R"("dtype": "float16", "id2label": {"0": "b"}, "vision_config": {"attention_dropout": 0})"));
}

TEST_F(StatedSettings, ANullWindowOrCapIsTurnedOff) {
    EXPECT_FALSE(agree(R"("sliding_window": 16)", R"("sliding_window": null)"));
    EXPECT_FALSE(agree(R"("final_logit_softcapping": null)", R"("final_logit_softcapping": 30)"));
    EXPECT_TRUE(agree(R"("sliding_window": 16, "use_sliding_window": false)", R"("sliding_window": null)"));
    EXPECT_TRUE(agree(R"("head_dim": null)", R"("head_dim": 8)"));
}

TEST_F(StatedSettings, BothSpellingsOfTheRopesBaseMustBeRight) {
    const std::string base = R"("rope_parameters": {"rope_theta": 1e6})";
    EXPECT_TRUE(agree(base, base + R"(, "rope_theta": 1e6)"));
    EXPECT_FALSE(agree(base, base + R"(, "rope_theta": 1e4)"));
}

TEST_F(StatedSettings, ACopyMustLoadIntoTheSameClass) {
    const auto passes = [&](const std::string& window, const std::string& type, const std::string& name) {
        save("a", R"("sliding_window": )" + window, {body.named("body.weight")}, "mistral");
        save("b", R"("use_cache": true)", {body.named(name)}, type);
        return auditCopy().ok();
    };
    EXPECT_TRUE(passes("null", "llama", "body.weight"));
    EXPECT_TRUE(passes("16", "mistral_text", "body.weight"));
    EXPECT_FALSE(passes("16", "llama", "body.weight"));
    EXPECT_FALSE(passes("null", "qwen2", "body.weight"));
    EXPECT_TRUE(passes("null", "ported", "trunk.weight"));
    EXPECT_FALSE(passes("null", "mistral", "_orig_mod.body.weight"));
}

TEST_F(StatedSettings, AQuantisedCopySaysThatItIs) {
    const Weights exact{2, 2, {1, -2, 0.5F, 4}};
    save("a", R"("use_cache": true)", {exact.named("fc.weight")});
    const Tensors codes{{"fc.weight", "F8_E4M3", {2, 2}, "\x40\xc8\x38\x50"},
                        {"fc.weight_scale", "F32", {1}, floats({0.5F})}};
    save("b", R"("quantization_config": {"quant_method": "fp8"})", codes);
    EXPECT_TRUE(auditCopy().ok());
    save("b", R"("use_cache": true)", codes);
    EXPECT_CONTAINS(textOf(auditCopy()), "fail quantization_config is missing");
    folder.write("b/hf_quant_config.json", "{}");
    EXPECT_TRUE(auditCopy().ok());
}

TEST_F(StatedSettings, GroupedQueryAttentionHasTheStatedWindowAndItsSourcesRope) {
    const auto graphWith = [&](int window, int interleaved = 0) {
        const std::string attributes =
            onnxAttribute("local_window_size", window) + onnxAttribute("rotary_interleaved", interleaved);
        return OnnxBuilder().dense("w", body).then("GroupQueryAttention", {}, attributes).file();
    };
    const auto passes = [&](const std::string& stated, int window) {
        save("a", R"("num_attention_heads": 2, "max_position_embeddings": 64, "sliding_window": )" + stated,
             {body.named("body.weight")});
        return auditModel("a", graphWith(window)).ok();
    };
    EXPECT_TRUE(passes("16", 16));
    EXPECT_FALSE(passes("16", -1));
    EXPECT_TRUE(passes("64", -1));
    EXPECT_FALSE(passes("null", 16));
    EXPECT_FALSE(auditFiles(graphWith(-1), graphWith(-1, 1)).ok());
    for (const std::string type : {"llama", "cohere"}) {
        save("a", R"("num_attention_heads": 2)", {body.named("body.weight")}, type);
        EXPECT_EQ(auditModel("a", graphWith(-1, 1)).ok(), type == "cohere");
    }
}

TEST_F(StatedSettings, AnEncodersAttentionHasTheUsualScaleAndSeesAllTokens) {
    save("a", R"("num_attention_heads": 2, "hidden_size": 32)", {body.named("body.weight")}, "bert");
    const auto passes = [&](const std::string& attribute) {
        return auditModel("a", OnnxBuilder().dense("w", body).then("MultiHeadAttention", {}, attribute).file()).ok();
    };
    EXPECT_TRUE(passes(onnxFloatAttribute("scale", 0.25F)));
    EXPECT_FALSE(passes(onnxFloatAttribute("scale", 1)));
    EXPECT_FALSE(passes(onnxFloatAttribute("softcap", 1)));
    EXPECT_FALSE(passes(onnxAttribute("unidirectional", 1)));
}

TEST_F(StatedSettings, NoReleaseDropsAKeyThatItNeeds) {
    const std::string older = R"("transformers_version": "4.57")";
    const std::string newer = R"("transformers_version": "5.1")";
    for (const std::string key : {R"(, "sliding_window": 16)", R"(, "hidden_act": "gelu")", R"(, "hidden_size": 8)"}) {
        EXPECT_FALSE(agree(older + key, older)) << key;
        EXPECT_FALSE(agree(older + key, newer)) << key;
    }
    EXPECT_TRUE(agree(older + R"(, "top_k": 50, "vision_config": {"patch_size": 16})", newer));
    EXPECT_FALSE(agree(older + R"(, "vision_config": {"patch_size": 16})", older));
    EXPECT_TRUE(agree(older + R"(, "encoder_layers": 2, "num_hidden_layers": 2)", newer + R"(, "encoder_layers": 2)"));
    const std::string moved = newer + R"(, "rope_parameters": {"partial_rotary_factor": 0.25})";
    EXPECT_TRUE(agree(older + R"(, "rotary_pct": 0.25)", moved));
    EXPECT_FALSE(agree(older + R"(, "rotary_pct": 0.5)", moved));
}

TEST_F(StatedSettings, ASkipListNamesJustTheLayersThatStayedInFloat) {
    const Weights exact{2, 2, {1, -2, 0.5F, 4}};
    const Weights plain = Weights::random(2, 2, 2);
    save("a", R"("use_cache": true)", {exact.named("layers.0.fc.weight"), plain.named("layers.1.fc.weight")});
    const auto textWith = [&](const std::string& list) {
        save("b", R"("quantization_config": {"quant_method": "fp8", "modules_to_not_convert": [)" + list + "]}",
             {{"layers.0.fc.weight", "F8_E4M3", {2, 2}, "\x40\xc8\x38\x50"},
              {"layers.0.fc.weight_scale", "F32", {1}, floats({0.5F})},
              plain.named("layers.1.fc.weight")});
        const Audit result = auditCopy();
        return result.ok() ? "ok" : textOf(result);
    };
    for (const char* list : {R"("layers.1.fc")", R"("layers.1")", R"("layers.[1-3].*")", R"("model.layers.1.fc")"})
        EXPECT_EQ(textWith(list), "ok") << list;
    EXPECT_CONTAINS(textWith(R"("fc")"), "is set to skip layers.0.fc, but its own layers.0.fc.weight is quantised");
    EXPECT_CONTAINS(textWith(R"("lm_head")"),
                    "not set to skip layers.1.fc, but its own layers.1.fc.weight is in float");
}

TEST_F(StatedSettings, ARouterPicksTheStatedNumberOfExperts) {
    save("a", R"("num_experts_per_tok": 2)", {body.named("body.weight")});
    for (const int count : {1, 2}) {
        OnnxBuilder graph;
        const std::string picked = graph.integers("k", {count});
        graph.dense("w", body).then("TopK", {picked}).then("TopK", {picked});
        EXPECT_EQ(auditModel("a", graph.file()).ok(), count == 2);
    }
}

TEST_F(StatedSettings, ALoraOnATiedEmbeddingLeavesTheHeadAsItWas) {
    const std::string kind = R"("architectures": ["LlamaForCausalLM"])";
    const Weights table{2, 2, {1, 2, 3, 4}};
    save("a", kind, {table.named("model.embed_tokens.weight")});
    const std::string layer = "base_model.model.model.embed_tokens.lora_embedding_";
    folder.write("a/adapter_model.safetensors", safetensorsFile({Weights{1, 2, {1, 2}}.named(layer + "A"),
                                                                 Weights{2, 1, {10, 20}}.named(layer + "B")}));
    folder.write("a/adapter_config.json", R"({"peft_type": "LORA", "r": 1, "lora_alpha": 1})");
    const SampleTensor merged = Weights{2, 2, {11, 22, 23, 44}}.named("model.embed_tokens.weight");
    save("b", kind, {merged, table.named("lm_head.weight")});
    EXPECT_TRUE(auditCopy().ok());
    save("b", kind, {merged});
    EXPECT_EQ(failingIn(auditCopy()), "lm_head.weight ");
}

TEST_F(StatedSettings, ATextModelsDefaultIsNotComparedWithTheOuterKey) {
    const std::string stated = R"("hidden_size": 8, "text_config": {"hidden_size": 12})";
    EXPECT_TRUE(agree(R"("hidden_size": 8, "text_config": {"is_decoder": true})", stated));
    EXPECT_FALSE(agree(R"("hidden_size": 8, "text_config": {"hidden_size": 16})", stated));
}

TEST_F(StatedSettings, PythonsInfinityIsRead) {
    const std::string bare = R"("note": "a \" NaN", "time_step_limit": [0.0, Infinity])";
    EXPECT_TRUE(agree(bare, R"("note": "a \" NaN", "time_step_limit": [0.0, {"__float__": "Infinity"}])"));
    EXPECT_FALSE(agree(bare, R"("time_step_limit": [0.0, 100.0])"));
    EXPECT_FALSE(agree(bare, R"("time_step_limit": [0.0, -Infinity])"));
}

TEST_F(StatedSettings, T5AndDistilbertHaveTheirOwnWordsForHeads) {
    for (const auto& [architecture, key, table] : {std::array<std::string, 3>{"t5", "num_heads", "shared.weight"},
                                                   {"bert", "n_heads", "embeddings.word_embeddings.weight"}}) {
        save("a", "\"" + key + "\": 6", {body.named(table)});
        for (const int heads : {6, 8}) {
            const std::string gguf =
                ggufFile({body.named("token_embd.weight")},
                         {{architecture + ".block_count", 1}, {architecture + ".attention.head_count", heads}});
            EXPECT_EQ(auditModel("a", gguf).ok(), heads == 6) << architecture;
        }
    }
}

TEST_F(StatedSettings, AFusedAttentionHasTheStatedHeads) {
    const auto graphWith = [&](int heads) {
        return OnnxBuilder().dense("w", body).then("MultiHeadAttention", {}, onnxAttribute("num_heads", heads)).file();
    };
    save("a", R"("encoder_attention_heads": 4, "decoder_attention_heads": 2)", {body.named("body.weight")});
    EXPECT_TRUE(auditModel("a", graphWith(2)).ok());
    EXPECT_CONTAINS(textOf(auditModel("a", graphWith(8))), "fail MultiHeadAttention.num_heads is 8");
    EXPECT_TRUE(auditFiles(graphWith(2), graphWith(2)).ok());
    EXPECT_FALSE(auditFiles(graphWith(2), graphWith(4)).ok());
    save("a", R"("n_head": 4, "vision_config": {"model_type": "v"})", {body.named("body.weight")});
    EXPECT_TRUE(auditModel("a", graphWith(8)).ok());
}

TEST_F(StatedSettings, AClassThatAnswersForEachTokenSavesNoPooler) {
    save("a", R"("architectures": ["BertForPreTraining"])",
         {body.named("bert.body.weight"), Weights::random(8, 8, 2).named("bert.pooler.dense.weight"),
          Weights::random(2, 8, 3).named("cls.seq_relationship.weight")});
    const auto failingAs = [&](const std::string& kind) {
        save("b", R"("architectures": [")" + kind + "\"]", {body.named("bert.body.weight")});
        return failingIn(auditCopy());
    };
    EXPECT_EQ(failingAs("BertForMaskedLM"), "");
    EXPECT_EQ(failingAs("BertForPreTraining"), "bert.pooler.dense.weight cls.seq_relationship.weight ");
}

TEST_F(StatedSettings, AGgufFileThatLacksAKeyGetsTheRuntimesDefault) {
    const auto textFor = [&](const std::string& type, const std::string& settings, const std::string& architecture) {
        save("a", settings, {body.named("model.embed_tokens.weight")}, type);
        const Audit result =
            auditModel("a", ggufFile({body.named("token_embd.weight")}, {{architecture + ".block_count", 1}}));
        return result.ok() ? "ok" : textOf(result);
    };
    EXPECT_EQ(textFor("gemma2", R"("final_logit_softcapping": 30.0)", "gemma2"), "ok");
    EXPECT_CONTAINS(textFor("gemma2", R"("final_logit_softcapping": 5)", "gemma2"), "so a runtime takes 30");
    EXPECT_EQ(textFor("deepseek_v2", R"("scoring_func": "softmax")", "deepseek2"), "ok");
    EXPECT_CONTAINS(textFor("deepseek_v3", R"("use_cache": true)", "deepseek2"), "so a runtime takes 1 (softmax)");
    EXPECT_CONTAINS(
        textFor("llama", R"("head_dim": 8, "rope_theta": 1e4, "rope_scaling": {"rope_type": "llama3"})", "llama"),
        "rope_freqs.weight: missing, though the reference's config calls for it");
}

TEST_F(StatedSettings, ExchangedRotaryFactorsAreNamedSo) {
    save("a", R"("rope_scaling": {"long_factor": [1, 11, 21, 31], "short_factor": [1, 1.5, 2, 2.5]})",
         {body.named("model.embed_tokens.weight")});
    const Tensors held{body.named("token_embd.weight"),
                       Weights{1, 4, {1, 1.5F, 2, 2.5F}}.vector("rope_factors_long.weight"),
                       Weights{1, 4, {1, 11, 21, 31}}.vector("rope_factors_short.weight")};
    EXPECT_CONTAINS(textOf(auditModel("a", ggufFile(held, {{"phi3.block_count", 1}}))), "fail 2 tensors swapped");
}

TEST_F(StatedSettings, AConfigIsHeldToWhatTheRuntimeFixes) {
    // With the GGUF file second, and then first.
    const auto verdictsOn = [&](const std::string& settings, const std::string& architecture) {
        save("a", settings, {body.named("model.embed_tokens.weight")});
        const auto gguf =
            openCheckpoint(folder.write(architecture + ".gguf", ggufFile({body.named("token_embd.weight")},
                                                                         {{architecture + ".block_count", 1},
                                                                          {architecture + ".attention.key_length", 8},
                                                                          {architecture + ".rope.freq_base", 500}})));
        const auto wordFor = [](const Audit& result) -> std::string {
            return !result.ok() ? "fail" : textOf(result).starts_with("note") ? "note" : "ok";
        };
        const auto model = openCheckpoint(folder.path() / "a");
        return wordFor(runAudit(model, gguf)) + " " + wordFor(runAudit(gguf, model));
    };
    const std::string base = R"("rope_theta": 500, )";
    EXPECT_EQ(verdictsOn(base + R"("hidden_act": "swish")", "llama"), "ok ok");
    EXPECT_EQ(verdictsOn(R"("hidden_act": "silu")", "llama"), "ok fail");
    EXPECT_EQ(verdictsOn(base + R"("hidden_act": "gelu")", "llama"), "fail fail");
    EXPECT_EQ(verdictsOn(base + R"("hidden_act": "gelu_pytorch_tanh")", "gemma"), "ok ok");
    EXPECT_EQ(verdictsOn(base + R"("norm_topk_prob": true)", "qwen2moe"), "fail fail");
    EXPECT_EQ(verdictsOn(base + R"("query_pre_attn_scalar": 8)", "gemma2"), "ok ok");
    EXPECT_EQ(verdictsOn(base + R"("query_pre_attn_scalar": 256)", "gemma2"), "note fail");
    EXPECT_EQ(verdictsOn(base + R"("query_pre_attn_scalar": 6, "hidden_size": 12, "num_attention_heads": 2)", "gemma2"),
              "ok ok");
    EXPECT_EQ(verdictsOn(base + R"("sliding_window": 16, "max_position_embeddings": 64)", "llama"), "note note");
    EXPECT_EQ(verdictsOn(base + R"("sliding_window": 64, "max_position_embeddings": 64)", "llama"), "ok ok");
}

}  // namespace
}  // namespace layoutscope::auditing
