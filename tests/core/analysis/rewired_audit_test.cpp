// Two graphs that hold the same weights, and do other things with them.

#include <fmt/core.h>

#include <cmath>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class RewiredGraphs : public Auditing {
protected:
    const std::array<Weights, 4> layers{Weights::random(8, 8, 1), Weights::random(8, 8, 2), Weights::random(8, 8, 3),
                                        Weights::random(8, 8, 4)};
    const std::array<Weights, 3> vectors{Weights::random(1, 8, 5), Weights::random(1, 8, 6), Weights::random(1, 8, 7)};
};

TEST_F(RewiredGraphs, AFilterKeepsItsDilationAndAPoolItsKind) {
    const auto modelOf = [&](int dilation, const std::string& pool, const std::string& edges) {
        OnnxBuilder graph;
        graph.then("Pad", {graph.integers("pads", {0, 0, 1, 0, 0, 1})}, onnxTextAttribute("mode", edges));
        graph.then("Conv", {graph.constant("filters", {4, 4, 4}, layers[0].values)},
                   dilation == 1 ? "" : nested(5, nested(1, "dilations") + number(8, dilation)));
        return graph.then(pool, {}).file();
    };
    const std::string source = modelOf(3, "MaxPool", "constant");
    EXPECT_TRUE(auditFiles(source, source).ok());
    EXPECT_CONTAINS(textOf(auditFiles(source, modelOf(1, "MaxPool", "constant"))),
                    ".dilation is 1, but the reference's dilation is 3");
    EXPECT_CONTAINS(textOf(auditFiles(source, modelOf(3, "AveragePool", "constant"))),
                    "fail pooling is 0 by the maximum and 1 by the mean");
    EXPECT_CONTAINS(textOf(auditFiles(source, modelOf(3, "MaxPool", "reflect"))),
                    ".padding is reflected, but the reference's padding is zeros");
    EXPECT_FALSE(auditFiles(modelOf(3, "MaxPool", "reflect"), modelOf(3, "MaxPool", "edge")).ok());
}

TEST_F(RewiredGraphs, AResizingKeepsItsCorners) {
    const auto modelOf = [&](const std::string& mode) {
        return OnnxBuilder()
            .dense("fc", layers[0])
            .then("Resize", {}, onnxTextAttribute("coordinate_transformation_mode", mode))
            .file();
    };
    EXPECT_TRUE(auditFiles(modelOf("half_pixel"), modelOf("pytorch_half_pixel")).ok());
    EXPECT_CONTAINS(textOf(auditFiles(modelOf("align_corners"), modelOf("half_pixel"))),
                    "fail resizing is without aligned corners");
}

TEST(NamePatterns, MatchALongNameWithoutTryingEachReading) {
    std::string name;
    for (int i = 0; i < 400; ++i) name += "model.embeddings_";
    const NamePattern pattern("*/{layer}/*/embeddings:*");
    EXPECT_FALSE(pattern.match(name).has_value());
    EXPECT_EQ(pattern.match(name + "/embeddings:0").value_or(Captures{})["layer"], "model");
}

TEST_F(RewiredGraphs, ANormStaysOnItsSideOfALayer) {
    const auto modelOf = [&](bool isFirst) {
        OnnxBuilder graph;
        graph.constant("gamma", {8}, vectors[0].values);
        if (isFirst) graph.then("LayerNormalization", {"gamma"});
        graph.dense("fc", layers[0]);
        return (isFirst ? graph : graph.then("LayerNormalization", {"gamma"})).file();
    };
    EXPECT_TRUE(auditFiles(modelOf(true), modelOf(true)).ok());
    EXPECT_CONTAINS(textOf(auditFiles(modelOf(true), modelOf(false))), "fail gamma.place is after");
    EXPECT_CONTAINS(textOf(auditFiles(modelOf(false), modelOf(true))), "fail gamma.place is before");
}

TEST_F(RewiredGraphs, OnlyTheStatedLayersHaveARope) {
    Tensors model;
    for (int i = 0; i < 4; ++i)
        model.push_back(layers.at(i).named(fmt::format("layers.{}.{}_proj.weight", i / 2, i % 2 == 0 ? "q" : "k")));
    folder.write("m/model.safetensors", safetensorsFile(model));
    folder.write("m/config.json", R"({"model_type": "smollm3", "head_dim": 4, "no_rope_layers": [1, 0]})");
    const auto modelOf = [&](std::array<bool, 2> rotates) {
        OnnxBuilder graph;
        graph.input("waves");
        for (std::size_t block = 0; block < 2; ++block) {
            const std::string input = graph.latest();
            const std::string keys =
                graph.dense(fmt::format("k{}", block), layers.at(2 * block + 1)).then("Transpose", {}).latest();
            const std::string queries =
                graph.from(input).dense(fmt::format("q{}", block), layers.at(2 * block)).latest();
            if (rotates.at(block))
                graph.then("Neg", {})
                    .then("Mul", {"waves"})
                    .then("Add", {graph.node("Mul", {queries, "waves"}, queries + "_turned")});
            graph.then("MatMul", {keys})
                .then("Mul", {graph.constant(fmt::format("s{}", block), {}, {0.5F})})
                .then("Softmax", {});
        }
        return graph.file();
    };
    EXPECT_TRUE(auditModel("m", modelOf({true, false})).ok());
    EXPECT_CONTAINS(textOf(auditModel("m", modelOf({true, true}))), "fail attention.rope is applied");
    EXPECT_CONTAINS(textOf(auditFiles(modelOf({true, true}), modelOf({true, false}))),
                    "fail attention.rope is left out");
}

TEST_F(RewiredGraphs, ARopeMayBecomeTablesThatStartAfterACache) {
    const auto frequenciesOf = [](float base) {
        return std::vector<float>{1, std::pow(base, -0.25F), std::pow(base, -0.5F), std::pow(base, -0.75F)};
    };
    const auto computedWith = [&](float base) {
        OnnxBuilder graph;
        graph.input("positions");
        graph.from("positions")
            .then("Mul", {graph.constant(fmt::format("base{}", base), {1, 1, 4}, frequenciesOf(base))});
        const std::string angles = graph.then("Concat", {graph.latest()}).latest();
        graph.from("x").dense("fc", layers[0]).then("Mul", {graph.node("Cos", {angles}, "cosines")});
        return graph.then("Mul", {graph.node("Sin", {angles}, "sines")}).file();
    };
    const auto tablesWith = [&](float base, int firstSine) {
        std::array<std::vector<float>, 2> tables;
        for (int i = 0; i < 5 * 8; ++i) {
            const int row = i / 8;
            tables[0].push_back(std::cos(static_cast<float>(7 + row) * frequenciesOf(base)[i % 4]));
            tables[1].push_back(std::sin(static_cast<float>(firstSine + row) * frequenciesOf(base)[i % 4]));
        }
        OnnxBuilder graph;
        graph.dense("fc", layers[0]).then("Mul", {graph.constant("a", {1, 5, 8}, tables[0])});
        return graph.then("Mul", {graph.constant("b", {1, 5, 8}, tables[1])}).file();
    };
    EXPECT_TRUE(auditFiles(computedWith(100), tablesWith(100, 7)).ok());
    EXPECT_TRUE(auditFiles(tablesWith(100, 7), computedWith(100)).ok());
    EXPECT_FALSE(auditFiles(computedWith(100), tablesWith(200, 7)).ok());
    EXPECT_FALSE(auditFiles(computedWith(100), tablesWith(100, 8)).ok());
    EXPECT_CONTAINS(textOf(auditFiles(computedWith(100), computedWith(10000))),
                    "fail rope base in the graph is about 10000");
}

TEST_F(RewiredGraphs, ANormMayGoIntoATiedHead) {
    const std::string model =
        safetensorsFile({layers[0].named("embed_tokens.weight"), vectors[0].vector("norm.weight")});
    const auto passes = [&](const Weights& gamma) {
        OnnxBuilder graph;
        graph.from(graph.node("Gather", {graph.constant("table", {8, 8}, layers[0].values), "x"}, "stream"));
        graph.dense("head",
                    changed(layers[0], [&](float value, auto, auto column) { return value * gamma.values[column]; }));
        return auditFiles(model, graph.file()).ok();
    };
    EXPECT_TRUE(passes(vectors[0]));
    EXPECT_FALSE(passes(vectors[1]));
}

TEST_F(RewiredGraphs, ABiasMayBePassedOnAndStillBeAddedForTheStream) {
    const std::string model = safetensorsFile({layers[0].named("first.weight"), vectors[0].vector("first.bias"),
                                               layers[1].named("second.weight"), vectors[1].vector("second.bias")});
    Weights passed = vectors[1];
    for (int i = 0; i < 64; ++i) passed.values[i / 8] += layers[1].values[i] * vectors[0].values[i % 8];
    const auto passes = [&](bool readsBiased) {
        OnnxBuilder graph;
        const std::string bare = graph.dense("a", layers[0]).latest();
        const std::string stream = graph.then("Add", {graph.constant("b", {8}, vectors[0].values)}).latest();
        graph.from(readsBiased ? stream : bare)
            .dense("c", layers[1])
            .then("Add", {graph.constant("d", {8}, passed.values)});
        return auditFiles(model, graph.then("Mul", {stream}).file()).ok();
    };
    EXPECT_TRUE(passes(false));
    EXPECT_FALSE(passes(true));
}

}  // namespace
}  // namespace layoutscope::auditing
