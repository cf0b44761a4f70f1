// What a model's folder says of it, against another folder, a GGUF file or a graph.

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class StatedSettings : public Auditing {
protected:
    void save(const std::string& name, const std::string& settings, const Tensors& tensors) {
        folder.write(name + "/model.safetensors", safetensorsFile(tensors));
        folder.write(name + "/config.json", R"({"model_type": "m", )" + settings + "}");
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
    EXPECT_TRUE(agree(R"("scales": [1, 0.5], "unknown": 1)", R"("scales": [1.0, 0.5])"));
    EXPECT_TRUE(agree(R"("kinds": ["mamba", "attention"])", R"("kinds": ["linear_attention", "full_attention"])"));
    EXPECT_TRUE(agree(R"("dtype": "float32", "id2label": {"0": "a"}, "vision_config": {"attention_dropout": 0.1})",
                      R"("dtype": "float16", "id2label": {"0": "b"}, "vision_config": {"attention_dropout": 0})"));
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

}  // namespace
}  // namespace layoutscope::auditing
