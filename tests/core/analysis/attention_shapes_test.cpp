// What an attention works out from shapes and positions, and what a converter folds between two graphs.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

struct ShapedAttention {
    std::int64_t heads = 2;
    /// Of the scores. 0 for one that the graph works out from the queries' shape, and 1 for none.
    float scale = 0;
    std::int64_t window = 0;               ///< Compared with the positions.
    std::int64_t band = 0;                 ///< In a constant mask for 12 tokens.
    std::array<float, 2> marks{0, -1e9F};  ///< In that mask, for what is seen and what is not.
    bool usesEinsum = false;
    bool foldsNorm = false;
    float onQueries = 1;
    float onKeys = 1;
    bool forgetsKeys = false;  ///< They lack the norm that was folded.
};

class ShapedAttentions : public Auditing {
protected:
    void save(const std::string& settings, int block = 0) {
        const std::string scope = fmt::format("layers.{}.", block);
        folder.write("m/model.safetensors",
                     safetensorsFile({queries.named(scope + "q_proj.weight"),
                                      keys.named(scope + "k_proj.weight"),
                                      values.transposed().named(scope + "v_proj.weight"),
                                      {scope + "input_layernorm.weight", "F32", {8}, floats(gamma.values)}}));
        folder.write(
            "m/config.json",
            R"({"hidden_size": 8, "num_attention_heads": 2, "max_position_embeddings": 64, )" + settings + "}");
    }

    [[nodiscard]] Weights afterNorm(Weights weight) const {
        for (std::size_t i = 0; i < weight.values.size(); ++i) weight.values[i] *= gamma.values[i % 8];
        return weight;
    }

    static void addMask(OnnxBuilder& graph, const ShapedAttention& attention) {
        if (attention.band > 0) {
            std::vector<float> mask(144);
            for (int i = 0; i < 144; ++i)
                mask[i] =
                    i % 12 <= i / 12 && i / 12 - i % 12 < attention.band ? attention.marks[0] : attention.marks[1];
            graph.then("Add", {graph.constant("mask", {1, 1, 12, 12}, mask)});
            return;
        }
        graph.input("positions");
        graph.taking({1, -1}, "positions");
        const std::string rows = graph.node("Transpose", {"positions"}, "rows");
        std::string seen = graph.node("LessOrEqual", {"positions", rows}, "earlier");
        if (attention.window > 0) {
            const std::string first = graph.node("Sub", {rows, graph.integers("window", {attention.window})}, "first");
            seen = graph.node("And", {seen, graph.node("Greater", {"positions", first}, "near")}, "seen");
        }
        graph.then("Add",
                   {graph.node("Where", {seen, graph.constant("open", {}, {0}), graph.constant("shut", {}, {-1e9F})},
                               "mask")});
    }

    [[nodiscard]] std::string graphOf(const ShapedAttention& attention) const {
        OnnxBuilder graph;
        graph.taking({-1, attention.band > 0 ? 12 : -1, 8});
        if (!attention.foldsNorm) graph.then("Mul", {graph.constant("gamma", {8}, gamma.values)});
        const std::string normed = graph.latest();
        graph.integers("heads", {0, 0, attention.heads, -1});
        const auto inHeads = [&](const std::string& name, const Weights& weight, float factor, bool folds,
                                 const std::vector<int>& axes) {
            graph.from(normed)
                .dense(name, times(folds ? afterNorm(weight) : weight, factor))
                .then("Reshape", {"heads"});
            return attention.usesEinsum ? graph.latest() : graph.then("Transpose", {}, permutation(axes)).latest();
        };
        const std::string k =
            inHeads("k", keys, attention.onKeys, attention.foldsNorm && !attention.forgetsKeys, {0, 2, 3, 1});
        const std::string q = inHeads("q", queries, attention.onQueries, attention.foldsNorm, {0, 2, 1, 3});
        graph.then(attention.usesEinsum ? "Einsum" : "MatMul", {k},
                   attention.usesEinsum ? onnxTextAttribute("equation", "bihd,bjhd->bhij") : "");
        if (attention.scale == 0) {
            graph.node("Gather", {graph.node("Shape", {q}, "shape"), graph.integers("last", {3})}, "width");
            graph.then("Div",
                       {graph.node("Sqrt", {graph.node("Cast", {"width"}, "real", onnxAttribute("to", 1))}, "root")});
        } else if (attention.scale != 1) {
            graph.then("Mul", {graph.constant("scale", {}, {attention.scale})});
        }
        addMask(graph, attention);
        graph.then("Softmax", {});
        return graph.then("MatMul", {graph.node("MatMul", {"x", graph.constant("v", {8, 8}, values.values)}, "values")})
            .file();
    }
    [[nodiscard]] Audit auditOf(const ShapedAttention& attention) { return auditModel("m", graphOf(attention)); }
    [[nodiscard]] Audit auditOf(const ShapedAttention& before, const ShapedAttention& after) {
        return auditFiles(graphOf(before), graphOf(after));
    }

    const Weights queries = Weights::random(8, 8, 1);
    const Weights keys = Weights::random(8, 8, 2);
    const Weights values = Weights::random(8, 8, 3);
    const Weights gamma = Weights::random(1, 8, 4);
};

TEST_F(ShapedAttentions, AScaleAndAHeadsWidthFollowFromOpenShapes) {
    save(R"("model_type": "opt")");
    for (const bool usesEinsum : {false, true}) {
        EXPECT_TRUE(auditOf({.usesEinsum = usesEinsum}).ok());
        const std::string text = textOf(auditOf({.heads = 4, .usesEinsum = usesEinsum}));
        EXPECT_CONTAINS(text, "fail attention.head_width is 2, but the reference's width of a head is 4");
        EXPECT_CONTAINS(text, "fail attention.scale is 0.7071");
    }
    EXPECT_TRUE(auditOf({}, {.scale = 0.5F}).ok());
    EXPECT_CONTAINS(textOf(auditOf({}, {.scale = 0.25F})), "fail attention.scale is 0.25");
    EXPECT_CONTAINS(textOf(auditOf({.scale = 0.25F}, {})), "fail attention.scale is 0.5");
}

TEST_F(ShapedAttentions, ShapesPassAFilterThatStatesNoDilation) {
    const auto modelOf = [&](std::int64_t heads) {
        OnnxBuilder graph;
        graph.taking({-1, 2, 5, 5}).then("Conv", {graph.constant("filters", {8, 2, 2, 2}, values.values)});
        const std::string tokens = graph.then("Reshape", {graph.integers("tokens", {0, -1, 8})}).latest();
        graph.integers("heads", {0, 0, heads, -1});
        const std::string k =
            graph.dense("k", keys).then("Reshape", {"heads"}).then("Transpose", {}, permutation({0, 2, 3, 1})).latest();
        graph.from(tokens)
            .dense("q", queries)
            .then("Reshape", {"heads"})
            .then("Transpose", {}, permutation({0, 2, 1, 3}));
        return graph.then("MatMul", {k}).then("Softmax", {}).file();
    };
    EXPECT_CONTAINS(textOf(auditFiles(modelOf(2), modelOf(4))), "fail attention.head_width is 2");
}

TEST_F(ShapedAttentions, AWindowIsTheConfigsForItsLayer) {
    const std::string settings =
        R"("model_type": "qwen3", "sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"])";
    save(settings);
    EXPECT_TRUE(auditOf({.window = 6}).ok());
    EXPECT_TRUE(auditOf({.band = 6}).ok());
    EXPECT_CONTAINS(textOf(auditOf({.window = 9})),
                    "fail attention.window is 9, but the reference's sliding window is 6");
    EXPECT_CONTAINS(textOf(auditOf({.band = 3})), "fail attention.window is 3");
    EXPECT_CONTAINS(textOf(auditOf({})), "fail attention.window is none");
    EXPECT_CONTAINS(textOf(auditOf({.band = 12})), "fail attention.window is none");
    save(settings, 1);
    EXPECT_TRUE(auditOf({}).ok());
    EXPECT_FALSE(auditOf({.window = 6}).ok());
}

TEST_F(ShapedAttentions, AGraphForAShortTextNeedsNoWindow) {
    save(R"("model_type": "mistral", "sliding_window": 16)");
    EXPECT_TRUE(auditOf({.band = 12}).ok());
    EXPECT_FALSE(auditOf({}).ok());
}

TEST_F(ShapedAttentions, AMaskMayBeHeldOrWorkedOutButKeepsItsWindow) {
    EXPECT_TRUE(auditOf({.band = 6}, {.window = 6}).ok());
    EXPECT_TRUE(auditOf({.band = 12}, {}).ok());
    EXPECT_CONTAINS(textOf(auditOf({.band = 6}, {.window = 9})), "fail attention.window is 9");
    EXPECT_FALSE(auditOf({.band = 6}, {}).ok());
    EXPECT_FALSE(auditOf({.band = 6}, {.band = 7}).ok());
    // The other graph has lost the operators that work out the scale, and so counts as rewritten.
    const auto passes = [&](float seen, float hidden) {
        return auditOf({.band = 6}, {.scale = 0.5F, .band = 6, .marks = {seen, hidden}}).ok();
    };
    EXPECT_TRUE(passes(0, -INFINITY));
    EXPECT_FALSE(passes(-1e9F, 0));
    EXPECT_FALSE(passes(0, -1));
    EXPECT_FALSE(passes(1, 0));
}

TEST_F(ShapedAttentions, ANormAndAScaleMayBeFoldedBetweenTwoGraphs) {
    EXPECT_TRUE(auditOf({}, {.foldsNorm = true}).ok());
    EXPECT_TRUE(auditOf({}, {.scale = 1, .foldsNorm = true, .onQueries = 0.5F}).ok());
    const float root = std::sqrt(0.5F);
    EXPECT_TRUE(auditOf({}, {.scale = 1, .foldsNorm = true, .onQueries = root, .onKeys = root}).ok());
    EXPECT_FALSE(auditOf({}, {.scale = 1, .foldsNorm = true, .onQueries = root}).ok());
    EXPECT_FALSE(auditOf({}, {.scale = 1, .foldsNorm = true, .onQueries = 0.5F, .onKeys = 0.5F}).ok());
    EXPECT_FALSE(auditOf({}, {.scale = 0.5F, .foldsNorm = true, .onQueries = 0.5F}).ok());
    EXPECT_CONTAINS(textOf(auditOf({}, {.foldsNorm = true, .forgetsKeys = true})),
                    "fail k: unchanged, but should have been folded with the preceding norm");
}

TEST_F(ShapedAttentions, TheGraphGivesAHeadsWidthIfNoConfigDoes) {
    const std::string model =
        safetensorsFile({queries.named("layers.0.q_proj.weight"), keys.named("layers.0.k_proj.weight"),
                         values.transposed().named("layers.0.v_proj.weight"), gamma.vector("layers.0.norm.weight")});
    const float root = std::sqrt(0.5F);
    EXPECT_TRUE(auditFiles(model, graphOf({.scale = root, .onQueries = root})).ok());
    EXPECT_FALSE(auditFiles(model, graphOf({.scale = 1, .onQueries = 0.5F})).ok());
    EXPECT_FALSE(auditFiles(model, graphOf({.scale = root, .onQueries = 0.5F})).ok());
    EXPECT_FALSE(auditFiles(model, graphOf({.scale = 0.5F, .onQueries = root})).ok());
}

TEST_F(ShapedAttentions, ATiedHeadMayTakeInItsFactorBetweenTwoGraphs) {
    const auto modelOf = [&](bool isTied, float inHead, float applied) {
        OnnxBuilder graph;
        graph.from(graph.node("Gather", {graph.constant("table", {8, 8}, queries.values), "x"}, "stream"))
            .dense("fc", keys);
        if (isTied) graph.then("MatMul", {graph.node("Transpose", {"table"}, "turned")});
        if (!isTied) graph.dense("head", times(queries, inHead));
        return (applied == 1 ? graph : graph.then("Mul", {graph.constant("factor", {}, {applied})})).file();
    };
    const std::string source = modelOf(true, 1, 0.125F);
    EXPECT_TRUE(auditFiles(source, modelOf(false, 0.125F, 1)).ok());
    EXPECT_FALSE(auditFiles(source, modelOf(false, 0.25F, 1)).ok());
    EXPECT_FALSE(auditFiles(source, modelOf(false, 0.125F, 0.125F)).ok());
    EXPECT_FALSE(auditFiles(source, modelOf(false, 1, 1)).ok());
}

TEST_F(ShapedAttentions, AFolderKeepsAFailureThatReadsLikeASettingThatPasses) {
    OnnxBuilder graph;
    Tensors tensors;
    for (int block = 0; block < 2; ++block) {
        const std::array layers{Weights::random(8, 8, 10 + block), Weights::random(8, 8, 20 + block)};
        tensors.push_back(layers[0].named(fmt::format("h.{}.q_proj.weight", block)));
        tensors.push_back(layers[1].named(fmt::format("h.{}.k_proj.weight", block)));
        const std::string input = graph.latest();
        const std::string k = graph.dense(fmt::format("k{}", block), layers[1]).then("Transpose", {}).latest();
        graph.from(input).dense(fmt::format("q{}", block), layers[0]).then("MatMul", {k});
        graph.then("Mul", {graph.constant(fmt::format("s{}", block), {}, {0.5F})}).then("Softmax", {});
    }
    folder.write("m/model.safetensors", safetensorsFile(tensors));
    folder.write("m/config.json",
                 R"({"model_type": "gpt2", "n_embd": 8, "n_head": 2, "scale_attn_by_inverse_layer_idx": true})");
    folder.write("out/model.onnx", graph.file());
    EXPECT_CONTAINS(textOf(runAudit(openCheckpoint(folder.path() / "m"), openCheckpoint(folder.path() / "out"))),
                    "fail attention.scale is 0.5, but the reference's scale on the scores is 0.25");
}

}  // namespace
}  // namespace layoutscope::auditing
