// Audits of a model of Keras 3, whose variables have only numbers, against a graph.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

/// A dense layer's kernel has its inputs first.
SampleTensor kernelOf(const std::string& layer, const Weights& weight) {
    return weight.transposed().named("layers/" + layer + "/vars/0");
}

/// b + W t.
Weights shiftedBy(const Weights& bias, const Weights& weight, const std::vector<float>& shift) {
    return changed(bias, [&](float value, auto, auto row) {
        for (std::int64_t i = 0; i < weight.columns; ++i) value += weight.values[row * weight.columns + i] * shift[i];
        return value;
    });
}

TEST_F(Auditing, TheNumbersOfSerialNamesAreNoLayers) {
    const auto failing = [&](const std::array<unsigned, 4>& order) {
        Tensors model;
        OnnxBuilder graph;
        for (unsigned i = 0; i < order.size(); ++i) {
            model.push_back(kernelOf(fmt::format("dense_{}", i + 1), Weights::random(8, 8, i + 1)));
            graph.dense(fmt::format("arith.constant{}", 9 - i), Weights::random(8, 8, order.at(i))).then("Relu", {});
        }
        return failingIn(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_EQ(failing({1, 2, 3, 4}), "");
    EXPECT_EQ(failing({1, 3, 2, 4}), "layers/dense_2/vars/0 layers/dense_3/vars/0 ");
}

TEST_F(Auditing, AnAttentionsKernelMayMergeItsHeads) {
    const Weights weight = Weights::random(16, 16, 1);
    const std::string model =
        safetensorsFile({{"mha/query_dense/vars/0", "F32", {16, 2, 8}, floats(weight.transposed().values)}});
    EXPECT_TRUE(auditFiles(model, OnnxBuilder().dense("c", weight).file()).ok());
    EXPECT_FALSE(auditFiles(model, OnnxBuilder().dense("c", weight.transposed()).file()).ok());
}

TEST_F(Auditing, ABatchNormAfterAnActivationMayGoIntoTheNextLayer) {
    const std::array weights{Weights::random(16, 8, 1), Weights::random(12, 16, 2)};
    const Weights bias = Weights::random(1, 12, 3);
    const std::array norm{positive(16, 4), Weights::random(1, 16, 5), Weights::random(1, 16, 6), positive(16, 7)};
    Tensors model{kernelOf("dense", weights[0]), kernelOf("dense_1", weights[1]), bias.vector("layers/dense_1/vars/1")};
    for (std::size_t i = 0; i < norm.size(); ++i)
        model.push_back(norm.at(i).vector(fmt::format("layers/batch_normalization/vars/{}", i)));
    const Weights scale =
        changed(norm[0], [&](float gamma, auto, auto i) { return gamma / std::sqrt(norm[3].values[i] + 1e-3F); });
    const Weights shift =
        changed(norm[1], [&](float beta, auto, auto i) { return beta - norm[2].values[i] * scale.values[i]; });
    const auto failing = [&](const Weights& held) {
        OnnxBuilder graph;
        graph.dense("a", weights[0]).then("Relu", {});
        graph.dense("b", changed(weights[1], [&](float value, auto, auto i) { return value * scale.values[i]; }));
        return failingIn(
            auditFiles(safetensorsFile(model), graph.then("Add", {graph.constant("c", {12}, held.values)}).file()));
    };
    EXPECT_EQ(failing(shiftedBy(bias, weights[1], shift.values)), "");
    EXPECT_EQ(failing(bias), "layers/dense_1/vars/1 ");
}

TEST_F(Auditing, ALayerMayTakeInOnlyTheShiftOfANorm) {
    const Weights weight = Weights::random(12, 16, 1);
    const Weights bias = Weights::random(1, 12, 2);
    const Weights gamma = positive(16, 3);
    const Weights beta = Weights::random(1, 16, 4);
    const std::string model = safetensorsFile({gamma.vector("layers/layer_normalization/vars/0"),
                                               beta.vector("layers/layer_normalization/vars/1"),
                                               kernelOf("dense", weight), bias.vector("layers/dense/vars/1")});
    const auto passes = [&](bool readsShifted) {
        OnnxBuilder graph;
        const std::string scaled = graph.then("Mul", {graph.constant("g", {16}, gamma.values)}).latest();
        const std::string shifted = graph.then("Add", {graph.constant("t", {16}, beta.values)}).latest();
        graph.from(readsShifted ? shifted : scaled).dense("w", weight);
        return auditFiles(
                   model,
                   graph.then("Add", {graph.constant("b", {12}, shiftedBy(bias, weight, beta.values).values)}).file())
            .ok();
    };
    EXPECT_TRUE(passes(false));
    EXPECT_FALSE(passes(true));
}

TEST_F(Auditing, ARescalingMustBeAppliedOrFolded) {
    const Weights weight = Weights::random(12, 16, 1);
    const Weights bias = Weights::random(1, 12, 2);
    Listing model = *openCheckpoint(folder.write(
        "m.safetensors", safetensorsFile({kernelOf("dense", weight), bias.vector("layers/dense/vars/1")})));
    model.textMetadata = {{"layers/rescaling/scale", "0.25"}, {"layers/rescaling/offset", "-1"}};
    const auto failing = [&](const std::string& name, float factor, const Weights& held) {
        OnnxBuilder graph;
        graph.dense("w", changed(weight, [&](float value, auto, auto) { return value * factor; }));
        graph.then("Add", {graph.constant("b", {12}, held.values)});
        return failingIn(
            runAudit(std::make_shared<const Listing>(model), openCheckpoint(folder.write(name, graph.file()))));
    };
    const Weights shifted = shiftedBy(bias, weight, std::vector(16, -1.0F));
    EXPECT_EQ(failing("a.onnx", 0.25, shifted), "");
    EXPECT_EQ(failing("b.onnx", 0.25, bias), "layers/dense/vars/1 ");
    EXPECT_EQ(failing("c.onnx", 1, shifted), "layers/dense/vars/0 ");
}

}  // namespace
}  // namespace layoutscope::auditing
