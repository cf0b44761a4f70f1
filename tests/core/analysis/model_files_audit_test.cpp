// Audits of a folder that holds a model in several files.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

class ModelFiles : public Auditing {
protected:
    using Files = std::map<std::string, std::string>;

    Audit auditFolder(const std::string& reference, const Files& files, const AuditOptions& options = {}) {
        const std::string run = std::to_string(++m_run);
        for (const auto& [name, contents] : files) folder.write(fmt::format("{}/{}", run, name), contents);
        return runAudit(openCheckpoint(folder.write(run + ".safetensors", reference)),
                        openCheckpoint(folder.path() / run), options);
    }
    /// Of these layers, in this order.
    [[nodiscard]] std::string graphOf(const std::vector<int>& places) const {
        OnnxBuilder graph;
        for (const int place : places)
            graph.dense(fmt::format("c{}", graph.latest().size()) + graph.latest(), layers.at(place)).then("Relu", {});
        return graph.file();
    }

    const std::array<Weights, 5> layers{Weights::random(8, 16, 1), Weights::random(12, 12, 2),
                                        Weights::random(12, 12, 3), Weights::random(12, 12, 4),
                                        Weights::random(4, 12, 5)};
    const std::string model =
        safetensorsFile({layers[0].named("encoder.layers.0.fc.weight"), layers[1].named("decoder.layers.0.fc.weight"),
                         layers[2].named("decoder.layers.1.fc.weight"), layers[3].named("decoder.layers.2.fc.weight"),
                         layers[4].named("decoder.last.weight")});
    const Files sound{{"encoder.onnx", graphOf({0})},
                      {"decoder.onnx", graphOf({1, 2, 3, 4})},
                      {"decoder_2.onnx", graphOf({1, 2, 3, 4})}};

private:
    int m_run = 0;
};

TEST_F(ModelFiles, AGgufFileKeepsItsArchitecturesRules) {
    const Weights norm = Weights::random(1, 16, 1);
    const auto passes = [&](float added) {
        const Weights held = changed(norm, [&](float value, auto, auto) { return value + added; });
        return auditFolder(safetensorsFile({norm.vector("model.layers.0.input_layernorm.weight")}),
                           {{"m.gguf", ggufFile({held.vector("blk.0.attn_norm.weight")}, {{"gemma2.block_count", 1}})}})
            .ok();
    };
    EXPECT_TRUE(passes(1));
    EXPECT_FALSE(passes(0));
}

TEST_F(ModelFiles, EachGraphIsCheckedByItself) {
    const Audit whole = auditFolder(model, sound);
    EXPECT_TRUE(whole.ok()) << textOf(whole);
    EXPECT_EQ(whole.pairs.size(), 9);
    EXPECT_CONTAINS(pairsOf(whole), "encoder.layers.0.fc.weight=encoder.onnx/c1x ");
    Files files = sound;
    files["decoder_2.onnx"] = graphOf({2, 1, 3, 4});
    EXPECT_EQ(failingIn(auditFolder(model, files)), "decoder.layers.0.fc.weight decoder.layers.1.fc.weight ");
    EXPECT_TRUE(auditFolder(model, files, {.ignored = {"decoder_2.onnx/*"}}).ok());
}

TEST_F(ModelFiles, ATensorIsLostIfNoFileHasItOrOneThatShould) {
    Files files = sound;
    files["decoder_2.onnx"] = graphOf({1, 2, 3});
    EXPECT_CONTAINS(textOf(auditFolder(model, files)), "fail decoder.last.weight: missing from decoder_2.onnx");
    files["decoder_2.onnx"] = graphOf({1, 2, 4});
    EXPECT_EQ(failingIn(auditFolder(model, files)), "decoder.layers.2.fc.weight ");
    files = sound;
    files.erase("encoder.onnx");
    EXPECT_EQ(failingIn(auditFolder(model, files)), "encoder.layers.0.fc.weight ");
}

TEST_F(ModelFiles, ASavedAuditIsExpectedAgain) {
    const Audit again = auditFolder(model, sound, {conventionOf(auditFolder(model, sound))});
    EXPECT_TRUE(again.ok()) << textOf(again);
    EXPECT_EQ(std::ranges::count(again.pairs, PairedBy::Convention, &Pair::how), 9);
}

TEST_F(ModelFiles, AModuleThatIsLostWholeIsNamed) {
    Tensors tensors{layers[0].named("text.fc.weight")};
    for (unsigned i = 0; i < 5; ++i)
        tensors.push_back(Weights::random(3, 3, i).named(fmt::format("vision.h.{}.weight", i)));
    const Audit result = auditFiles(safetensorsFile(tensors), graphOf({0}));
    EXPECT_FALSE(result.ok());
    EXPECT_CONTAINS(
        textOf(result),
        "note nothing of vision arrived. If other files hold that, audit their folder, or add --ignore 'vision*'");
}

TEST_F(ModelFiles, OnlyADecoderWithACacheMayLackTheKeysOfItsCrossAttention) {
    const std::string reference = safetensorsFile({layers[1].named("decoder.layers.0.encoder_attn.q_proj.weight"),
                                                   layers[2].named("decoder.layers.0.encoder_attn.k_proj.weight")});
    OnnxBuilder whole;
    whole.dense("q", layers[1]).from("x").dense("k", layers[2]);
    const auto failing = [&](const std::vector<std::string>& inputs) {
        OnnxBuilder next;
        for (const std::string& name : inputs) next.input(name);
        const std::string lacking = next.dense("q", layers[1]).then("Concat", inputs).file();
        return failingIn(auditFolder(reference, {{"first.onnx", whole.file()}, {"next.onnx", lacking}}));
    };
    EXPECT_EQ(failing({"keys", "values", "encoder_keys", "encoder_values"}), "");
    EXPECT_EQ(failing({"encoded"}), "decoder.layers.0.encoder_attn.k_proj.weight ");
}

TEST_F(ModelFiles, AProjectorsFolderNeedsItsLanguageModel) {
    const Weights norm = Weights::random(1, 16, 1);
    const std::string reference = safetensorsFile(
        {norm.vector("vision_model.post_layernorm.weight"), layers[0].named("model.embed_tokens.weight")});
    Files files{{"mmproj.gguf", ggufFile({norm.vector("v.post_ln.weight")}, {{"clip.vision.block_count", 1}})}};
    EXPECT_CONTAINS(textOf(auditFolder(reference, files)), "a projector alone");
    files["m.gguf"] = ggufFile({layers[0].named("token_embd.weight")}, {{"qwen2.block_count", 1}});
    EXPECT_TRUE(auditFolder(reference, files).ok());
}

TEST_F(ModelFiles, OnlyNarrowsEachFile) {
    Files files = sound;
    files["decoder_2.onnx"] = graphOf({1, 2, 3});
    EXPECT_TRUE(auditFolder(model, files, {.only = "decoder.layers.*"}).ok());
    EXPECT_EQ(failingIn(auditFolder(model, files, {.only = "decoder.*"})), "decoder.last.weight ");
}

TEST_F(ModelFiles, IgnoringAFileLeavesWhatOnlyItHeldLost) {
    EXPECT_EQ(failingIn(auditFolder(model, sound, {.ignored = {"*encoder.onnx*"}})), "encoder.layers.0.fc.weight ");
}

TEST_F(ModelFiles, TheReferenceMayBeSuchAFolder) {
    for (const auto& [name, contents] : sound) folder.write("graphs/" + name, contents);
    const Audit whole = auditModel("graphs", model);
    EXPECT_TRUE(whole.ok()) << textOf(whole);
    EXPECT_FALSE(auditModel("graphs", safetensorsFile({layers[0].named("encoder.layers.0.fc.weight")})).ok());
}

TEST_F(ModelFiles, AHeadThatOneFileHasIsNotTiedToAnothersEmbedding) {
    const std::array tables{Weights::random(40, 8, 1), Weights::random(40, 8, 2)};
    for (const std::string name : {"encoder", "decoder"}) {
        OnnxBuilder graph;
        graph.constant("no_keys", {0, 4}, {});
        graph.from(graph.node("Gather", {graph.constant("embed_tokens.weight", {40, 8}, tables[0].values), "x"}, "e"));
        graph.dense("w", layers[0].transposed());
        if (name == "decoder") graph.from("e").dense("h", tables[1]);
        folder.write("graphs/" + name + ".onnx", graph.file());
    }
    const auto passes = [&](const Weights& head) {
        return auditModel("graphs",
                          safetensorsFile({tables[0].named("embed_tokens.weight"),
                                           layers[0].transposed().named("fc.weight"), head.named("lm_head.weight")}))
            .ok();
    };
    EXPECT_TRUE(passes(tables[1]));
    EXPECT_FALSE(passes(tables[0]));
}

TEST_F(ModelFiles, GgufFilesOfOtherNamesGoByTheirArchitecture) {
    const auto fileOf = [&](int place) {
        return ggufFile({layers.at(place).named("blk.0.ffn_up.weight")}, {{"qwen2.block_count", 1}});
    };
    for (const char* name : {"a/one.gguf", "a/two.gguf", "b/x.gguf", "b/y.gguf", "b/z.gguf"})
        folder.write(name, fileOf(1));
    const auto failing = [&] {
        const Audit result = runAudit(openCheckpoint(folder.path() / "a"), openCheckpoint(folder.path() / "b"));
        return std::pair(result.ok(), failingIn(result));
    };
    EXPECT_TRUE(failing().first);
    folder.write("b/z.gguf", fileOf(2));
    EXPECT_EQ(failing().second, "one.gguf/blk.0.ffn_up.weight ");
}

TEST_F(ModelFiles, AFileLacksAChosenTensorEvenIfItHasNoOther) {
    Files files = sound;
    EXPECT_TRUE(auditFolder(model, files, {.only = "decoder.last.*"}).ok());
    files["decoder_2.onnx"] = graphOf({1, 2, 3});
    EXPECT_EQ(failingIn(auditFolder(model, files, {.only = "decoder.last.*"})), "decoder.last.weight ");
    EXPECT_TRUE(auditFolder(model, files, {.only = "encoder.*"}).ok());
}

TEST_F(ModelFiles, AMergedDecoderNeedsNoPartner) {
    folder.write("a/encoder.onnx", graphOf({0}));
    for (const char* name : {"a/decoder.onnx", "a/decoder_merged.onnx"}) folder.write(name, graphOf({1, 2, 3, 4}));
    folder.write("b/encoder_quantized.onnx", graphOf({0}));
    const auto failing = [&](const std::vector<int>& decoder) {
        folder.write("b/decoder_quantized.onnx", graphOf(decoder));
        const Audit result = runAudit(openCheckpoint(folder.path() / "a"), openCheckpoint(folder.path() / "b"));
        EXPECT_EQ(result.parts.size(), 4);
        return result.unpairedReferences.size();
    };
    EXPECT_EQ(failing({1, 2, 3, 4}), 0);
    EXPECT_EQ(failing({1, 2, 3}), 1);
}

TEST_F(ModelFiles, SeveralDecodersMayBecomeOneInAnotherFormat) {
    for (const auto& [name, contents] : sound) folder.write("onnx/" + name, contents);
    const auto passes = [&](const std::vector<int>& decoder) {
        const std::string run = fmt::format("ov{}", decoder.size());
        for (const auto& [name, places] : {std::pair("encoder", std::vector{0}), {"decoder", decoder}}) {
            samples::OpenVinoModel graph;
            for (int value = graph.input(); const int place : places) {
                const Weights& weight = layers.at(place);
                const int constant = graph.constant(fmt::format("w{}", place), "f32", {weight.rows, weight.columns},
                                                    samples::floats(weight.values));
                value = graph.layer("ReLU", {graph.layer("MatMul", {value, constant}, R"(transpose_b="true")")});
            }
            folder.write(fmt::format("{}/openvino_{}.bin", run, name), graph.weights);
            folder.write(fmt::format("{}/openvino_{}.xml", run, name), graph.xml());
        }
        return runAudit(openCheckpoint(folder.path() / "onnx"), openCheckpoint(folder.path() / run)).ok();
    };
    EXPECT_TRUE(passes({1, 2, 3, 4}));
    EXPECT_FALSE(passes({1, 2, 4}));
}

}  // namespace
}  // namespace layoutscope::auditing
