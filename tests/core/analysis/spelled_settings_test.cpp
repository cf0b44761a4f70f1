// Settings and learned numbers that a graph holds only as arithmetic between its layers.

#include <fmt/core.h>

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
};

class SpelledSettings : public Auditing {
protected:
    void save(const std::string& settings, const Tensors& tensors) {
        folder.write("m/model.safetensors", safetensorsFile(tensors));
        folder.write("m/config.json", "{" + settings + "}");
    }
    void saveAttention(const std::string& settings) {
        save(R"("hidden_size": 8, "num_attention_heads": 2, )" + settings,
             {layers[0].named("h.0.q_proj.weight"), layers[1].named("h.0.k_proj.weight")});
    }

    static void applyCap(OnnxBuilder& graph, float cap) {
        if (cap != 0) graph.then("Div", {graph.constant("cap", {}, {cap})}).then("Tanh", {}).then("Mul", {"cap"});
    }

    [[nodiscard]] std::string graphOf(const Attention& attention) const {
        OnnxBuilder graph;
        graph.input("cosines");
        graph.integers("heads", {1, -1, 8 / attention.headWidth, attention.headWidth});
        const auto rotated = [&](const std::string& name, const Weights& weight) {
            std::string axes;
            for (const int axis : {0, 2, 1, 3}) axes += number(8, axis);
            graph.from("x").dense(name, weight).then("Reshape", {"heads"});
            const std::string heads = graph.then("Transpose", {}, nested(5, nested(1, "perm") + axes)).latest();
            const std::string turned = graph.node("Mul", {heads, "cosines"}, name + "_turned");
            return graph.then("Neg", {}).then("Mul", {"cosines"}).then("Add", {turned}).latest();
        };
        const std::string keys = rotated("k", layers[1]);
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

TEST_F(SpelledSettings, UnitsRunSideBySideOnlyIfTheConfigSaysSo) {
    for (const bool stated : {false, true}) {
        save(fmt::format(R"("use_parallel_residual": {})", stated),
             {layers[0].named("h.0.attn.o_proj.weight"), layers[1].named("h.0.mlp.down_proj.weight")});
        for (const bool parallel : {false, true}) {
            OnnxBuilder graph;
            const std::string sum = graph.dense("a", layers[0]).then("Add", {"x"}).latest();
            graph.from(parallel ? "x" : sum).dense("b", layers[1]).then("Add", {sum});
            EXPECT_EQ(auditModel("m", graph.file()).ok(), stated == parallel);
        }
    }
}

TEST_F(SpelledSettings, ALearnedNumberMayGoIntoALayerButOnlyOnce) {
    const Weights bias = Weights::random(1, 8, 4);
    const auto times = [](const Weights& weights, float factor) {
        return changed(weights, [&](float value, auto, auto) { return value * factor; });
    };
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
