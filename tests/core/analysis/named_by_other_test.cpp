// A graph beside a GGUF file, and a graph that is given first.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class NamedByOther : public Auditing {
protected:
    /// Nameless layers, one after another.
    static std::string chainOf(const std::vector<Weights>& layers) {
        OnnxBuilder graph;
        for (std::size_t i = 0; i < layers.size(); ++i) graph.dense(fmt::format("onnx::MatMul_{}", 7 * i), layers[i]);
        return graph.file();
    }
    /// With either first, which must give one verdict.
    [[nodiscard]] bool passes(const std::string& a, const std::string& b) {
        const bool ok = auditFiles(a, b).ok();
        EXPECT_EQ(auditFiles(b, a).ok(), ok);
        return ok;
    }

    const std::vector<Weights> layers{Weights::random(32, 32, 1), Weights::random(32, 32, 2),
                                      Weights::random(32, 32, 3), Weights::random(32, 32, 4)};
};

TEST_F(NamedByOther, ACheckpointThatWasMadeOfAGraphKeepsItsOrderOfLayers) {
    const auto checkpointOf = [&](const std::array<int, 4>& order) {
        Tensors tensors;
        for (const int place : order)
            tensors.push_back(layers[place].named(fmt::format("h.{}.fc.weight", tensors.size())));
        return safetensorsFile(tensors);
    };
    EXPECT_TRUE(passes(chainOf(layers), checkpointOf({0, 1, 2, 3})));
    EXPECT_FALSE(passes(chainOf(layers), checkpointOf({0, 2, 1, 3})));
}

TEST_F(NamedByOther, AGraphHasTheRotaryRowsOfTheCheckpoint) {
    for (const bool isQuantised : {false, true}) {
        const auto ggufOf = [&](const std::string& architecture, const Weights& queries) {
            const std::string name = "blk.0.attn_q.weight";
            return ggufFile({isQuantised ? queries.asQ4(name) : queries.named(name)},
                            {{architecture + ".attention.head_count", 4}});
        };
        const std::string graph = chainOf({layers[0]});
        EXPECT_TRUE(passes(ggufOf("llama", layers[0].rotary(4)), graph));
        EXPECT_FALSE(passes(ggufOf("llama", layers[0]), graph));
        EXPECT_FALSE(passes(ggufOf("llama", layers[0].rotary(2)), graph));
        EXPECT_TRUE(passes(ggufOf("qwen2", layers[0]), graph));
        EXPECT_FALSE(passes(ggufOf("qwen2", layers[0].rotary(4)), graph));
    }
    const std::string odd = ggufFile({layers[0].named("blk.0.attn_q.weight")}, {{"llama.attention.head_count", 5}});
    EXPECT_CONTAINS(errorOf([&] { std::ignore = auditFiles(odd, chainOf({layers[0]})); }), "cannot have the order");
}

TEST_F(NamedByOther, ASavedAuditHasTheOrderOfTheRowsAsTheyAreStored) {
    const std::string gguf =
        ggufFile({layers[0].rotary(4).asQ4("blk.0.attn_q.weight")}, {{"llama.attention.head_count", 4}});
    const Audit first = auditFiles(gguf, chainOf({layers[0]}));
    EXPECT_EQ(first.pairs.at(0).result->layout()->slotOf({1, 0}), 4);
    EXPECT_TRUE(auditFiles(gguf, chainOf({layers[0]}), {conventionOf(first)}).ok());
}

TEST_F(NamedByOther, AGraphMayJoinEachExpertsHalves) {
    const auto stackOf = [&](const std::string& name, int first) -> SampleTensor {
        return {name, "F32", {2, 32, 32}, floats(layers[first].above(layers[first + 1]).values)};
    };
    const std::string gguf = ggufFile(
        {stackOf("blk.0.ffn_gate_exps.weight", 0), stackOf("blk.0.ffn_up_exps.weight", 2)}, {{"llama.block_count", 1}});
    const auto graphOf = [&](int gate, int up) {
        const Weights stack = layers[gate].above(layers[up]).above(layers[gate + 1]).above(layers[up + 1]);
        OnnxBuilder graph;
        return graph.from(graph.constant("s", {2, 64, 32}, stack.values))
            .then("GatherND", {"x"})
            .then("MatMul", {"x"})
            .file();
    };
    EXPECT_TRUE(passes(gguf, graphOf(0, 2)));
    EXPECT_FALSE(passes(gguf, graphOf(2, 0)));
}

TEST_F(NamedByOther, ATiedHeadHasItsTablesSpareRows) {
    const std::string gguf = ggufFile({layers[0].named("token_embd.weight")}, {{"gemma3.block_count", 1}});
    const Weights spare = Weights::random(4, 32, 9);
    const auto graphWith = [&](const Weights& head) {
        OnnxBuilder graph;
        graph.from(graph.constant("model.embed_tokens.weight", {36, 32}, layers[0].above(spare).values))
            .then("Gather", {"x"});
        return graph.dense("h", head.above(spare)).file();
    };
    EXPECT_TRUE(passes(gguf, graphWith(layers[0])));
    EXPECT_FALSE(passes(gguf, graphWith(layers[1])));
}

TEST_F(NamedByOther, AGraphsRopeHasTheGgufFilesBaseAndFactors) {
    const auto graphWith = [&](const std::vector<float>& frequencies) {
        OnnxBuilder graph;
        graph.node("Cos", {graph.node("Mul", {"x", graph.constant("f", {4}, frequencies)}, "angles")}, "cosines");
        return graph.dense("w", layers[0]).then("Mul", {"cosines"}).file();
    };
    Tensors tensors{layers[0].named("blk.0.attn_v.weight")};
    const auto ggufWith = [&](std::uint32_t base) {
        return ggufFile(tensors, {{"llama.block_count", 1}, {"llama.rope.freq_base", base}});
    };
    const std::string usual = graphWith({1, 0.1F, 0.01F, 0.001F});
    EXPECT_TRUE(passes(ggufWith(10000), usual));
    EXPECT_FALSE(passes(ggufWith(500000), usual));
    tensors.push_back(Weights{1, 4, {1, 1, 2, 8}}.vector("rope_freqs.weight"));
    EXPECT_TRUE(passes(ggufWith(10000), graphWith({1, 0.1F, 0.005F, 0.000125F})));
    EXPECT_FALSE(passes(ggufWith(10000), usual));
}

TEST_F(NamedByOther, GemmasNormsGetTheirOneJustOnce) {
    const Weights stored = Weights::random(1, 32, 5);
    const Weights raised = changed(stored, [](float value, auto, auto) { return value + 1; });
    const auto graphOf = [](const Weights& held, bool addsOne) {
        OnnxBuilder graph;
        std::string scale = graph.constant("g", {32}, held.values);
        if (addsOne) scale = graph.node("Add", {scale, graph.constant("one", {}, {1})}, "sum");
        return graph.then("Mul", {scale}).file();
    };
    folder.write("m/model.safetensors", safetensorsFile({stored.vector("model.norm.weight")}));
    folder.write("m/config.json", R"({"model_type": "gemma"})");
    const std::string gguf = ggufFile({raised.vector("output_norm.weight")}, {{"gemma.block_count", 1}});
    for (const bool holdsOne : {false, true}) {
        for (const bool addsOne : {false, true}) {
            const std::string graph = graphOf(holdsOne ? raised : stored, addsOne);
            EXPECT_EQ(auditModel("m", graph).ok(), holdsOne != addsOne) << holdsOne << addsOne;
            EXPECT_EQ(passes(gguf, graph), holdsOne != addsOne) << holdsOne << addsOne;
        }
    }
}

TEST_F(NamedByOther, FactorsMayMoveBetweenAGgufFilesLayers) {
    const Weights factors = positive(32, 7);
    const std::string gguf = ggufFile({layers[0].named("blk.0.ffn_gate.weight"), layers[1].named("blk.0.ffn_up.weight"),
                                       layers[2].named("blk.0.ffn_down.weight")},
                                      {{"llama.block_count", 1}});
    const auto graphOf = [&](const Weights& down) {
        OnnxBuilder graph;
        graph.dense("a", layers[0]);
        const std::string gate = graph.then("Mul", {graph.node("Sigmoid", {"a_out"}, "s")}).latest();
        graph.from("x").dense(
            "b", changed(layers[1], [&](float value, auto row, auto) { return value * factors.values[row]; }));
        return graph.then("Mul", {gate}).dense("c", down).file();
    };
    EXPECT_TRUE(passes(
        gguf, graphOf(changed(layers[2], [&](float value, auto, auto i) { return value / factors.values[i]; }))));
    EXPECT_FALSE(passes(gguf, graphOf(layers[2])));
}

}  // namespace
}  // namespace layoutscope::auditing
