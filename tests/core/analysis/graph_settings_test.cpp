// Audits of the numbers that a graph holds and a checkpoint leaves to its config: a rope's, and the norms' epsilon.

#include <fmt/core.h>

#include "tests/core/analysis/audit_fixture.h"
#include "tests/core/analysis/graph_builder.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class GraphSettings : public Auditing {
protected:
    /// The failure, or "ok". The model is the scale of one norm.
    std::string verdictWith(const std::string& config, const std::string& graph, bool graphFirst = false) {
        const std::string run = std::to_string(++m_run);
        folder.write(run + "/config.json", "{" + config + "}");
        const auto model =
            openCheckpoint(folder.write(run + "/model.safetensors", safetensorsFile({scale.vector("g")})));
        const auto exported = openCheckpoint(folder.path() / graph);
        const Audit result = graphFirst ? runAudit(exported, model) : runAudit(model, exported);
        return result.ok() ? "ok" : textOf(result).substr(0, textOf(result).find('\n'));
    }

    /// These return the name of the file.
    std::string saved(OnnxBuilder& graph) {
        const std::string name = fmt::format("{}.onnx", ++m_run);
        folder.write(name, graph.then("Mul", {graph.constant("g", {16}, scale.values)}).file());
        return name;
    }
    std::string turningBy(const std::vector<float>& frequencies, float gain = 1) {
        OnnxBuilder graph;
        return saved(graph.then("Mul", {graph.constant("f", {std::ssize(frequencies)}, frequencies)})
                         .then("Cos", {})
                         .then("Mul", {graph.constant("k", {}, {gain})})
                         .then("Neg", {}));
    }
    std::string withSinesOf(const std::vector<float>& frequencies, float gain = 1) {
        std::vector<float> sines;
        std::vector<float> cosines;
        for (const float position : {0.0F, 1.0F, 2.0F, 3.0F, 4.0F}) {
            for (int i = 0; i < 8; ++i) {
                sines.push_back(gain * std::sin(frequencies[i % 4] * position));
                cosines.push_back(gain * std::cos(frequencies[i % 4] * position));
            }
        }
        OnnxBuilder graph;
        graph.then("Mul", {graph.constant("cosines", {1, 5, 8}, cosines)}).then("Neg", {});
        return saved(graph.then("Mul", {graph.constant("sines", {1, 5, 8}, sines)}).then("Neg", {}));
    }
    std::string rmsNormWith(float epsilon) {
        OnnxBuilder graph;
        return saved(graph.then("ReduceMean", {}).then("Add", {graph.constant("e", {}, {epsilon})}).then("Sqrt", {}));
    }
    std::string openVinoNormWith(const std::string& epsilon) {
        OpenVinoModel graph;
        const int axes = graph.constant("axes", "i64", {1}, bytesOf<std::int64_t>({-1}));
        const int normed = graph.layer("MVN", {graph.input(), axes}, R"(eps_mode="INSIDE_SQRT" eps=")" + epsilon + '"');
        graph.layer("Multiply", {normed, graph.constant("s", "f32", {1, 16}, floats(scale.values))});
        const std::string name = std::to_string(++m_run);
        folder.write(name + ".bin", graph.weights);
        folder.write(name + ".xml", graph.xml());
        return name + ".xml";
    }

    const Weights scale = positive(16, 1);
    /// A base of 10,000 for 8 values.
    const std::vector<float> usual{1, 0.1F, 0.01F, 0.001F};

private:
    int m_run = 0;
};

TEST_F(GraphSettings, ARopeMustTurnByTheConfigsBase) {
    for (const std::string& graph : {turningBy(usual), withSinesOf(usual)}) {
        EXPECT_EQ(verdictWith(R"("rope_theta": 10000)", graph), "ok");
        EXPECT_EQ(verdictWith(R"("rope_parameters": {"rope_theta": 1e5})", graph),
                  "fail rope base in the graph is about 10000, unscaled, but the reference's "
                  "rope_parameters.rope_theta is 100000");
        EXPECT_EQ(verdictWith(R"("rope_theta": 10000)", graph, true), "ok");
        EXPECT_CONTAINS(verdictWith(R"("rope_theta": 500)", graph, true), "fail rope_theta is 500");
        EXPECT_EQ(verdictWith(R"("vocab_size": 3)", graph), "ok");
    }
    EXPECT_CONTAINS(verdictWith(R"("rope_theta": 1e5)", turningBy({1, 0.1F, 0.01F, 0.001F, 1, 0.1F, 0.01F, 0.001F})),
                    "about 10000,");
    EXPECT_CONTAINS(verdictWith(R"("rope_theta": 10000)", turningBy({0.001F, 0.01F, 0.1F, 1})), "fail rope base");
    // As bfloat16 holds them.
    EXPECT_EQ(verdictWith(R"("rope_theta": 10000)", turningBy({1, 0.100098F, 0.0100098F, 0.00099945F})), "ok");
}

TEST_F(GraphSettings, ARopeMustBeScaledAsTheConfigSays) {
    // The last two are those of Transformers.
    const std::vector<std::pair<std::string, std::vector<float>>> ropes{
        {R"("type": "linear", "factor": 4)", {0.25F, 0.025F, 0.0025F, 0.00025F}},
        {R"("type": "longrope", "short_factor": [1, 2, 2, 4], "long_factor": [1, 4, 5, 8])",
         {1, 0.025F, 0.002F, 0.000125F}},
        {R"("rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 2048)",
         {1, 0.1F, 0.00625F, 0.00025F}},
        {R"("rope_type": "llama3", "factor": 8, "original_max_position_embeddings": 2048)",
         {1, 0.1F, 0.0078402F, 0.000125F}}};
    for (const auto& [scaling, frequencies] : ropes) {
        const std::string config = R"("rope_theta": 10000, "rope_scaling": {)" + scaling + "}";
        const bool isYarn = scaling.find("yarn") != std::string::npos;
        EXPECT_EQ(verdictWith(config, turningBy(frequencies, isYarn ? 1.1386F : 1)), "ok") << scaling;
        EXPECT_EQ(verdictWith(config, withSinesOf(frequencies)) == "ok", !isYarn) << scaling;
        EXPECT_EQ(verdictWith(config, withSinesOf(frequencies, isYarn ? 1.1386F : 1)), "ok") << scaling;
        EXPECT_CONTAINS(verdictWith(config, turningBy(usual)), " scaling");
        EXPECT_TRUE(verdictWith(R"("rope_theta": 10000)", withSinesOf(frequencies)).starts_with("fail")) << scaling;
    }
}

TEST_F(GraphSettings, ARopeMustCoverItsShareOfAHeadAndEachKindOfLayer) {
    const std::string graph = turningBy(usual);
    EXPECT_EQ(verdictWith(R"("rope_theta": 10000, "head_dim": 16, "partial_rotary_factor": 0.5)", graph), "ok");
    EXPECT_CONTAINS(verdictWith(R"("rope_theta": 10000, "head_dim": 8, "partial_rotary_factor": 0.75)", graph),
                    "for 6 values of a head");
    const std::string gemma = R"("rope_theta": 1e6, "rope_local_base_freq": 10000)";
    EXPECT_CONTAINS(verdictWith(gemma, graph), "rope_theta is 1000000");
    EXPECT_EQ(verdictWith(gemma + R"(, "layer_types": ["sliding_attention"])", graph), "ok");
}

TEST_F(GraphSettings, TheFirstLayersRopeMustBeAppliedFirst) {
    OnnxBuilder graph;
    graph.node("Cos", {graph.node("Mul", {"x", graph.constant("h", {2}, {1, 0.001F})}, "b")}, "global");
    graph.node("Cos", {graph.node("Mul", {"x", graph.constant("f", {4}, usual)}, "a")}, "local");
    const std::string name = "ropes.onnx";
    folder.write(name, graph.then("Mul", {graph.constant("g", {16}, scale.values)})
                           .then("Mul", {"local"})
                           .then("Mul", {"global"})
                           .file());
    const auto verdictFor = [&](const std::string& kinds) {
        return verdictWith(R"("rope_theta": 1e6, "rope_local_base_freq": 1e4, "layer_types": )" + kinds, name);
    };
    EXPECT_EQ(verdictFor(R"(["sliding_attention", "full_attention"])"), "ok");
    EXPECT_CONTAINS(verdictFor(R"(["full_attention", "sliding_attention"])"),
                    "fail rope base in the graph for those layers");
}

TEST_F(GraphSettings, ARotaryTableIsCheckedWholeAndInItsPlace) {
    const auto verdictFor = [&](bool exchanges, float damage, float gain = 1, float sineDamage = 0) {
        std::array<std::vector<float>, 2> tables;
        for (int i = 0; i < 40 * 8; ++i) {
            const int position = i / 8;
            tables[0].push_back(gain * std::cos(usual[i % 4] * static_cast<float>(position)));
            tables[1].push_back(std::sin(usual[i % 4] * static_cast<float>(position)));
        }
        tables[0][30 * 8 + 2] += damage;
        tables[1][8 + 6] += sineDamage;
        OnnxBuilder graph;
        graph.node("Mul", {"x", graph.constant("a", {1, 40, 8}, tables.at(exchanges ? 1 : 0))}, "kept");
        graph.then("Neg", {})
            .then("Concat", {"x"})
            .then("Mul", {graph.constant("b", {1, 40, 8}, tables.at(exchanges ? 0 : 1))});
        return verdictWith(R"("rope_theta": 10000)", saved(graph.then("Add", {"kept"})));
    };
    EXPECT_EQ(verdictFor(false, 0), "ok");
    EXPECT_CONTAINS(verdictFor(false, 0.1F), "fail a is wrong near position 30");
    EXPECT_CONTAINS(verdictFor(false, 0, 1.1F), "fail a is scaled alone");
    EXPECT_CONTAINS(verdictFor(false, 0, 1, 1), "fail b is wrong near position");
    EXPECT_CONTAINS(verdictFor(true, 0), "fail b is a table of cosines");
}

TEST_F(GraphSettings, IgnoringOneLayersEpsilonLeavesTheOthersChecked) {
    const auto graphOf = [&](float epsilon) {
        OnnxBuilder graph;
        for (const unsigned layer : {0U, 1U, 2U})
            graph.then("LayerNormalization",
                       {graph.constant(fmt::format("n{}.weight", layer), {16}, positive(16, layer).values)},
                       onnxFloatAttribute("epsilon", epsilon));
        return graph.file();
    };
    EXPECT_CONTAINS(textOf(auditFiles(graphOf(1e-5F), graphOf(1e-3F), {.ignored = {"n0.epsilon"}})),
                    "fail n1.epsilon is 0.001 (as in 1 more layer)");
    EXPECT_TRUE(auditFiles(graphOf(1e-5F), graphOf(1e-3F), {.ignored = {"*.epsilon"}}).ok());
}

TEST_F(GraphSettings, ACheckpointNeedsNoMaskOfTheGraphThatItCameFrom) {
    const auto verdictAdding = [&](float value) {
        OnnxBuilder graph;
        return verdictWith("", saved(graph.then("Add", {graph.constant("m", {2, 2}, {0, value, 0, 0})})), true);
    };
    EXPECT_EQ(verdictAdding(-1e9F), "ok");
    EXPECT_EQ(verdictAdding(-1), "fail m: only in the reference");
}

TEST_F(GraphSettings, SomeNormMustHaveTheConfigsEpsilon) {
    for (const std::string& graph : {rmsNormWith(1e-5F), openVinoNormWith("9.9999997e-06")}) {
        EXPECT_EQ(verdictWith(R"("rms_norm_eps": 1e-5)", graph), "ok");
        EXPECT_EQ(verdictWith(R"("layer_norm_eps": 1e-12, "batch_norm_eps": 1e-5)", graph),
                  "fail epsilon in the graph's norms is 1e-05, but the reference's layer_norm_eps is 1e-12");
        EXPECT_CONTAINS(verdictWith(R"("rms_norm_eps": 1e-6)", graph, true), "fail rms_norm_eps is 1e-06");
        EXPECT_EQ(verdictWith(R"("layer_norm_eps": 1e-6, "model_type": "segformer")", graph), "ok");
    }
}

TEST_F(GraphSettings, ANormThatFixesItsEpsilonHasAUsualOneInEveryBlock) {
    const auto passes = [&](const std::array<float, 4>& epsilons) {
        Tensors model;
        OnnxBuilder graph;
        for (unsigned i = 0; i < 4; ++i) {
            const std::string name = fmt::format("h.{}.{}_norm.weight", i / 2, i % 2 == 0 ? "input" : "latent");
            model.push_back(positive(16, i).vector(name));
            graph.then("LayerNormalization", {graph.constant(name, {16}, positive(16, i).values)},
                       onnxFloatAttribute("epsilon", epsilons.at(i)));
        }
        folder.write("m/config.json", R"({"rms_norm_eps": 1e-5})");
        folder.write("m/model.safetensors", safetensorsFile(model));
        return auditModel("m", graph.file()).ok();
    };
    EXPECT_TRUE(passes({1e-5F, 1e-6F, 1e-5F, 1e-6F}));
    EXPECT_FALSE(passes({1e-5F, 1e-3F, 1e-5F, 1e-3F}));
    EXPECT_FALSE(passes({1e-5F, 1e-6F, 1e-6F, 1e-6F}));
}

TEST_F(GraphSettings, AnOptimiserMayTurnFrequenciesIntoTables) {
    const auto source = openCheckpoint(folder.path() / turningBy(usual));
    EXPECT_TRUE(runAudit(source, openCheckpoint(folder.path() / withSinesOf(usual))).ok());
    EXPECT_FALSE(runAudit(source, openCheckpoint(folder.path() / withSinesOf({1, 0.2F, 0.04F, 0.008F}))).ok());
}

TEST_F(GraphSettings, ANormKeepsItsEpsilonInAnotherFormat) {
    const auto source = openCheckpoint(folder.path() / rmsNormWith(1e-6F));
    EXPECT_TRUE(runAudit(source, openCheckpoint(folder.path() / openVinoNormWith("1e-06"))).ok());
    EXPECT_CONTAINS(textOf(runAudit(source, openCheckpoint(folder.path() / openVinoNormWith("1e-05")))),
                    "epsilon is 1e-05");
}

}  // namespace
}  // namespace layoutscope::auditing
