// Settings and learned numbers that a graph holds only as arithmetic between its layers.

#include <fmt/core.h>

#include <numbers>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

struct Attention {
    float onQueries = 1;
    float divisor = 2;
    float cap = 0;
    std::int64_t headWidth = 4;
    bool scalesByShape = false;
    bool reshapesKeys = false;
};

class SpelledSettings : public Auditing {
protected:
    void save(const std::string& settings, const Tensors& tensors) {
        folder.write("m/model.safetensors", safetensorsFile(tensors));
        folder.write("m/config.json", "{" + settings + "}");
    }
    void saveAttention(const std::string& settings, const std::string& block = "h.0") {
        save(R"("hidden_size": 8, "num_attention_heads": 2, )" + settings,
             {layers[0].named(block + ".q_proj.weight"), layers[1].named(block + ".k_proj.weight")});
    }

    static void applyCap(OnnxBuilder& graph, float cap) {
        if (cap != 0) graph.then("Div", {graph.constant("cap", {}, {cap})}).then("Tanh", {}).then("Mul", {"cap"});
    }

    [[nodiscard]] std::string graphOf(const Attention& attention) const {
        OnnxBuilder graph;
        graph.input("cosines");
        graph.integers("heads", {1, -1, 8 / attention.headWidth, attention.headWidth});
        const auto rotated = [&](const std::string& name, const Weights& weight) {
            graph.from("x").dense(name, weight).then("Reshape", {"heads"});
            const std::string heads = graph.then("Transpose", {}, permutation({0, 2, 1, 3})).latest();
            const std::string turned = graph.node("Mul", {heads, "cosines"}, name + "_turned");
            return graph.then("Neg", {}).then("Mul", {"cosines"}).then("Add", {turned}).latest();
        };
        rotated("k", layers[1]);
        const std::string keys = attention.reshapesKeys
                                     ? graph.then("Reshape", {graph.integers("turned", {1, 2, 4, 10})}).latest()
                                     : graph.then("Transpose", {}, permutation({0, 1, 3, 2})).latest();
        rotated("q", layers[0]);
        const std::string square = graph.constant("square", {}, {attention.onQueries * attention.onQueries});
        const std::string shape = graph.node("Shape", {keys}, "shape");
        graph.then("Mul", {graph.node("Sqrt", {attention.scalesByShape ? shape : square}, "root")});
        graph.then("MatMul", {keys}).then("Div", {graph.constant("divisor", {}, {attention.divisor})});
        applyCap(graph, attention.cap);
        return graph.then("Softmax", {}).file();
    }
    [[nodiscard]] Audit auditOf(const Attention& attention) { return auditModel("m", graphOf(attention)); }

    const std::array<Weights, 3> layers{Weights::random(8, 8, 1), Weights::random(8, 8, 2), Weights::random(8, 8, 3)};
};

TEST_F(SpelledSettings, ScoresAreDividedByTheRootOfAHeadsWidth) {
    saveAttention(R"("model_type": "opt")");
    EXPECT_TRUE(auditOf({}).ok());
    EXPECT_TRUE(auditOf({.onQueries = 0.5F, .divisor = 1}).ok());
    EXPECT_TRUE(auditOf({.divisor = 1, .scalesByShape = true}).ok());
    EXPECT_CONTAINS(textOf(auditOf({.onQueries = 0.5F})),
                    "fail attention.scale is 0.25, but the reference's scale on the scores is 0.5");
    EXPECT_FALSE(auditOf({.divisor = 1}).ok());
    EXPECT_CONTAINS(textOf(auditOf({.headWidth = 2})), "fail attention.head_width is 2");
    saveAttention(R"("model_type": "gpt_neo")");
    EXPECT_TRUE(auditOf({.divisor = 1}).ok());
}

TEST_F(SpelledSettings, EachPartAndBlockHasItsOwnScale) {
    const Attention narrow{.divisor = std::numbers::sqrt2_v<float>, .headWidth = 2};
    const std::string bart = R"("model_type": "bart", "encoder_attention_heads": 2, "decoder_attention_heads": 4)";
    const std::string clip = R"("model_type": "clip", "vision_config": {"model_type": "clip_vision_model",
                                "hidden_size": 8, "num_attention_heads": 4})";
    for (const auto& [settings, block] :
         {std::pair(bart, "encoder.layers.0"), {bart, "decoder.layers.0"}, {clip, "vision_model.layers.0"}}) {
        saveAttention(settings, block);
        EXPECT_EQ(auditOf({}).ok(), block[0] == 'e') << block;
        EXPECT_EQ(auditOf(narrow).ok(), block[0] != 'e') << block;
    }
    saveAttention(R"("model_type": "gpt2", "scale_attn_by_inverse_layer_idx": true)", "h.2");
    EXPECT_TRUE(auditOf({.divisor = 6}).ok());
    EXPECT_FALSE(auditOf({}).ok());
}

TEST_F(SpelledSettings, AVisionTowerHasItsOwnActivation) {
    save(R"("hidden_act": "relu", "vision_config": {"hidden_act": "relu"})",
         {layers[0].named("text_model.layers.0.mlp.fc1.weight"),
          layers[1].named("vision_model.layers.0.mlp.fc1.weight"), layers[2].named("projection.weight")});
    const auto passes = [&](const std::string& op) {
        OnnxBuilder graph;
        graph.dense("a", layers[0]).then("Relu", {}).dense("b", layers[1]).then(op, {}).dense("c", layers[2]);
        return auditModel("m", graph.file()).ok();
    };
    EXPECT_TRUE(passes("Relu"));
    EXPECT_FALSE(passes("Gelu"));
}

TEST_F(SpelledSettings, KeysMustBeTransposedAndNotJustReshaped) {
    saveAttention(R"("model_type": "own")");
    EXPECT_TRUE(auditOf({}).ok());
    EXPECT_CONTAINS(textOf(auditOf({.reshapesKeys = true})), "fail attention.keys is only reshaped");
}

TEST_F(SpelledSettings, AStatedFactorMayGoIntoItsLayerButOnlyOnce) {
    save(R"("model_type": "granite", "logits_scaling": 8, "residual_multiplier": 0.25)",
         {layers[0].named("model.embed_tokens.weight"), layers[1].named("model.layers.0.mlp.down_proj.weight")});
    const auto passes = [&](std::array<float, 2> inWeights, std::array<float, 2> applied) {
        OnnxBuilder graph;
        graph.from(graph.node("Gather", {graph.constant("table", {8, 8}, layers[0].values), "x"}, "stream"));
        graph.dense("down", times(layers[1], inWeights[0])).then("Mul", {graph.constant("a", {}, {applied[0]})});
        graph.then("Add", {"stream"}).dense("head", times(layers[0], inWeights[1]));
        return auditModel("m", graph.then("Mul", {graph.constant("b", {}, {applied[1]})}).file()).ok();
    };
    EXPECT_TRUE(passes({1, 1}, {0.25F, 0.125F}));
    EXPECT_TRUE(passes({0.25F, 0.125F}, {1, 1}));
    EXPECT_FALSE(passes({1, 1}, {1, 0.125F}));
    EXPECT_FALSE(passes({0.25F, 1}, {0.25F, 0.125F}));
    EXPECT_FALSE(passes({1, 0.125F}, {0.25F, 0.125F}));
}

TEST_F(SpelledSettings, AVisionTowerMayEndAtTheLayerThatIsTaken) {
    Tensors tower;
    for (int i = 0; i < 3; ++i) tower.push_back(layers.at(i).named(fmt::format("vision_tower.layers.{}.fc.weight", i)));
    const auto passes = [&](int taken) {
        save(fmt::format(R"("vision_feature_layer": {}, "vision_config": {{"num_hidden_layers": 3}})", taken), tower);
        return auditModel("m", OnnxBuilder().dense("a", layers[0]).dense("b", layers[1]).file()).ok();
    };
    EXPECT_TRUE(passes(-2));
    EXPECT_TRUE(passes(2));
    EXPECT_FALSE(passes(-1));
}

TEST_F(SpelledSettings, AGraphThatIsGivenFirstIsHeldToTheOthersConfig) {
    saveAttention(R"("model_type": "opt")");
    const auto passes = [&](const std::string& name, const Attention& attention) {
        return runAudit(openCheckpoint(folder.write(name, graphOf(attention))), openCheckpoint(folder.path() / "m"))
            .ok();
    };
    EXPECT_TRUE(passes("right", {}));
    EXPECT_FALSE(passes("wrong", {.divisor = 4}));
}

TEST_F(SpelledSettings, ACapOnTheScoresIsTheStatedOneOrIsNotedAsLeftOut) {
    saveAttention(R"("model_type": "opt", "attn_logit_softcapping": 50)");
    EXPECT_TRUE(auditOf({.cap = 50}).ok());
    EXPECT_FALSE(auditOf({.cap = 30}).ok());
    EXPECT_TRUE(auditOf({}).ok());
    EXPECT_CONTAINS(textOf(auditOf({})), "note attention.softcap is none");
    EXPECT_CONTAINS(textOf(auditFiles(graphOf({.cap = 50}), graphOf({}))), "fail attention.softcap is none");
}

TEST_F(SpelledSettings, LogitsKeepTheirFactorAndTheirCap) {
    const auto passes = [&](const std::string& settings, float factor, float cap) {
        save(settings, {layers[0].named("lm_head.weight")});
        OnnxBuilder graph;
        graph.dense("head", layers[0]).then("Mul", {graph.constant("factor", {}, {factor})});
        applyCap(graph, cap);
        return auditModel("m", graph.file()).ok();
    };
    EXPECT_TRUE(passes(R"("final_logit_softcapping": 30)", 1, 30));
    EXPECT_FALSE(passes(R"("final_logit_softcapping": 30)", 1, 0));
    EXPECT_TRUE(passes(R"("model_type": "granite", "logits_scaling": 8)", 0.125F, 0));
    EXPECT_FALSE(passes(R"("model_type": "granite", "logits_scaling": 8)", 8, 0));
    EXPECT_TRUE(passes(R"("model_type": "cohere", "logit_scale": 0.25)", 0.25F, 0));
    EXPECT_FALSE(passes(R"("model_type": "cohere", "logit_scale": 0.25)", 1, 0));
}

TEST_F(SpelledSettings, UnitsRunSideBySideOnlyIfTheReferencesDo) {
    const auto blockOf = [&](bool parallel) {
        OnnxBuilder graph;
        const std::string sum = graph.dense("a", layers[0]).then("Add", {"x"}).latest();
        return graph.from(parallel ? "x" : sum).dense("b", layers[1]).then("Add", {sum}).file();
    };
    for (const bool stated : {false, true}) {
        save(fmt::format(R"("use_parallel_residual": {})", stated),
             {layers[0].named("h.0.attn.o_proj.weight"), layers[1].named("h.0.mlp.down_proj.weight")});
        for (const bool parallel : {false, true}) {
            EXPECT_EQ(auditModel("m", blockOf(parallel)).ok(), stated == parallel);
            EXPECT_EQ(auditFiles(blockOf(stated), blockOf(parallel)).ok(), stated == parallel);
        }
    }
}

TEST_F(SpelledSettings, ALearnedNumberRunsInItsOwnBlock) {
    const std::array alphas{0.3F, 0.6F, 0.9F};
    Tensors model;
    for (int i = 0; i < 3; ++i) {
        model.push_back(layers.at(i).named(fmt::format("blocks.{}.fc.weight", i)));
        model.push_back({fmt::format("blocks.{}.alpha", i), "F32", {1}, floats({alphas.at(i)})});
    }
    const auto failing = [&](const std::array<int, 3>& order) {
        OnnxBuilder graph;
        for (int i = 0; i < 3; ++i) {
            graph.dense(fmt::format("w{}", i), layers.at(i)).then("Relu", {});
            graph.then("Mul", {graph.constant(fmt::format("c{}", i), {1}, {alphas.at(order.at(i))})}).then("Relu", {});
        }
        return failingIn(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_EQ(failing({0, 1, 2}), "");
    EXPECT_EQ(failing({2, 1, 0}), "blocks.0.alpha blocks.2.alpha ");
}

TEST_F(SpelledSettings, ALearnedNumberMayGoIntoALayerButOnlyOnce) {
    const Weights bias = Weights::random(1, 8, 4);
    const auto passes = [&](const std::vector<float>& learned, const std::vector<std::array<float, 3>>& copies) {
        Tensors model{layers[0].named("fc.weight"), {"fc.bias", "F32", {8}, floats(bias.values)}};
        for (const float each : learned)
            model.push_back({fmt::format("scales.{}.scale", model.size() - 2), "F32", {}, floats({each})});
        OnnxBuilder graph;
        for (int i = 0; const auto& [onWeight, onBias, after] : copies) {
            const std::string name = fmt::format("c{}", i++);
            graph.from("x").dense(name, times(layers[0], onWeight));
            graph.then("Add", {graph.constant(name + "b", {8}, times(bias, onBias).values)});
            if (after != 1) graph.then("Mul", {graph.constant(name + "f", {}, {after})});
        }
        return auditFiles(safetensorsFile(model), graph.file()).ok();
    };
    EXPECT_TRUE(passes({1.25F}, {{1.25F, 1.25F, 1}}));
    EXPECT_TRUE(passes({1.25F}, {{0.8F, 0.8F, 1}}));
    EXPECT_TRUE(passes({1.25F, 0.5F}, {{1.25F, 1.25F, 1}, {0.5F, 0.5F, 1}}));
    EXPECT_FALSE(passes({1.25F}, {{1, 1, 1}}));
    EXPECT_FALSE(passes({1.25F}, {{1.25F, 1, 1}}));
    EXPECT_FALSE(passes({1.25F}, {{1.26F, 1.26F, 1}}));
    EXPECT_FALSE(passes({1.25F}, {{1.25F, 1.25F, 1.25F}}));
    EXPECT_FALSE(passes({1.25F, 0.5F}, {{1.25F, 1.25F, 1}, {1.25F, 1.25F, 1}}));
}

}  // namespace
}  // namespace layoutscope::auditing
