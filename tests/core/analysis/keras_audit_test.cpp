// Audits of a model of Keras 3, whose variables have only numbers, against a graph.

#include <fmt/core.h>

#include "core/io/formats/keras_config.h"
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

/// Of 16 channels. Returns its scale and its shift.
std::array<Weights, 2> addBatchNorm(Tensors& model, const std::string& layer, unsigned seed) {
    const std::array norm{positive(16, seed), Weights::random(1, 16, seed + 1), Weights::random(1, 16, seed + 2),
                          positive(16, seed + 3)};
    for (std::size_t i = 0; i < norm.size(); ++i)
        model.push_back(norm.at(i).vector(fmt::format("layers/{}/vars/{}", layer, i)));
    const Weights scale =
        changed(norm[0], [&](float gamma, auto, auto i) { return gamma / std::sqrt(norm[3].values[i] + 1e-3F); });
    return {scale,
            changed(norm[1], [&](float beta, auto, auto i) { return beta - norm[2].values[i] * scale.values[i]; })};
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
    Tensors model{kernelOf("dense", weights[0]), kernelOf("dense_1", weights[1]), bias.vector("layers/dense_1/vars/1")};
    const std::array norm = addBatchNorm(model, "batch_normalization", 4);
    const auto failing = [&](const Weights& held) {
        OnnxBuilder graph;
        graph.dense("a", weights[0]).then("Relu", {});
        graph.dense("b", changed(weights[1], [&](float value, auto, auto i) { return value * norm[0].values[i]; }));
        return failingIn(
            auditFiles(safetensorsFile(model), graph.then("Add", {graph.constant("c", {12}, held.values)}).file()));
    };
    EXPECT_EQ(failing(shiftedBy(bias, weights[1], norm[1].values)), "");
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

TEST_F(Auditing, ADenseLayerMayTakeInTheBatchNormsOnBothSides) {
    const std::array weights{Weights::random(16, 8, 1), Weights::random(16, 16, 2), Weights::random(4, 16, 3)};
    const Weights bias = Weights::random(1, 16, 4);
    Tensors model{kernelOf("dense", weights[0]), kernelOf("dense_1", weights[1]), bias.vector("layers/dense_1/vars/1"),
                  kernelOf("dense_2", weights[2])};
    const std::array before = addBatchNorm(model, "batch_normalization", 10);
    const std::array after = addBatchNorm(model, "batch_normalization_1", 20);
    const auto failing = [&](const Weights& shifted) {
        OnnxBuilder graph;
        graph.dense("a", weights[0]).then("Relu", {});
        graph.dense("b", changed(weights[1], [&](float value, auto row, auto i) {
                        return value * before[0].values[i] * after[0].values[row];
                    }));
        const Weights held = changed(
            shifted, [&](float value, auto, auto i) { return value * after[0].values[i] + after[1].values[i]; });
        graph.then("Add", {graph.constant("c", {16}, held.values)}).then("Relu", {}).dense("d", weights[2]);
        return failingIn(auditFiles(safetensorsFile(model), graph.file()));
    };
    EXPECT_EQ(failing(shiftedBy(bias, weights[1], before[1].values)), "");
    EXPECT_EQ(failing(bias), "layers/dense_1/vars/1 ");
}

TEST_F(Auditing, ANormalizationMayBecomeAScaleAndAShift) {
    const Weights mean = Weights::random(1, 16, 1);
    const Weights variance = positive(16, 2);
    const Weights scale = changed(variance, [](float value, auto, auto) { return 1 / std::sqrt(value); });
    const auto passes = [&](float sign) {
        const Weights shift = changed(mean, [&](float value, auto, auto i) { return sign * value * scale.values[i]; });
        OnnxBuilder graph;
        graph.then("Mul", {graph.constant("s", {16}, scale.values)});
        graph.then("Add", {graph.constant("t", {16}, shift.values)});
        return auditFiles(safetensorsFile({mean.vector("model/layers/normalization/vars/0"),
                                           variance.vector("model/layers/normalization/vars/1")}),
                          graph.file())
            .ok();
    };
    EXPECT_TRUE(passes(-1));
    EXPECT_FALSE(passes(2));
}

TEST_F(Auditing, AnLstmsKernelsKeepTheirGatesAndPlaces) {
    const std::array kernels{Weights::random(16, 4, 1), Weights::random(16, 4, 2)};
    const std::string model = safetensorsFile({kernels[0].transposed().named("layers/lstm/cell/vars/0"),
                                               kernels[1].transposed().named("layers/lstm/cell/vars/1")});
    const auto failing = [&](bool outputSecond, const std::string& input, const std::string& state) {
        const auto gates = [&](Weights weights) {
            if (outputSecond) std::rotate(weights.values.begin() + 16, weights.values.end() - 16, weights.values.end());
            return weights.values;
        };
        OnnxBuilder graph;
        graph.constant("a", {1, 16, 4}, gates(kernels[0]));
        graph.constant("b", {1, 16, 4}, gates(kernels[1]));
        return failingIn(auditFiles(model, graph.then("LSTM", {input, state}).file()));
    };
    const std::string both = "layers/lstm/cell/vars/0 layers/lstm/cell/vars/1 ";
    EXPECT_EQ(failing(true, "a", "b"), "");
    EXPECT_EQ(failing(false, "a", "b"), both);
    EXPECT_EQ(failing(true, "b", "a"), both);
}

TEST_F(Auditing, TheForwardCellComesFirstInAnOperator) {
    const std::array kernels{Weights::random(4, 4, 1), Weights::random(4, 4, 2)};
    const std::array inputs{Weights::random(4, 6, 3), Weights::random(4, 6, 4)};
    const std::string model = safetensorsFile({inputs[0].transposed().named("layers/bi/forward_layer/cell/vars/0"),
                                               kernels[0].transposed().named("layers/bi/forward_layer/cell/vars/1"),
                                               inputs[1].transposed().named("layers/bi/backward_layer/cell/vars/0"),
                                               kernels[1].transposed().named("layers/bi/backward_layer/cell/vars/1")});
    const auto passes = [&](std::size_t first) {
        const auto both = [&](const std::array<Weights, 2>& each) {
            return floats(each.at(first).values) + floats(each.at(1 - first).values);
        };
        return auditFiles(model, onnxModelOf(onnxInitializer("w", 1, {2, 4, 6}, both(inputs)) +
                                             onnxInitializer("r", 1, {2, 4, 4}, both(kernels)) +
                                             onnxNode("RNN", {"x", "w", "r"}, {"y"})))
            .ok();
    };
    EXPECT_TRUE(passes(0));
    EXPECT_FALSE(passes(1));
}

TEST_F(Auditing, ACellInALoopTakesItsInputFirst) {
    const std::array kernels{Weights::random(16, 4, 1), Weights::random(16, 4, 2)};
    const std::string model = safetensorsFile({kernels[0].transposed().named("layers/lstm/cell/vars/0"),
                                               kernels[1].transposed().named("layers/lstm/cell/vars/1")});
    const auto passes = [&](std::size_t first) {
        OnnxBuilder graph;
        graph.node("MatMul", {"x", graph.constant("arith.constant1", {4, 16}, kernels.at(first).transposed().values)},
                   "y", nested(3, "lstm_cell/MatMul"));
        graph.node("MatMul",
                   {"x", graph.constant("arith.constant2", {4, 16}, kernels.at(1 - first).transposed().values)}, "z",
                   nested(3, "lstm_cell/MatMul_1"));
        return auditFiles(model, graph.file()).ok();
    };
    EXPECT_TRUE(passes(0));
    EXPECT_FALSE(passes(1));
}

TEST_F(Auditing, AGraphFlattensAsItsKerasModelDoes) {
    // Four pixels of three channels.
    const Weights dense = Weights::random(5, 12, 1);
    const Weights filter = Weights::random(3, 2, 2);
    const std::string model = safetensorsFile(
        {{"layers/conv2d/vars/0", "F32", {1, 1, 2, 3}, floats(filter.transposed().values)}, kernelOf("dense", dense)});
    const auto failing = [&](const Weights& held) {
        OnnxBuilder graph;
        graph.then("Conv", {graph.constant("f", {3, 2, 1, 1}, filter.values)}).then("Transpose", {});
        return failingIn(auditFiles(model, graph.then("Flatten", {}).dense("w", held).file()));
    };
    EXPECT_EQ(failing(dense), "");
    EXPECT_EQ(
        failing(changed(dense, [&](float, auto row, auto i) { return dense.values[row * 12 + i % 4 * 3 + i / 4]; })),
        "layers/dense/vars/0 ");
}

TEST_F(Auditing, ParallelLayersAreKnownByTheNamesThatTheyWereGiven) {
    const std::array heads{Weights::random(4, 8, 1), Weights::random(4, 8, 2)};
    const auto passes = [&](const std::array<std::string, 2>& names, std::size_t age) {
        const std::string run = std::to_string(names[0].size() + age);
        Listing model = *openCheckpoint(folder.write(
            run + ".safetensors",
            safetensorsFile({heads[0].transposed().named(names[0]), heads[1].transposed().named(names[1])})));
        noteKerasConfig(
            [] {
                return R"({"config": {"layers": [{"class_name": "EinsumDense", "config": {"name": "age"}},
                                                 {"class_name": "EinsumDense", "config": {"name": "height"}}]}})";
            },
            model);
        OnnxBuilder graph;
        for (const auto& [layer, place] : {std::pair("age", age), std::pair("height", 1 - age)}) {
            const std::string weight =
                graph.constant(fmt::format("arith.constant{}", place), {8, 4}, heads.at(place).transposed().values);
            graph.node("MatMul", {"x", weight}, layer, nested(3, fmt::format("model/{}/MatMul", layer)));
        }
        return runAudit(std::make_shared<const Listing>(model),
                        openCheckpoint(folder.write(run + ".onnx", graph.file())))
            .ok();
    };
    for (const std::array<std::string, 2>& names :
         {std::array<std::string, 2>{"layers/einsum_dense/vars/0", "layers/einsum_dense_1/vars/0"},
          {"model_weights/age/model/age/kernel", "model_weights/height/model/height/kernel"}}) {
        EXPECT_TRUE(passes(names, 0)) << names[0];
        EXPECT_FALSE(passes(names, 1)) << names[0];
    }
}

TEST(KerasConfig, AnEpsilonIsKnownByItsLayersNumberAndByItsName) {
    Listing listing;
    noteKerasConfig(
        [] {
            return R"({"config": {"layers": [
                {"class_name": "BatchNormalization", "config": {"name": "early", "epsilon": 0.5}},
                {"class_name": "BatchNormalization", "config": {"name": "late", "epsilon": 0.25}}]}})";
        },
        listing);
    EXPECT_EQ(listing.textMetadata["layers/batch_normalization_1/epsilon"], "0.25");
    EXPECT_EQ(listing.textMetadata["early/epsilon"], "0.5");
    noteKerasConfig([] { return "{"; }, listing);
    EXPECT_CONTAINS(listing.notes.at(0), "its config is not read");
}

}  // namespace
}  // namespace layoutscope::auditing
