// What a Keras model's config says of its layers, and the forms that LiteRT's converters give them.

#include <fmt/core.h>

#include "core/analysis/audit/keras_layers.h"
#include "core/base/text.h"
#include "core/io/formats/keras_config.h"
#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

std::string layerText(const std::string& kind, const std::string& name, const std::string& settings = "",
                      const std::string& nodes = "") {
    return fmt::format(R"({{"class_name": "{}", "config": {{"name": "{}"{}}}{}}})", kind, name,
                       settings.empty() ? "" : ", " + settings, nodes.empty() ? "" : R"(, "inbound_nodes": )" + nodes);
}

void noteLayers(const std::vector<std::string>& layers, Listing& model) {
    noteKerasConfig([&] { return R"({"config": {"layers": [)" + join(layers, ",") + "]}}"; }, model);
}

class KerasModel : public Auditing {
protected:
    [[nodiscard]] Audit auditWith(const std::vector<std::string>& layers, const Tensors& variables,
                                  const std::string& graph) {
        const std::string run = "k" + std::to_string(++m_count);
        Listing model = *openCheckpoint(folder.write(run + ".safetensors", safetensorsFile(variables)));
        noteLayers(layers, model);
        return runAudit(std::make_shared<const Listing>(model), openCheckpoint(folder.write(run, graph)));
    }
    [[nodiscard]] static SampleTensor kernel(const std::string& layer, const Weights& weight) {
        return weight.transposed().named("layers/" + layer + "/vars/0");
    }

    const std::array<Weights, 2> weights{Weights::random(16, 16, 1), Weights::random(16, 16, 2)};
    const Weights first = positive(16, 3);
    const Weights mean = Weights::random(1, 16, 4);
    const Weights variance = positive(16, 5);

private:
    int m_count = 0;
};

TEST(KerasLayers, BothReleasesSayWhichLayerFeedsWhich) {
    Listing model;
    noteLayers({layerText("Dense", "a", R"("activation": "linear")", "[]"),
                layerText("BatchNormalization", "b", "",
                          R"([{"args": [{"config": {"shape": [null, 3, 3], "keras_history": ["a", 0, 0]}}]}])"),
                layerText("ReLU", "c", R"("max_value": 6.0)", R"([[["b", 0, 0, {}]]])"),
                layerText("Add", "d", "", R"([[["c", 0, 0, {}], ["c", 0, 0, {}]]])")},
               model);
    const KerasLayers layers(model);
    EXPECT_EQ(layers.before(layers.holding("layers/batch_normalization/vars/3")), "layers/dense/");
    EXPECT_EQ(layers.before(layers.holding("model_weights/b/b/gamma:0")), "layers/dense/");
    EXPECT_EQ(layers.before("layers/add/"), "");
    EXPECT_EQ(layers.activationAfter("layers/dense/").value().text(), Activation::named("relu6").value().text());
}

TEST_F(KerasModel, ABatchNormMayLackItsScaleOrItsShift) {
    const Tensors model{kernel("dense", weights[0]), first.vector("layers/batch_normalization/vars/0"),
                        mean.vector("layers/batch_normalization/vars/1"),
                        variance.vector("layers/batch_normalization/vars/2")};
    for (const bool statesScale : {false, true}) {
        for (const bool foldsScale : {false, true}) {
            const auto scaleAt = [&](auto i) {
                return (foldsScale ? first.values[i] : 1) / std::sqrt(variance.values[i] + 1e-3F);
            };
            const Weights shift = changed(mean, [&](float value, auto, auto i) {
                return (foldsScale ? 0 : first.values[i]) - value * scaleAt(i);
            });
            OnnxBuilder graph;
            graph.dense("w", changed(weights[0], [&](float value, auto row, auto) { return value * scaleAt(row); }));
            graph.then("Add", {graph.constant("c", {16}, shift.values)});
            const std::string norm =
                layerText("BatchNormalization", "b", statesScale ? R"("center": false)" : R"("scale": false)");
            EXPECT_EQ(auditWith({layerText("Dense", "a"), norm}, model, graph.file()).ok(), statesScale == foldsScale);
        }
    }
}

TEST_F(KerasModel, ABatchNormGoesIntoTheLayerThatFeedsIt) {
    const Tensors model{kernel("dense", weights[0]), kernel("dense_1", weights[1]),
                        mean.vector("layers/batch_normalization/vars/0"),
                        variance.vector("layers/batch_normalization/vars/1")};
    const auto deviationAt = [&](auto i) { return std::sqrt(variance.values[i] + 1e-3F); };
    for (const int folded : {0, 1}) {
        OnnxBuilder graph;
        for (const int i : {0, 1}) {
            graph.dense(fmt::format("w{}", i), changed(weights.at(i), [&](float value, auto row, auto) {
                            return i == folded ? value / deviationAt(row) : value;
                        }));
            const Weights shift = changed(mean, [&](float value, auto, auto at) { return -value / deviationAt(at); });
            if (i == folded) graph.then("Add", {graph.constant("c", {16}, shift.values)});
            graph.then("Relu", {});
        }
        const std::vector layers{layerText("Dense", "a"), layerText("Dense", "b"),
                                 layerText("BatchNormalization", "c")};
        EXPECT_EQ(auditWith(layers, model, graph.file()).ok(), folded == 1);
    }
}

TEST_F(KerasModel, ALayerKeepsTheActivationThatItsConfigStates) {
    const std::vector layers{layerText("Dense", "a", R"("activation": "relu")"),
                             layerText("Dense", "b", R"("activation": "linear")")};
    for (const std::string op : {"Relu", "Tanh", "Identity"}) {
        const std::string graph = OnnxBuilder().dense("v", weights[0]).then(op, {}).dense("w", weights[1]).file();
        EXPECT_EQ(auditWith(layers, {kernel("dense", weights[0]), kernel("dense_1", weights[1])}, graph).ok(),
                  op == "Relu");
    }
}

TEST_F(KerasModel, ABlocksScaleIsAppliedOnce) {
    const std::vector layers{layerText("Dense", "a"), layerText("CustomScaleLayer", "b", R"("scale": 0.25)")};
    for (const float held : {1.F, 0.25F}) {
        for (const bool isApplied : {false, true}) {
            OnnxBuilder graph;
            graph.dense("w", changed(weights[0], [&](float value, auto, auto) { return value * held; }));
            if (isApplied) graph.then("Mul", {graph.constant("s", {}, {0.25F})});
            EXPECT_EQ(auditWith(layers, {kernel("dense", weights[0])}, graph.file()).ok(), isApplied == (held == 1));
        }
    }
}

TEST_F(KerasModel, TheLastNormsShiftMayGoIntoTheHeadAlone) {
    const Weights bias = Weights::random(1, 16, 6);
    const Tensors model{first.vector("layers/layer_normalization/vars/0"),
                        mean.vector("layers/layer_normalization/vars/1"), kernel("dense", weights[0]),
                        bias.vector("layers/dense/vars/1")};
    const Weights shifted = changed(bias, [&](float value, auto, auto row) {
        for (std::int64_t i = 0; i < 16; ++i) value += weights[0].values[row * 16 + i] * mean.values[i];
        return value;
    });
    for (const Weights* held : {&shifted, &bias}) {
        OnnxBuilder graph;
        graph.then("Mul", {graph.constant("g", {16}, first.values)}).dense("w", weights[0]);
        graph.then("Add", {graph.constant("c", {16}, held->values)});
        EXPECT_EQ(auditWith({}, model, graph.file()).ok(), held == &shifted);
    }
}

TEST_F(KerasModel, LayersMayBeMadeInAnotherOrderThanTheyRun) {
    const std::string graph =
        OnnxBuilder().dense("m/dense_8", weights[0]).then("Relu", {}).dense("m/dense_7", weights[1]).file();
    EXPECT_TRUE(auditWith({}, {kernel("dense_1", weights[0]), kernel("dense_2", weights[1])}, graph).ok());
}

TEST_F(KerasModel, TheFirstSeparableLayersBiasComesFirst) {
    Tensors model;
    OnnxBuilder graph;
    for (unsigned i = 0; i < 4; ++i) {
        const Weights bias = Weights::random(1, 16, 20 + i);
        model.push_back(
            bias.vector(fmt::format("layers/separable_conv2d{}/vars/2", i == 0 ? "" : fmt::format("_{}", i))));
        graph.then("Add", {graph.constant(fmt::format("arith.constant{}", i), {16}, bias.values)}).then("Relu", {});
    }
    EXPECT_TRUE(auditWith({}, model, graph.file()).ok());
}

TEST_F(KerasModel, ADilatedConvolutionAddsItsBiasAfterRegrouping) {
    constexpr int kAdd = 0, kConv = 3, kBatchToSpace = 37;
    const Tensors model{{"layers/conv1d/vars/0", "F32", {1, 16, 16}, floats(weights[0].transposed().values)},
                        mean.vector("layers/conv1d/vars/1")};
    const auto passes = [&](const Weights& filters, const Weights& bias) {
        return auditWith({}, model,
                         tfliteModelOf({{"x", 0, {1, 1, 4, 16}},
                                        {"w", 0, {16, 1, 1, 16}, floats(filters.values)},
                                        {"zeros", 0, {16}, floats(std::vector(16, 0.F))},
                                        {"b", 0, {16}, floats(bias.values)},
                                        {"y", 0, {1, 1, 4, 16}},
                                        {"z", 0, {1, 1, 4, 16}},
                                        {"sum", 0, {1, 1, 4, 16}}},
                                       {{kConv, {0, 1, 2}, {4}}, {kBatchToSpace, {4}, {5}}, {kAdd, {5, 3}, {6}}}))
            .ok();
    };
    EXPECT_TRUE(passes(weights[0], mean));
    EXPECT_FALSE(passes(weights[0], first));
    EXPECT_FALSE(passes(weights[0].transposed(), mean));
}

TEST_F(KerasModel, AGraphMayApplyABatchNormTermByTerm) {
    const Weights beta = Weights::random(1, 16, 6);
    const std::string model = safetensorsFile({first.vector("bn.weight"), beta.vector("bn.bias"),
                                               mean.vector("bn.running_mean"), variance.vector("bn.running_var")});
    const auto failing = [&](const Weights& subtracted, float epsilon, const Weights& added) {
        const Weights inverse =
            changed(variance, [&](float value, auto, auto) { return 1 / std::sqrt(value + epsilon); });
        OnnxBuilder graph;
        graph.then("Sub", {graph.constant("a", {16}, subtracted.values)})
            .then("Mul", {graph.constant("b", {16}, inverse.values)});
        graph.then("Mul", {graph.constant("c", {16}, first.values)})
            .then("Add", {graph.constant("d", {16}, added.values)});
        return failingIn(auditFiles(model, graph.file()));
    };
    EXPECT_EQ(failing(mean, 1e-5F, beta), "");
    EXPECT_EQ(failing(mean, 1e-3F, beta), "bn.running_var ");
    EXPECT_EQ(failing(Weights::random(1, 16, 7), 1e-5F, beta), "bn.running_mean ");
    EXPECT_NE(failing(beta, 1e-5F, mean), "");
}

TEST_F(KerasModel, ALeakyReluKeepsItsSlope) {
    const std::vector layers{layerText("Dense", "a"), layerText("LeakyReLU", "b", R"("negative_slope": 0.1)"),
                             layerText("Dense", "c")};
    for (const float slope : {0.1F, 0.3F}) {
        OnnxBuilder graph;
        graph.dense("v", weights[0]).then("LeakyRelu", {}, onnxFloatAttribute("alpha", slope)).dense("w", weights[1]);
        EXPECT_EQ(auditWith(layers, {kernel("dense", weights[0]), kernel("dense_1", weights[1])}, graph.file()).ok(),
                  slope < 0.2F);
    }
}

TEST_F(KerasModel, ALaterRescalingGoesIntoTheLayerBeforeIt) {
    const std::vector layers{layerText("Dense", "a"), layerText("Dense", "b"),
                             layerText("Rescaling", "c", R"("scale": 4)")};
    const auto times = [&](int layer, int scaled) {
        return changed(weights.at(layer), [&](float value, auto, auto) { return layer == scaled ? 4 * value : value; });
    };
    for (const int scaled : {-1, 0, 1}) {
        const std::string graph =
            OnnxBuilder().dense("v", times(0, scaled)).then("Relu", {}).dense("w", times(1, scaled)).file();
        EXPECT_EQ(auditWith(layers, {kernel("dense", weights[0]), kernel("dense_1", weights[1])}, graph).ok(),
                  scaled == 1);
    }
}

TEST_F(KerasModel, HeadsThatRunOnSeveralLevelsKeepTheirOperators) {
    for (const int box : {0, 1}) {
        OnnxBuilder graph;
        for (const auto& [layer, place] : {std::pair("box", box), std::pair("cls", 1 - box)}) {
            const std::string weight =
                graph.constant(fmt::format("arith.constant{}", place), {16, 16}, weights.at(place).transposed().values);
            for (const int level : {1, 2})
                graph.node("MatMul", {"x", weight}, fmt::format("{}{}", layer, level),
                           nested(3, fmt::format("m/{}_{}/MatMul", layer, level)));
        }
        EXPECT_EQ(auditWith({layerText("Dense", "box"), layerText("Dense", "cls")},
                            {kernel("dense", weights[0]), kernel("dense_1", weights[1])}, graph.file())
                      .ok(),
                  box == 0);
    }
}

TEST_F(KerasModel, ABiasMayGoOnIntoTheNextLayerIfNoActivationLiesBetween) {
    const Tensors model{kernel("dense", weights[0]), first.vector("layers/dense/vars/1"), kernel("dense_1", weights[1]),
                        mean.vector("layers/dense_1/vars/1")};
    const Weights both = changed(mean, [&](float value, auto, auto row) {
        for (std::int64_t i = 0; i < 16; ++i) value += weights[1].values[row * 16 + i] * first.values[i];
        return value;
    });
    const auto passes = [&](const std::string& between, const Weights& bias) {
        OnnxBuilder graph;
        graph.dense("v", weights[0]).then(between, {}).dense("w", weights[1]);
        return auditWith({}, model, graph.then("Add", {graph.constant("c", {16}, bias.values)}).file()).ok();
    };
    EXPECT_TRUE(passes("Identity", both));
    EXPECT_FALSE(passes("Relu", both));
    EXPECT_FALSE(passes("Identity", mean));
}

}  // namespace
}  // namespace layoutscope::auditing
