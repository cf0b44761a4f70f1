// Audits of which constant of an attention goes where, when its layers are fused on one side.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class Branches : public Auditing {
protected:
    static OnnxBuilder& attend(OnnxBuilder& graph, const std::array<std::string, 3>& inputs) {
        return graph.from(inputs[0]).then("MatMul", {inputs[1]}).then("Softmax", {}).then("MatMul", {inputs[2]});
    }
    [[nodiscard]] Weights fused(const std::array<int, 3>& order) const {
        Weights all{24, 8, {}};
        for (const int place : order) std::ranges::copy(layers.at(place).values, std::back_inserter(all.values));
        return all;
    }
    [[nodiscard]] Tensors apart() const {
        return {layers[0].named("h.0.attn.q_proj.weight"), layers[1].named("h.0.attn.k_proj.weight"),
                layers[2].named("h.0.attn.v_proj.weight")};
    }

    /// Queries, keys, values and the output.
    const std::array<Weights, 4> layers{Weights::random(8, 8, 1), Weights::random(8, 8, 2), Weights::random(8, 8, 3),
                                        Weights::random(8, 8, 4)};
};

TEST_F(Branches, AGraphMayFuseInAnyOrderThatItSplitsIn) {
    const auto failing = [&](const std::array<int, 3>& order, const std::vector<std::string>& results) {
        OnnxBuilder graph;
        graph.dense("c", fused(order)).split(results);
        return failingIn(auditFiles(safetensorsFile(apart()), attend(graph, {"q", "k", "v"}).file()));
    };
    EXPECT_EQ(failing({2, 0, 1}, {"v", "q", "k"}), "");
    EXPECT_EQ(failing({0, 1, 2}, {"q", "v", "k"}), "h.0.attn.k_proj.weight h.0.attn.v_proj.weight ");
}

TEST_F(Branches, APartOfAFusedLayerKeepsItsTurn) {
    const std::string model = safetensorsFile(
        {fused({0, 1, 2}).named("h.0.attn.qkv_proj.weight"), layers[3].named("h.0.attn.o_proj.weight")});
    const auto passes = [&](int values, int output) {
        OnnxBuilder graph;
        graph.dense("a", layers[0]).from("x").dense("b", layers[1]).from("x").dense("c", layers.at(values));
        return auditFiles(model, attend(graph, {"a_out", "b_out", "c_out"}).dense("d", layers.at(output)).file()).ok();
    };
    EXPECT_TRUE(passes(2, 3));
    EXPECT_FALSE(passes(3, 2));
}

TEST_F(Branches, ANormOrABiasInAnothersBranchFailsWithoutItsWeight) {
    const std::array vectors{positive(8, 5), positive(8, 6)};
    const auto failing = [&](const std::string& op, const std::string& ending, int first) {
        Tensors model = apart();
        OnnxBuilder graph;
        std::array<std::string, 3> results{"", "", graph.dense("c", layers[2]).latest()};
        for (const int i : {0, 1}) {
            const auto nameOf = [&](int place) { return fmt::format("h.0.attn.{}{}", place == 0 ? 'q' : 'k', ending); };
            model.push_back(vectors.at(i).vector(nameOf(i)));
            graph.from("x").dense(fmt::format("w{}", i), layers.at(i));
            results.at(i) =
                graph.then(op, {graph.constant(nameOf(i ^ first), {8}, vectors.at(i ^ first).values)}).latest();
        }
        return failingIn(auditFiles(safetensorsFile(model), attend(graph, results).file()));
    };
    EXPECT_EQ(failing("Mul", "_norm.weight", 0), "");
    EXPECT_EQ(failing("Mul", "_norm.weight", 1), "h.0.attn.k_norm.weight h.0.attn.q_norm.weight ");
    EXPECT_EQ(failing("Add", "_proj.bias", 0), "");
    EXPECT_EQ(failing("Add", "_proj.bias", 1), "h.0.attn.k_proj.bias h.0.attn.q_proj.bias ");
}

TEST_F(Branches, ParallelLayersKeepTheirOperatorsBetweenGraphs) {
    const auto graphOf = [&](const char* left, const char* right) {
        OnnxBuilder graph;
        graph.constant("a", {8, 8}, layers[0].values);
        graph.constant("b", {8, 8}, layers[1].values);
        graph.node("MatMul", {"x", left}, "left");
        graph.node("MatMul", {"x", right}, "right");
        return graph.from("left").then("Concat", {"right"}).dense("c", layers[2]).dense("d", layers[3]).file();
    };
    EXPECT_EQ(failingIn(auditFiles(graphOf("a", "b"), graphOf("a", "b"))), "");
    EXPECT_EQ(failingIn(auditFiles(graphOf("a", "b"), graphOf("b", "a"))), "a b ");
}

TEST_F(Branches, NodesMayBeListedInAnyOrder) {
    const auto passes = [&](int keys, int values) {
        OnnxBuilder graph;
        attend(graph, {"a_out", "b_out", "c_out"});
        graph.from("x")
            .dense("a", layers[0])
            .from("x")
            .dense("b", layers.at(keys))
            .from("x")
            .dense("c", layers.at(values));
        return auditFiles(safetensorsFile(apart()), graph.file()).ok();
    };
    EXPECT_TRUE(passes(1, 2));
    EXPECT_FALSE(passes(2, 1));
}

TEST_F(Auditing, ABiasThatIsCutStaysWithItsLayer) {
    const std::array weights{Weights::random(16, 8, 1), Weights::random(16, 8, 2)};
    const std::array biases{Weights::random(1, 16, 3), Weights::random(1, 16, 4)};
    const std::string model =
        safetensorsFile({weights[0].named("own.in_proj_weight"), biases[0].vector("own.in_proj_bias"),
                         weights[1].named("cut.in_proj_weight"), biases[1].vector("cut.in_proj_bias")});
    const auto halfOf = [](const Weights& all, std::ptrdiff_t half) {
        const auto count = std::ssize(all.values) / 2;
        return std::vector(all.values.begin() + half * count, all.values.begin() + (half + 1) * count);
    };
    const auto passes = [&](std::size_t first) {
        OnnxBuilder graph;
        graph.dense("w", weights[0]).then("Add", {graph.constant("b", {16}, biases.at(first).values)});
        for (const std::ptrdiff_t half : {0, 1}) {
            const std::string name = half == 0 ? "p" : "r";
            graph.from("x").dense(name, {8, 8, halfOf(weights[1], half)});
            graph.then("Add", {graph.constant(name + "s", {8}, halfOf(biases.at(1 - first), half))});
        }
        return auditFiles(model, graph.file()).ok();
    };
    EXPECT_TRUE(passes(0));
    EXPECT_FALSE(passes(1));
}

TEST_F(Branches, ScoresMayBeMadeTheOtherWayRoundAndTurned) {
    const std::string turning = nested(5, nested(1, "perm") + number(8, 0) + number(8, 2) + number(8, 1));
    const auto failing = [&](int left, int right) {
        OnnxBuilder graph;
        graph.dense("a", layers.at(left)).from("x").dense("b", layers.at(right)).from("x").dense("c", layers[2]);
        graph.from("a_out").then("MatMul", {"b_out"}).then("Transpose", {}, turning);
        return failingIn(
            auditFiles(safetensorsFile(apart()), graph.then("Softmax", {}).then("MatMul", {"c_out"}).file()));
    };
    EXPECT_EQ(failing(1, 0), "");
    EXPECT_EQ(failing(0, 1), "h.0.attn.k_proj.weight h.0.attn.q_proj.weight ");
}

}  // namespace
}  // namespace layoutscope::auditing
