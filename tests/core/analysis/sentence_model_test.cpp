// A sentence-transformers folder: a pooler that is never called, and modules with weights of their own.

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class SentenceModel : public Auditing {
protected:
    /// `first` is the transformer's folder.
    void save(const std::string& name, const std::optional<Weights>& last, const std::string& first = "") {
        folder.write(name + "/" + first + "/model.safetensors", safetensorsFile(transformer));
        std::string modules = R"([{"path": ")" + first + R"(", "type": "models.Transformer"},)" +
                              R"({"path": "1_Pooling", "type": "models.Pooling"})";
        if (last) {
            folder.write(name + "/2_Dense/model.safetensors", safetensorsFile({last->named("linear.weight")}));
            modules += R"(, {"path": "2_Dense", "type": "models.Dense"})";
        }
        folder.write(name + "/modules.json", modules + "]");
    }
    [[nodiscard]] OnnxBuilder features() const { return OnnxBuilder().dense("a", body); }
    [[nodiscard]] static OnnxBuilder endingIn(const std::string& result, OnnxBuilder graph) {
        graph.node("Tanh", {graph.latest()}, result);
        return graph;
    }
    [[nodiscard]] Audit against(const std::string& other) const {
        return runAudit(openCheckpoint(folder.path() / "st"), openCheckpoint(folder.path() / other));
    }

    Weights body = Weights::random(8, 12, 1);
    Weights pooler = Weights::random(8, 8, 2);
    Weights dense = Weights::random(6, 8, 3);
    Tensors transformer{body.named("body.weight"), pooler.named("pooler.dense.weight")};
    std::string denseName = "2_Dense/model.safetensors/linear.weight";
};

TEST_F(SentenceModel, ItsPoolerMayBeLeftOutWhole) {
    const Weights bias = Weights::random(1, 8, 4);
    transformer.push_back(bias.vector("pooler.dense.bias"));
    save("st", {});
    save("nested", {}, "0_Transformer");
    EXPECT_TRUE(auditModel("st", features().file()).ok());
    EXPECT_TRUE(auditModel("st", safetensorsFile({transformer[0]})).ok());
    EXPECT_TRUE(auditModel("nested", safetensorsFile({transformer[0]})).ok());
    EXPECT_FALSE(audit(transformer, {transformer[0]}).ok());
    EXPECT_EQ(failingIn(auditModel("st", safetensorsFile({transformer[0], transformer[1]}))), "pooler.dense.bias ");
    EXPECT_EQ(failingIn(auditModel("st", endingIn("y", features()).file())), "pooler.dense.bias pooler.dense.weight ");
}

TEST_F(SentenceModel, ItsPoolerIsCheckedIfItArrivesUnderAnotherName) {
    const Weights bias = Weights::random(1, 8, 4);
    transformer.push_back(bias.vector("pooler.dense.bias"));
    save("st", {});
    const auto pooledWith = [&](const Weights& added) {
        OnnxBuilder graph = features().dense("b", pooler);
        return auditModel("st", graph.then("Add", {graph.constant("c", {8}, added.values)}).file());
    };
    EXPECT_TRUE(pooledWith(bias).ok());
    EXPECT_EQ(failingIn(pooledWith(Weights::random(1, 8, 5))), "pooler.dense.bias ");
    const Tensors renamed{transformer[0], pooler.named("cls.weight"), bias.vector("cls.bias")};
    EXPECT_EQ(auditModel("st", safetensorsFile(renamed)).pairs.size(), 3);
}

TEST_F(SentenceModel, ALaterModuleMustArriveInAnotherFolder) {
    save("st", dense);
    save("copy", dense);
    save("damaged", Weights::random(6, 8, 9));
    save("short", {});
    EXPECT_TRUE(against("copy").ok());
    EXPECT_EQ(failingIn(against("damaged")), denseName + " ");
    EXPECT_EQ(failingIn(against("short")), denseName + " ");
    EXPECT_EQ(std::ranges::count(against("copy").inputs(), folder.path() / "copy/2_Dense/model.safetensors"), 1);
}

TEST_F(SentenceModel, AGraphNeedsALaterModuleOnlyForTheSentencesEmbedding) {
    save("st", dense);
    const auto auditOf = [&](const OnnxBuilder& graph) { return auditModel("st", graph.file()); };
    EXPECT_TRUE(auditOf(features()).ok());
    EXPECT_TRUE(auditOf(endingIn("sentence_embedding", features().dense("b", dense))).ok());
    EXPECT_EQ(failingIn(auditOf(endingIn("sentence_embedding", features()))), denseName + " ");
    EXPECT_EQ(failingIn(auditOf(features().then("ReduceMean", {}))), denseName + " ");
    EXPECT_EQ(failingIn(auditOf(features().dense("b", Weights::random(6, 8, 9)))), denseName + " ");

    save("st", pooler);
    EXPECT_TRUE(auditOf(endingIn("sentence_embedding", features().dense("b", pooler))).ok());
    EXPECT_TRUE(auditOf(endingIn("pooler_output", features().dense("b", pooler))).ok());
}

TEST_F(SentenceModel, AGgufFileNeedsItsLaterModules) {
    transformer = {body.named("embed_tokens.weight")};
    save("st", dense);
    const auto auditOf = [&](const Tensors& held) {
        return auditModel("st", ggufFile(held, {{"gemma-embedding.block_count", 1}}));
    };
    EXPECT_TRUE(auditOf({body.named("token_embd.weight"), dense.named("dense_2.weight")}).ok());
    EXPECT_EQ(failingIn(auditOf({body.named("token_embd.weight")})), denseName + " ");
}

TEST_F(SentenceModel, ItsPoolingAndItsModulesActivationsAreSettings) {
    const auto saveWith = [&](const std::string& name, const std::string& pooling, const std::string& activation) {
        save(name, dense);
        folder.write(name + "/config.json", R"({"model_type": "bert", "transformers_version": "5.1"})");
        folder.write(name + "/1_Pooling/config.json", pooling);
        folder.write(name + "/2_Dense/config.json", R"({"activation_function": "torch.nn.)" + activation + "\"}");
    };
    const auto passes = [&](const std::string& pooling, const std::string& activation) {
        saveWith("copy", pooling, activation);
        return against("copy").ok();
    };
    transformer = {body.named("embed_tokens.weight")};
    saveWith("st", R"({"pooling_mode_cls_token": false, "pooling_mode_mean_tokens": true})", "Tanh");
    EXPECT_TRUE(passes(R"({"pooling_mode": "mean"})", "Tanh"));
    EXPECT_FALSE(passes(R"({"pooling_mode_cls_token": true})", "Tanh"));
    EXPECT_FALSE(passes(R"({"pooling_mode": "mean"})", "Identity"));
    std::filesystem::remove(folder.path() / "copy/modules.json");
    EXPECT_TRUE(std::ranges::all_of(against("copy").settings, &CheckedSetting::ok));
    for (const int type : {1, 2}) {
        const std::string gguf = ggufFile({body.named("token_embd.weight"), dense.named("dense_2.weight")},
                                          {{"gemma-embedding.block_count", 1}, {"gemma-embedding.pooling_type", type}});
        EXPECT_EQ(auditModel("st", gguf).ok(), type == 1);
    }
}

TEST_F(SentenceModel, AMalformedListOfModulesIsAnError) {
    save("st", dense);
    const auto errorWith = [&](const std::string& modules) {
        folder.write("st/modules.json", modules);
        return errorOf([&] { std::ignore = against("st"); });
    };
    EXPECT_CONTAINS(errorWith("{}"), "modules.json: its JSON is not a list of modules");
    EXPECT_CONTAINS(errorWith("[3]"), "a module has no \"type\"");
    EXPECT_CONTAINS(errorWith(R"([{"type": "Dense", "path": "a/../../b"}])"), "'a/../../b' lies outside its folder");
}

}  // namespace
}  // namespace layoutscope::auditing
