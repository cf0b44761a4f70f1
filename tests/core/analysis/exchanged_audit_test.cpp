// Audits of graphs that hold every value, and two of them in each other's places.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

/// Three blocks of three square layers in a row, with no names in the graph.
class ExchangedLayers : public Auditing {
protected:
    static constexpr unsigned kLayers = 9;

    /// Layers `a` and `b` have each other's weights. `order` lists the blocks as they run.
    [[nodiscard]] static std::string graphWith(unsigned a, unsigned b, const char* prefix = "n",
                                               std::array<unsigned, 3> order = {0, 1, 2}) {
        OnnxBuilder graph;
        for (unsigned turn = 0; turn < kLayers; ++turn) {
            const unsigned layer = order.at(turn / 3) * 3 + turn % 3;
            const Weights held = Weights::random(16, 16, layer == a ? b : layer == b ? a : layer).transposed();
            graph.then("MatMul", {graph.constant(prefix + std::string(turn + 1, 'w'), {16, 16}, held.values)});
        }
        return graph.file();
    }
    [[nodiscard]] static std::string checkpoint() {
        Tensors tensors;
        for (unsigned layer = 0; layer < kLayers; ++layer)
            tensors.push_back(Weights::random(16, 16, layer)
                                  .named(fmt::format("blocks.{}.{}.weight", layer / 3,
                                                     std::array{"in", "mid", "out"}.at(layer % 3))));
        return safetensorsFile(tensors);
    }
};

TEST_F(ExchangedLayers, ACheckpointsBlocksRunInTheOrderOfTheirNumbers) {
    EXPECT_EQ(failingIn(auditFiles(checkpoint(), graphWith(0, 0))), "");
    EXPECT_EQ(failingIn(auditFiles(checkpoint(), graphWith(1, 7))), "blocks.0.mid.weight blocks.2.mid.weight ");
    EXPECT_EQ(failingIn(auditFiles(checkpoint(), graphWith(1, 5))), "blocks.0.mid.weight blocks.1.out.weight ");
}

TEST_F(ExchangedLayers, AllBlocksMayRunBackwards) {
    EXPECT_EQ(failingIn(auditFiles(checkpoint(), graphWith(0, 0, "n", {2, 1, 0}))), "");
}

TEST_F(ExchangedLayers, AnyTwoFailAgainstAGraph) {
    for (unsigned b = 1; b < kLayers; ++b) {
        for (unsigned a = 0; a < b; ++a) {
            EXPECT_EQ(failingIn(auditFiles(graphWith(0, 0, "m"), graphWith(a, b))),
                      fmt::format("m{} m{} ", std::string(a + 1, 'w'), std::string(b + 1, 'w')));
        }
    }
}

TEST_F(Auditing, AGateStaysTheGateOfAnotherGraph) {
    const auto graphOf = [](const char* up, const char* gate, unsigned activated, unsigned plain) {
        OnnxBuilder graph;
        graph.node("MatMul", {"x", graph.constant(up, {8, 16}, Weights::random(8, 16, plain).values)}, "u");
        graph.then("MatMul", {graph.constant(gate, {8, 16}, Weights::random(8, 16, activated).values)});
        return graph.then("Sigmoid", {}).then("Mul", {"u"}).file();
    };
    EXPECT_EQ(failingIn(auditFiles(graphOf("a", "b", 1, 2), graphOf("p", "q", 1, 2))), "");
    EXPECT_EQ(failingIn(auditFiles(graphOf("a", "b", 1, 2), graphOf("p", "q", 2, 1))), "a b ");
}

TEST_F(Auditing, ANormThatIsSpeltOutMustNotMultiplyByItsBias) {
    const Weights gamma = positive(16, 1);
    const Weights beta = Weights::random(1, 16, 2);
    const auto failing = [&](const Weights& scale, const Weights& shift) {
        OnnxBuilder graph;
        graph.then("Mul", {graph.constant("p", {16}, scale.values)})
            .then("Add", {graph.constant("q", {16}, shift.values)});
        return failingIn(
            auditFiles(safetensorsFile({gamma.vector("ln.weight"), beta.vector("ln.bias")}), graph.file()));
    };
    EXPECT_EQ(failing(gamma, beta), "");
    EXPECT_EQ(failing(beta, gamma), "ln.bias ln.weight ");
}

TEST_F(Auditing, ABetaMayBeAScaleThatRunsBeforeItsGamma) {
    const std::array scales{positive(16, 1), positive(16, 2)};
    OnnxBuilder graph;
    graph.then("Mul", {graph.constant("b.beta", {16}, scales[0].values)}).then("Relu", {});
    graph.then("Mul", {graph.constant("b.gamma", {16}, scales[1].values)});
    EXPECT_EQ(
        failingIn(auditFiles(safetensorsFile({scales[0].vector("b.beta"), scales[1].vector("b.gamma")}), graph.file())),
        "");
}

TEST_F(Auditing, EqualConstantsHaveNotChangedPlaces) {
    const Weights table = Weights::random(16, 16, 1);
    const Weights middle = Weights::random(16, 16, 2);
    OnnxBuilder source;
    source.then("MatMul", {source.constant("p", {16, 16}, table.values)});
    source.then("MatMul", {source.constant("m", {16, 16}, middle.values)});
    source.then("Gemm", {source.constant("q", {16, 16}, table.transposed().values)}, onnxAttribute("transB", 1));
    OnnxBuilder crosswise;
    crosswise.then("MatMul", {crosswise.constant("q", {16, 16}, table.values)});
    crosswise.then("MatMul", {crosswise.constant("m", {16, 16}, middle.values)});
    crosswise.then("MatMul", {crosswise.constant("p", {16, 16}, table.values)});
    EXPECT_EQ(failingIn(auditFiles(source.file(), crosswise.file())), "");
}

TEST_F(Auditing, SingleSlopesArePairedByTheirValues) {
    const std::array slopes{0.9F, 0.76F, 1.02F, 0.74F, 0.91F};
    Tensors model;
    OnnxBuilder graph;
    for (std::size_t i = 0; i < slopes.size(); ++i) {
        model.push_back(Weights{1, 1, {slopes.at(i)}}.vector(fmt::format("unit{}.act.weight", slopes.size() - i)));
        graph.then("PRelu", {graph.constant(std::string(i + 1, 'p'), {1, 1, 1}, {slopes.at(i)})});
    }
    EXPECT_EQ(failingIn(auditFiles(safetensorsFile(model), graph.file())), "");
}

TEST_F(Auditing, AFusedNormTellsItsOwnBiasFromItsLayers) {
    const Weights dense = Weights::random(16, 24, 1);
    const std::array vectors{Weights::random(1, 16, 2), positive(16, 3), Weights::random(1, 16, 4)};
    const std::string model = safetensorsFile({dense.named("dense.weight"), vectors[0].vector("dense.bias"),
                                               vectors[1].vector("ln.weight"), vectors[2].vector("ln.bias")});
    const auto failing = [&](const char* beta, const char* bias) {
        OnnxBuilder graph;
        graph.constant("dense.bias", {16}, vectors[0].values);
        graph.constant("ln.bias", {16}, vectors[2].values);
        graph.then("MatMul", {graph.constant("w", {24, 16}, dense.transposed().values)});
        graph.then("SkipLayerNormalization", {"x", graph.constant("ln.weight", {16}, vectors[1].values), beta, bias});
        return failingIn(auditFiles(model, graph.file()));
    };
    EXPECT_EQ(failing("ln.bias", "dense.bias"), "");
    EXPECT_EQ(failing("dense.bias", "ln.bias"), "dense.bias ln.bias ");
}

TEST_F(Auditing, AFusedAttentionTakesItsWeightsWithTheInputsFirst) {
    const std::array parts{Weights::random(16, 16, 1), Weights::random(16, 16, 2), Weights::random(16, 16, 3)};
    const std::string model = safetensorsFile(
        {parts[0].named("a.query.weight"), parts[1].named("a.key.weight"), parts[2].named("a.value.weight")});
    const auto passes = [&](const Weights& outputsFirst) {
        OnnxBuilder graph;
        graph.then("Attention", {graph.constant("qkv", {16, 48}, outputsFirst.transposed().values)});
        return auditFiles(model, graph.file()).ok();
    };
    EXPECT_TRUE(passes(parts[0].above(parts[1]).above(parts[2])));
    EXPECT_FALSE(passes(parts[0].transposed().above(parts[1].transposed()).above(parts[2].transposed())));
}

TEST_F(Auditing, ANormsBiasCannotServeAsALayerScale) {
    const std::array vectors{positive(16, 1), positive(16, 2), positive(16, 3)};
    const Tensors model{vectors[0].vector("norm.weight"), vectors[1].vector("norm.bias"),
                        vectors[2].vector("lambda_1")};
    const auto failing = [&](int shift, int scale) {
        OnnxBuilder graph;
        for (const SampleTensor& each : model) graph.constant(each.name, {16}, vectors.at(&each - model.data()).values);
        graph.then("LayerNormalization", {"norm.weight", model.at(shift).name})
            .then("Tanh", {})
            .then("Mul", {model.at(scale).name});
        return failingIn(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_EQ(failing(1, 2), "");
    EXPECT_EQ(failing(2, 1), "lambda_1 norm.bias ");
}

}  // namespace
}  // namespace layoutscope::auditing
