// Audits of conversions that compute values. The conversions are written here in plain loops.

#include <fmt/core.h>

#include <numeric>

#include "core/base/text.h"
#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/format_samples.h"
#include "tests/support/graph_samples.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

Values matrixOf(const Shape& shape, const std::vector<float>& values) {
    return Tensor(
        {.storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = DType::Float32, .shape = shape});
}

std::vector<float> resultOf(const std::string& formula, const Shape& shape = {2, 3}) {
    const Formula::Operands operands{{"x", matrixOf({2, 3}, {1, 2, 3, 4, 5, 6})},
                                     {"r", matrixOf({2}, {10, 100})},
                                     {"c", matrixOf({3}, {1, 0, -1})},
                                     {"b", matrixOf({2, 1}, {3, 4})},
                                     {"a", matrixOf({1, 3}, {1, 2, 3})}};
    std::vector<float> values(elementCount(shape));
    Values(Tensor(Formula(formula).evaluate(operands, shape))).read({0, std::ssize(values)}, values.data());
    return values;
}

TEST(Formulas, FollowPrecedenceAndSpreadVectors) {
    using Floats = std::vector<float>;
    EXPECT_EQ(resultOf("1 - x * 2 - -4 / 2"), (Floats{1, -1, -3, -5, -7, -9}));
    EXPECT_EQ(resultOf("x * r"), (Floats{10, 20, 30, 400, 500, 600}));
    EXPECT_EQ(resultOf("x * along(1, c + 1)"), (Floats{2, 2, 0, 8, 5, 0}));
    EXPECT_EQ(resultOf("x + 0.5 * (b @ a)"), (Floats{2.5, 5, 7.5, 6, 9, 12}));
    EXPECT_EQ(resultOf("transpose(x)", {3, 2}), (Floats{1, 4, 2, 5, 3, 6}));
    EXPECT_EQ(resultOf("kron(a, x)", {2, 9}), (Floats{1, 2, 3, 2, 4, 6, 3, 6, 9, 4, 5, 6, 8, 10, 12, 12, 15, 18}));
    EXPECT_EQ(resultOf("blocks(x, transpose(a))"), (Floats{1, 4, 9, 4, 10, 18}));
    EXPECT_EQ(resultOf("blocks(transpose(x), b @ transpose(b))", {3, 2}), (Floats{57, 76, 78, 104, 99, 132}));
    EXPECT_EQ(resultOf("norm(transpose(b)) + sqrt(4) * exp(0) + log(1)", {1}), Floats{7});
}

TEST(Formulas, SayWhatIsWrong) {
    const auto errorIn = [](const std::string& text) { return errorOf([&] { resultOf(text); }); };
    EXPECT_CONTAINS(errorIn("x + "), "needs a number, a name or '(' at character 4");
    EXPECT_CONTAINS(errorIn("(x + 1"), "needs ')' at character 7");
    EXPECT_CONTAINS(errorIn("x ** 2"), "at character 4");
    EXPECT_CONTAINS(errorIn("sin(x)"), "there is no function 'sin'");
    EXPECT_CONTAINS(errorIn("x * c"), "[3] does not suit [2, 3]");
    EXPECT_CONTAINS(errorIn("x + transpose(x)"), "[3, 2] does not suit [2, 3]");
    EXPECT_CONTAINS(errorIn("kron(x)"), "needs ','");
    EXPECT_CONTAINS(errorIn("blocks(x, x)"), "[2, 3] are no square blocks for [2, 3]");
    EXPECT_CONTAINS(errorIn("x @ x"), "has no product");
    EXPECT_CONTAINS(errorIn(std::string(501, '(')), "limit of 500");
}

TEST_F(Auditing, GemmasNormsGainOneAndMambasDecayIsAnExponential) {
    const Weights stored = Weights::random(1, 48, 1);
    const auto plus = [&](float term) {
        return changed(stored, [&](float value, auto, auto) { return value + term; });
    };
    const std::string gemma = safetensorsFile({stored.vector("model.layers.0.input_layernorm.weight")});
    const auto ggufOf = [](const Weights& norm, const std::string& architecture) {
        return ggufFile({norm.vector("blk.0.attn_norm.weight")}, {{architecture + ".block_count", 1}});
    };
    EXPECT_TRUE(auditFiles(gemma, ggufOf(plus(1), "gemma2")).ok());
    EXPECT_TRUE(auditFiles(ggufOf(plus(1), "gemma2"), gemma).ok());
    EXPECT_FALSE(auditFiles(ggufOf(stored, "gemma2"), gemma).ok());
    EXPECT_FALSE(auditFiles(gemma, ggufOf(plus(1), "llama")).ok());
    EXPECT_CONTAINS(textOf(auditFiles(gemma, ggufOf(stored, "gemma2"))),
                    "unchanged, but should have been computed as x + 1");
    EXPECT_CONTAINS(textOf(auditFiles(gemma, ggufOf(plus(2), "gemma2"))), "with 2 times the change");

    const auto passes = [&](const Weights& decay) {
        return auditFiles(safetensorsFile({stored.named("backbone.layers.0.mixer.A_log")}),
                          ggufFile({decay.named("blk.0.ssm_a")}, {{"mamba.block_count", 1}}))
            .ok();
    };
    EXPECT_TRUE(passes(changed(stored, [](float value, auto, auto) { return -std::exp(value); })));
    EXPECT_FALSE(passes(stored));
}

/// A chain of blocks, each of two 1x1 convolutions with a BatchNorm after each.
struct SmallNet {
    static constexpr int kLayers = 6;
    static constexpr std::int64_t kWidth = 12;
    Tensors original;
    std::vector<Weights> filters;
    std::vector<Weights> biases;

    /// `normOf` says whose statistics a layer is folded with.
    explicit SmallNet(float epsilon = 1e-5F, const std::array<unsigned, kLayers>& normOf = {0, 1, 2, 3, 4, 5}) {
        const auto statistics = [](unsigned layer) {
            return std::array{
                positive(kWidth, 10 + layer), Weights::random(1, kWidth, 20 + layer),
                Weights::random(1, kWidth, 30 + layer),
                changed(positive(kWidth, 40 + layer), [](float value, auto, auto) { return value / 50; })};
        };
        for (unsigned layer = 0; layer < kLayers; ++layer) {
            const Weights filter = Weights::random(kWidth, kWidth, layer);
            const std::string block = "blocks." + std::to_string(layer / 2);
            const std::string norm = block + ".bn" + std::to_string(layer % 2 + 1);
            const auto own = statistics(layer);
            original.insert(original.end(), {{block + ".conv" + std::to_string(layer % 2 + 1) + ".weight",
                                              "F32",
                                              {kWidth, kWidth, 1, 1},
                                              floats(filter.values)},
                                             own[0].vector(norm + ".weight"),
                                             own[1].vector(norm + ".bias"),
                                             own[2].vector(norm + ".running_mean"),
                                             own[3].vector(norm + ".running_var"),
                                             {norm + ".num_batches_tracked", "I64", {}, u64(7)}});
            const auto used = statistics(normOf.at(layer));
            const auto scale = [&](std::int64_t c) {
                return used[0].values[c] / std::sqrt(used[3].values[c] + epsilon);
            };
            filters.push_back(changed(filter, [&](float value, auto row, auto) { return value * scale(row); }));
            biases.push_back(
                changed(used[1], [&](float beta, auto, auto c) { return beta - used[2].values[c] * scale(c); }));
        }
    }

    /// Nothing in it is named after the checkpoint.
    [[nodiscard]] std::string onnx() const {
        std::string graph;
        for (int layer = 0; layer < kLayers; ++layer) {
            const std::string tag(1, static_cast<char>('k' + layer));
            graph += onnxInitializer("w" + tag, 1, {kWidth, kWidth, 1, 1}, floats(filters[layer].values)) +
                     onnxInitializer("b" + tag, 1, {kWidth}, floats(biases[layer].values)) +
                     onnxNode("Conv",
                              {layer == 0 ? "x" : std::string(1, static_cast<char>('j' + layer)), "w" + tag, "b" + tag},
                              {tag});
        }
        return onnxModelOf(graph);
    }
};

TEST_F(Auditing, FoldedBatchNormsPassInBothDirections) {
    const SmallNet net;
    const Audit result = auditFiles(safetensorsFile(net.original), net.onnx());
    EXPECT_TRUE(result.ok()) << textOf(result);
    EXPECT_EQ(result.pairs.size(), 12);
    EXPECT_EQ(result.inputsOfComputed.size(), 18);
    EXPECT_TRUE(auditFiles(net.onnx(), safetensorsFile(net.original)).ok());
    EXPECT_TRUE(auditFiles(safetensorsFile(net.original), net.onnx(), {conventionOf(result)}).ok());
}

TEST_F(Auditing, AnotherEpsilonThanPyTorchsFailsUntilItIsStated) {
    const SmallNet net(1e-3F);
    const std::string model = safetensorsFile(net.original);
    const Audit result = auditFiles(model, net.onnx());
    EXPECT_FALSE(result.ok());
    EXPECT_CONTAINS(findingsOf(result).at(0).text, "fit an epsilon of 0.001 best, but should have an epsilon of 1e-05");
    EXPECT_CONTAINS(findingsOf(result).at(0).text, R"(put "batch_norm_eps": 0.001 in its config.json)");
    EXPECT_FALSE(auditFiles(net.onnx(), model).ok());

    const Convention stated = parseConvention("c", R"({"batch_norm_eps": 0.001})");
    EXPECT_TRUE(auditFiles(model, net.onnx(), {.pairs = stated}).ok());
    EXPECT_FALSE(auditFiles(model, SmallNet().onnx(), {.pairs = stated}).ok());
    EXPECT_TRUE(auditFiles(model, net.onnx(), {parseConvention("c", conventionText(conventionOf(result)))}).ok());
    EXPECT_CONTAINS(errorOf([] { std::ignore = parseConvention("c", R"({"batch_norm_eps": "small"})"); }), "a number");
}

TEST_F(Auditing, TheArchitectureOrTheFrameworkGivesTheEpsilon) {
    folder.write("m/model.safetensors", safetensorsFile(SmallNet().original));
    folder.write("m/config.json", R"({"architecture": "tf_efficientnet_b0"})");
    EXPECT_TRUE(auditModel("m", SmallNet(1e-3F).onnx()).ok());
    EXPECT_FALSE(auditModel("m", SmallNet().onnx()).ok());

    const auto epsilonOf = [](const std::string& variance, const Listing& listing = {}) {
        return Epsilons(listing, {}).of({.name = variance}).value;
    };
    const Listing lraspp{.tensors = {{.name = "net.backbone.4.block.2.fc1.weight"}}};
    EXPECT_EQ(epsilonOf("net.backbone.0.1.running_var", lraspp), 1e-3);
    EXPECT_EQ(epsilonOf("net.classifier.cbr.1.running_var", lraspp), 1e-5);
    EXPECT_EQ(epsilonOf("bn/moving_variance:0"), 1e-3);
    EXPECT_EQ(epsilonOf("bn.moving_variance", {.format = "ckpt"}), 1e-5);

    const std::string config = R"({"config": {"layers": [
        {"class_name": "BatchNormalization", "config": {"name": "b", "epsilon": 0.25}}, {"class_name": "Dense"},
        {"class_name": "Sequential", "config": {"layers": [{"class_name": "BatchNormalization", "config": {"epsilon": 2}}]}},
        {"class_name": "BatchNormalization", "config": {"name": "a", "epsilon": 0.5}}]}})";
    const auto keras =
        openCheckpoint(folder.write("m.keras", zipped({{"model.weights.h5", hdf5File()}, {"config.json", config}})));
    EXPECT_EQ(epsilonOf("layers/batch_normalization/vars/3", *keras), 0.25);
    EXPECT_EQ(epsilonOf("layers/batch_normalization_1/vars/3", *keras), 0.5);
    EXPECT_EQ(epsilonOf("layers/sequential/layers/batch_normalization/vars/3", *keras), 2);
    EXPECT_EQ(epsilonOf("custom/bn/vars/3", *keras), 1e-3);
}

TEST_F(Auditing, AnEpsilonMustBeTheRecordedOne) {
    const Tensors model = SmallNet().original;
    EXPECT_FALSE(auditFiles(safetensorsFile(model), SmallNet(1e-2F).onnx()).ok());
    folder.write("m/model.safetensors", safetensorsFile(model));
    folder.write("m/config.json", R"({"batch_norm_eps": 0.01})");
    const Audit sound = auditModel("m", SmallNet(1e-2F).onnx());
    EXPECT_TRUE(sound.ok()) << textOf(sound);
    EXPECT_CONTAINS(expectationsOf(sound).at(1), "an epsilon of 0.01, as recorded");
    EXPECT_FALSE(auditModel("m", SmallNet(1e-3F).onnx()).ok());

    const auto unfolded = [&](float epsilon) {
        std::string graph;
        std::string x = "x";
        for (auto layer = model.begin(); layer != model.end(); layer += 6) {
            for (const SampleTensor& each : std::span(layer, 5))
                graph += onnxInitializer(each.name, 1, each.shape, each.data);
            const std::string y = layer->name + ".y";
            graph += onnxNode("Conv", {x, layer->name}, {y});
            x = y + "n";
            graph += onnxNode("BatchNormalization", {y, layer[1].name, layer[2].name, layer[3].name, layer[4].name},
                              {x}, onnxFloatAttribute("epsilon", epsilon));
        }
        return onnxModelOf(graph);
    };
    EXPECT_TRUE(auditFiles(safetensorsFile(model), unfolded(1e-5F)).ok());
    EXPECT_FALSE(auditFiles(safetensorsFile(model), unfolded(1e-3F)).ok());
    EXPECT_CONTAINS(textOf(auditFiles(safetensorsFile(model), unfolded(0.1F))), "fail blocks.0.bn1.epsilon is 0.1");
    EXPECT_TRUE(auditModel("m", unfolded(1e-2F)).ok());
    EXPECT_FALSE(auditModel("m", unfolded(1e-3F)).ok());
    EXPECT_FALSE(auditFiles(unfolded(1e-5F), unfolded(1e-3F)).ok());
    EXPECT_TRUE(auditFiles(unfolded(1e-2F), SmallNet(1e-2F).onnx()).ok());
    EXPECT_FALSE(auditFiles(unfolded(1e-5F), SmallNet(1e-3F).onnx()).ok());
}

TEST_F(Auditing, ALayersBiasMayGoIntoTheShiftOfItsNorm) {
    const Weights weight = Weights::random(16, 8, 1);
    const Weights bias = Weights::random(1, 16, 2);
    const Weights gamma = positive(16, 3);
    const Weights beta = Weights::random(1, 16, 4);
    const Weights mean = Weights::random(1, 16, 5);
    const Weights variance = positive(16, 6);
    const Weights scale =
        changed(gamma, [&](float value, auto, auto c) { return value / std::sqrt(variance.values[c] + 1e-5F); });
    const auto failing = [&](float shareOfBias) {
        const Weights shift = changed(beta, [&](float value, auto, auto c) {
            return value + (shareOfBias * bias.values[c] - mean.values[c]) * scale.values[c];
        });
        return failingIn(auditFiles(
            safetensorsFile({weight.named("0.weight"), bias.vector("0.bias"), gamma.vector("1.weight"),
                             beta.vector("1.bias"), mean.vector("1.running_mean"), variance.vector("1.running_var")}),
            onnxModelOf(onnxInitializer("w", 1, {8, 16}, floats(weight.transposed().values)) +
                        onnxInitializer("s", 1, {1, 16}, floats(scale.values)) +
                        onnxInitializer("b", 1, {1, 16}, floats(shift.values)) + onnxNode("MatMul", {"x", "w"}, {"p"}) +
                        onnxNode("Mul", {"p", "s"}, {"q"}) + onnxNode("Add", {"q", "b"}, {"y"}))));
    };
    EXPECT_EQ(failing(1), "");
    EXPECT_EQ(failing(0), "0.bias ");

    // Not if the layer has taken in another norm, and its bias with it.
    Tensors twoNorms{weight.named("0.weight"), bias.vector("0.bias")};
    for (const std::string norm : {"1.", "3."})
        twoNorms.insert(twoNorms.end(), {gamma.vector(norm + "weight"), beta.vector(norm + "bias"),
                                         mean.vector(norm + "running_mean"), variance.vector(norm + "running_var")});
    const auto shiftWith = [&](float share) {
        return floats(changed(beta, [&](float value, auto, auto c) {
                          return value + (share * bias.values[c] - mean.values[c]) * scale.values[c];
                      }).values);
    };
    const Weights folded = changed(weight, [&](float value, auto row, auto) { return value * scale.values[row]; });
    EXPECT_EQ(
        failingIn(auditFiles(safetensorsFile(twoNorms),
                             onnxModelOf(onnxInitializer("w", 1, {8, 16}, floats(folded.transposed().values)) +
                                         onnxInitializer("a", 1, {16}, shiftWith(1)) +
                                         onnxInitializer("s", 1, {16}, floats(scale.values)) +
                                         onnxInitializer("b", 1, {16}, shiftWith(0)) +
                                         onnxNode("Gemm", {"x", "w", "a"}, {"p"}) + onnxNode("Relu", {"p"}, {"r"}) +
                                         onnxNode("Mul", {"r", "s"}, {"q"}) + onnxNode("Add", {"q", "b"}, {"y"})))),
        "");
}

TEST_F(Auditing, AFaultyFoldingFailsOnJustItsTensors) {
    const auto failing = [&](const SmallNet& net) {
        return failingIn(auditFiles(safetensorsFile(net.original), net.onnx()));
    };
    SmallNet net;
    net.biases[2].values[5] += 0.01F;
    EXPECT_EQ(failing(net), "blocks.1.bn1.bias ");
    net = SmallNet();
    std::ranges::fill(net.filters[3].values, 0);
    EXPECT_EQ(failing(net), "blocks.1.conv2.weight ");
    net = SmallNet();
    std::swap(net.biases[0], net.biases[4]);
    EXPECT_EQ(failing(net), "blocks.0.bn1.bias blocks.2.bn1.bias ");
    EXPECT_EQ(failing(SmallNet(1e-5F, {0, 1, 3, 2, 4, 5})), "blocks.1.conv1.weight blocks.1.conv2.weight ");
    // Whole layers that changed places show only in the order of execution.
    net = SmallNet();
    std::swap(net.filters[2], net.filters[3]);
    std::swap(net.biases[2], net.biases[3]);
    EXPECT_EQ(failing(net), "blocks.1.bn1.bias blocks.1.bn2.bias blocks.1.conv1.weight blocks.1.conv2.weight ");
}

TEST_F(Auditing, AnAdapterBesideTheModelMustHaveBeenMerged) {
    const Weights base = changed(Weights::random(32, 64, 1), [](float value, auto, auto) { return value * 0.85F; });
    const Weights a = Weights::random(4, 64, 2);
    const Weights b = changed(Weights::random(32, 4, 3), [](float value, auto, auto) { return value / 100; });
    const auto merged = [&](float strength) {
        return changed(base, [&](float value, auto row, auto column) {
            for (int k = 0; k < 4; ++k) value += strength * b.values[row * 4 + k] * a.values[k * 64 + column];
            return value;
        });
    };
    folder.write("m/model.safetensors", safetensorsFile({base.named("model.up.weight")}));
    folder.write("m/adapter_model.safetensors", safetensorsFile({a.named("base_model.model.model.up.lora_A.weight"),
                                                                 b.named("base_model.model.model.up.lora_B.weight")}));
    const auto auditOf = [&](const std::string& config, const std::string& other, const AuditOptions& options = {}) {
        folder.write("m/adapter_config.json", config);
        return auditModel("m", other, options);
    };
    const auto fileOf = [](const Weights& weights) { return safetensorsFile({weights.named("model.up.weight")}); };
    const std::string usual = R"({"peft_type": "LORA", "r": 4, "lora_alpha": 8})";
    EXPECT_TRUE(auditOf(usual, fileOf(merged(2))).ok());
    EXPECT_TRUE(auditOf(R"({"lora_alpha": 8, "use_rslora": true})", fileOf(merged(4))).ok());
    EXPECT_TRUE(auditOf(R"({"lora_alpha": 8, "alpha_pattern": {"up": 12}})", fileOf(merged(3))).ok());
    EXPECT_CONTAINS(textOf(auditOf(usual, fileOf(merged(1)))), "with 0.5 times the change");
    EXPECT_CONTAINS(textOf(auditOf(usual, fileOf(base))), "unchanged, but should have been merged with the adapter");
    EXPECT_TRUE(auditOf(usual, fileOf(base), {.ignored = {"*lora*"}}).ok());
    EXPECT_EQ(auditOf(R"({"peft_type": "BOFT"})", fileOf(base)).unpairedReferences.size(), 2);
    // The change is a tenth of a step of 4 bits.
    const auto ggufOf = [](const Weights& weights) { return ggufFile({weights.asQ4("model.up.weight")}); };
    EXPECT_TRUE(auditOf(usual, ggufOf(merged(2))).ok());
    EXPECT_FALSE(auditOf(usual, ggufOf(base)).ok());
}

TEST_F(Auditing, AnAdapterFindsItsLayerInAMultimodalModel) {
    const Weights base = Weights::random(8, 8, 1);
    const auto fileOf = [&](float added) {
        const Weights merged = changed(base, [&](float value, auto, auto) { return value + added; });
        return safetensorsFile({merged.named("language_model.model.layers.0.q.weight"),
                                base.named("vision_tower.encoder.layers.0.q.weight")});
    };
    const std::string layer = "base_model.model.model.language_model.layers.0.q";
    folder.write("m/model.safetensors", fileOf(0));
    folder.write("m/adapter_config.json", R"({"lora_alpha": 1})");
    folder.write("m/adapter_model.safetensors",
                 safetensorsFile({Weights{1, 8, std::vector(8, 1.0F)}.named(layer + ".lora_A.weight"),
                                  Weights{8, 1, std::vector(8, 0.5F)}.named(layer + ".lora_B.weight")}));
    EXPECT_EQ(failingIn(auditModel("m", fileOf(0.5))), "");
    EXPECT_EQ(failingIn(auditModel("m", fileOf(0))), "language_model.model.layers.0.q.weight ");
}

TEST_F(Auditing, OtherKindsOfAdapterAreMerged) {
    const Weights base{3, 2, {1, 2, 3, 4, 5, 6}};
    const Weights bias{1, 3, {1, 2, 3}};
    const Tensors model{base.named("fc.weight"), bias.vector("fc.bias")};
    folder.write("m/model.safetensors", safetensorsFile(model));
    const auto check = [&](const std::string& config, const Tensors& adapter, const std::vector<float>& weight,
                           const std::vector<float>& newBias, const std::string& unmerged) {
        folder.write("m/adapter_config.json", config);
        folder.write("m/adapter_model.safetensors", safetensorsFile(adapter));
        const Audit merged = auditModel(
            "m", safetensorsFile({Weights{3, 2, weight}.named("fc.weight"), Weights{1, 3, newBias}.vector("fc.bias")}));
        EXPECT_TRUE(merged.ok()) << config << textOf(merged);
        EXPECT_EQ(failingIn(auditModel("m", safetensorsFile(model))), unmerged) << config;
    };
    const Weights column{3, 1, {2, 1, -1}};
    const Weights row{1, 2, {2, 3}};
    check(R"({"peft_type": "IA3"})", {column.named("fc.ia3_l")}, {2, 4, 3, 4, -5, -6}, {2, 2, -3},
          "fc.bias fc.weight ");
    check(R"({"peft_type": "IA3"})", {row.named("fc.ia3_l")}, {2, 6, 6, 12, 10, 18}, bias.values, "fc.weight ");
    check(R"({"peft_type": "LOHA", "alpha": 2})",
          {column.named("fc.hada_w1_a"), row.named("fc.hada_w1_b"), column.named("fc.hada_w2_a"),
           Weights{1, 2, {1, -1}}.named("fc.hada_w2_b")},
          {17, -22, 7, -2, 9, 0}, bias.values, "fc.weight ");
    const auto one = [](float value) { return Weights{1, 1, {value}}; };
    check(R"({"peft_type": "LOHA", "alpha": 1})",
          {{"fc.hada_t1", "F32", {1, 1, 2}, floats({1, 2})},
           column.transposed().named("fc.hada_w1_a"),
           one(3).named("fc.hada_w1_b"),
           {"fc.hada_t2", "F32", {1, 1, 2}, floats({1, 1})},
           Weights{1, 3, {1, 1, 1}}.named("fc.hada_w2_a"),
           one(1).named("fc.hada_w2_b")},
          {7, 14, 6, 10, 2, 0}, bias.values, "fc.weight ");
    check(R"({"peft_type": "LOKR", "alpha": 2, "r": 8, "rank_pattern": {"fc": 2}})",
          {column.named("fc.lokr_w1"), row.named("fc.lokr_w2")}, {5, 8, 5, 7, 3, 3}, bias.values, "fc.weight ");
    check(R"({"peft_type": "OFT", "use_cayley_neumann": false})", {one(1).named("fc.oft_R.weight")},
          {-2, 1, -4, 3, -6, 5}, bias.values, "fc.weight ");
    check(R"({"peft_type": "OFT"})", {one(0.5).named("fc.oft_R.weight")}, {2.0625, 0.375, 4.6875, 0, 7.3125, -0.375},
          bias.values, "fc.weight ");
    check(R"({"peft_type": "VERA"})",
          {Weights{1, 3, {1, 2, 9}}.named("base_model.vera_A"), Weights{4, 1, {1, 2, 3, 9}}.named("base_model.vera_B"),
           one(2).vector("fc.vera_lambda_d"), Weights{1, 3, {1, 0, -1}}.vector("fc.vera_lambda_b")},
          {3, 6, 3, 4, -1, -6}, bias.values, "fc.weight ");
    const std::string adalora = R"({"peft_type": "ADALORA", "lora_alpha": 1000, "init_r": 500})";
    check(adalora, {row.named("fc.lora_A"), column.named("fc.lora_B"), one(0.5).named("fc.lora_E")}, {5, 8, 5, 7, 3, 3},
          bias.values, "fc.weight ");
    check(R"({"peft_type": "LORA", "trainable_token_indices": {"fc": [2, 0]}})",
          {Weights{2, 2, {7, 8, 9, 10}}.named("fc.token_adapter.trainable_tokens_delta")}, {9, 10, 3, 4, 7, 8},
          bias.values, "fc.weight ");
}

/// One block, with factors moved from its norm to q, k and v, and from up to down.
struct SmoothedBlock {
    std::map<std::string, Weights> before;
    std::map<std::string, Weights> after;

    SmoothedBlock() {
        const Weights factors = positive(32, 1);
        const Weights inner =
            changed(Weights::random(1, 32, 2), [](float value, auto, auto) { return std::exp(value); });
        before["input_layernorm"] = positive(32, 3);
        after["input_layernorm"] =
            changed(before["input_layernorm"], [&](float value, auto, auto c) { return value / factors.values[c]; });
        for (unsigned seed = 4; const char* name : {"q_proj", "k_proj", "v_proj", "down_proj"}) {
            before[name] = Weights::random(32, 32, seed++);
            after[name] = changed(before[name], [&](float value, auto, auto c) {
                return value * (name[0] == 'd' ? inner : factors).values[c];
            });
        }
        before["mlp_norm"] = after["mlp_norm"] = positive(32, 10);
        before["up_proj"] = Weights::random(32, 32, 9);
        after["up_proj"] =
            changed(before["up_proj"], [&](float value, auto row, auto) { return value / inner.values[row]; });
    }

    static Tensors tensorsOf(const std::map<std::string, Weights>& layers, bool quantised, int block) {
        Tensors tensors;
        for (const auto& [layer, weights] : layers) {
            const std::string name = "layers." + std::to_string(block) + "." + layer + ".weight";
            const Tensors parts = weights.rows == 1 ? Tensors{weights.vector(name)}
                                  : quantised       ? weights.asScaledInt8(name, 1, 32)
                                                    : Tensors{weights.named(name)};
            tensors.insert(tensors.end(), parts.begin(), parts.end());
        }
        return tensors;
    }
};

TEST_F(Auditing, FactorsThatMoveBetweenNeighboursMustCancel) {
    const SmoothedBlock sound;
    const auto failingWith = [&](const std::string& layer, const Weights& weights) {
        std::map<std::string, Weights> after = sound.after;
        after[layer] = weights;
        Tensors reference = SmoothedBlock::tensorsOf(sound.before, false, 0);
        Tensors other = SmoothedBlock::tensorsOf(after, true, 0);
        std::ranges::copy(SmoothedBlock::tensorsOf(sound.before, false, 1), std::back_inserter(reference));
        std::ranges::copy(SmoothedBlock::tensorsOf(sound.after, true, 1), std::back_inserter(other));
        return failingIn(audit(reference, other));
    };
    EXPECT_EQ(failingWith("q_proj", sound.after.at("q_proj")), "");
    for (const std::string layer : {"q_proj", "v_proj", "input_layernorm", "up_proj", "down_proj"}) {
        const Weights doubled = changed(sound.after.at(layer), [](float value, auto, auto) { return 2 * value; });
        EXPECT_EQ(failingWith(layer, doubled), "layers.0." + layer + ".weight ");
    }
    for (const std::string layer : {"k_proj", "input_layernorm", "down_proj"}) {
        const std::string blamed = layer == "down_proj" ? "up_proj" : layer;
        EXPECT_EQ(failingWith(layer, sound.before.at(layer)), "layers.0." + blamed + ".weight ");
    }
}

TEST_F(Auditing, MovedFactorsAreFoundUnderNewNames) {
    const SmoothedBlock sound;
    const auto failingWith = [&](const std::string& doubled) {
        Tensors other;
        for (const auto& [layer, weights] : sound.after) {
            const float gain = layer == doubled ? 2 : 1;
            const Weights stored = changed(weights, [&](float value, auto, auto) { return gain * value; });
            other.push_back(weights.rows == 1 ? stored.vector(layer.substr(0, 1)) : stored.named(layer.substr(0, 1)));
        }
        return failingIn(audit(SmoothedBlock::tensorsOf(sound.before, false, 0), other));
    };
    EXPECT_EQ(failingWith(""), "");
    for (const std::string layer : {"k_proj", "input_layernorm", "down_proj"})
        EXPECT_EQ(failingWith(layer), "layers.0." + layer + ".weight ");
}

/// Layers of 32 by 32 and norms of 32, by their names, before and after factors were moved.
struct Smoothing {
    std::map<std::string, Weights> before;
    std::map<std::string, Weights> after;
    unsigned seed = 0;

    explicit Smoothing(std::string_view layers) {
        for (const std::string_view layer : split(layers, ' ')) {
            const bool isNorm = layer.ends_with("norm") || layer.find("ln_") != std::string_view::npos;
            before[std::string(layer)] = isNorm ? positive(32, ++seed) : Weights::random(32, 32, ++seed);
        }
        after = before;
    }

    Smoothing& move(const std::string& giver, std::string_view takers, bool inputsFirst = false) {
        const Weights factors = positive(32, ++seed);
        after[giver] = changed(after[giver], [&](float value, auto row, auto column) {
            return value / factors.values[after[giver].rows == 1 ? column : row];
        });
        for (const std::string_view taker : split(takers, ' ')) {
            Weights& weights = after.at(std::string(taker));
            weights = changed(weights, [&](float value, auto row, auto column) {
                return value * factors.values[inputsFirst ? row : column];
            });
        }
        return *this;
    }

    static std::string fileOf(const std::map<std::string, Weights>& layers) {
        Tensors tensors;
        for (const auto& [layer, each] : layers)
            tensors.push_back(each.rows == 1 ? each.vector(layer + ".weight") : each.named(layer + ".weight"));
        return safetensorsFile(tensors);
    }
};

TEST_F(Auditing, FactorsMoveOnlyWhereTheModelStaysTheSame) {
    const auto failing = [&](const Smoothing& model, const std::string& config = "{}") {
        folder.write("m/model.safetensors", Smoothing::fileOf(model.before));
        folder.write("m/config.json", config);
        return failingIn(auditModel("m", Smoothing::fileOf(model.after)));
    };
    // Without a last norm, the block's own come after its layers, and feed the residual stream.
    const std::string norm = "h.0.final_layer_norm";
    const std::string opt = norm + " h.0.fc1 h.0.fc2";
    EXPECT_EQ(failing(Smoothing(opt + " layer_norm").move(norm, "h.0.fc1")), "");
    EXPECT_EQ(failing(Smoothing(opt).move(norm, "h.0.fc1")), "h.0.fc1.weight h.0.final_layer_norm.weight ");

    const Smoothing both = Smoothing(opt + " layer_norm").move(norm, "h.0.fc1").move("h.0.fc1", "h.0.fc2");
    EXPECT_EQ(failing(both, R"({"activation_function": "relu"})"), "");
    EXPECT_EQ(failing(both, R"({"activation_function": "gelu"})"), "h.0.fc1.weight h.0.fc2.weight ");

    // An attention and a feed-forward unit side by side, a layer with no usual name, and another sequence's keys.
    const std::string shared = "h.0.input_layernorm";
    const Smoothing parallel(shared + " h.0.a.q_proj h.0.a.g_proj h.0.a.o_proj h.0.m.fc1 h.0.encoder_attn.k_proj");
    EXPECT_EQ(failing(Smoothing(parallel).move(shared, "h.0.a.q_proj h.0.a.g_proj h.0.m.fc1")), "");
    EXPECT_EQ(failing(Smoothing(parallel).move(shared, "h.0.a.q_proj h.0.a.g_proj")), "h.0.m.fc1.weight ");
    EXPECT_EQ(failing(Smoothing(parallel).move(shared, "h.0.a.q_proj h.0.m.fc1")), "h.0.a.g_proj.weight ");
    EXPECT_EQ(failing(Smoothing(parallel).move(shared, "h.0.a.q_proj h.0.a.g_proj h.0.m.fc1 h.0.encoder_attn.k_proj")),
              "h.0.encoder_attn.k_proj.weight ");

    Smoothing bitNet(shared + " h.0.a.q_proj h.0.m.up_proj h.0.m.ffn_sub_norm h.0.m.down_proj");
    EXPECT_CONTAINS(failing(bitNet.move(shared, "h.0.a.q_proj h.0.m.up_proj").move("h.0.m.up_proj", "h.0.m.down_proj")),
                    "h.0.m.down_proj.weight ");

    Smoothing gpt2("h.0.ln_1 ln_f");
    gpt2.before["h.0.attn.c_attn"] = gpt2.after["h.0.attn.c_attn"] = Weights::random(32, 96, 9);
    EXPECT_EQ(failing(gpt2.move("h.0.ln_1", "h.0.attn.c_attn", true)), "");
}

TEST_F(Auditing, AGraphMayApplyMovedFactorsAsItRuns) {
    const Weights weight = Weights::random(24, 16, 1);
    const Weights factors = positive(16, 2);
    const Weights divided = changed(weight, [&](float value, auto, auto c) { return value / factors.values[c]; });
    const auto failing = [&](const Weights& stored, const std::string& besides = "") {
        return failingIn(auditFiles(
            safetensorsFile({weight.named("fc.weight")}),
            onnxModelOf(onnxInitializer("s", 1, {16}, floats(factors.values)) + onnxNode("Mul", {"x", "s"}, {"p"}) +
                        onnxInitializer("w", 1, {16, 24}, floats(stored.transposed().values)) +
                        onnxNode("MatMul", {"p", "w"}, {"y"}) + besides)));
    };
    EXPECT_EQ(failing(divided), "");
    EXPECT_EQ(failing(weight), "fc.weight ");
    EXPECT_EQ(failing(divided, onnxNode("Relu", {"p"}, {"z"})), "fc.weight ");
}

TEST_F(Auditing, ARelativeBiasIsLookedUpByBucketsOfDistance) {
    const Weights table = Weights::random(8, 3, 1);
    // By how far the key is ahead of the query, from -5 to 5, as Transformers gives them for a largest distance of 8.
    constexpr std::array kOfEncoder{3, 3, 2, 2, 1, 0, 5, 6, 6, 7, 7};
    constexpr std::array kOfDecoder{5, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0};
    folder.write("m/config.json", R"({"relative_attention_max_distance": 8})");
    const auto passes = [&](const std::string& stack, const std::array<int, 11>& buckets, float mask, int batch = 1) {
        folder.write("m/model.safetensors", safetensorsFile({table.named(stack + ".relative_attention_bias.weight")}));
        std::vector<float> biases;
        for (int i = 0; i < batch * 3 * 36; ++i) {
            const int ahead = i % 6 - i / 6 % 6;
            biases.push_back(table.values[buckets.at(ahead + 5) * 3 + i / 36 % 3] + (ahead > 0 ? mask : 0));
        }
        return auditModel("m", onnxModelOf(onnxInitializer("b", 1, {batch, 3, 6, 6}, floats(biases)) +
                                           onnxNode("Add", {"x", "b"}, {"y"})))
            .ok();
    };
    EXPECT_TRUE(passes("encoder", kOfEncoder, 0));
    EXPECT_TRUE(passes("decoder", kOfDecoder, 0));
    EXPECT_TRUE(passes("decoder", kOfDecoder, -3e38F));
    EXPECT_TRUE(passes("decoder", kOfDecoder, -3e38F, 2));
    EXPECT_FALSE(passes("encoder", kOfEncoder, -3e38F, 2));
    EXPECT_FALSE(passes("encoder", kOfEncoder, -3e38F));
    EXPECT_FALSE(passes("encoder", kOfDecoder, 0));
}

TEST_F(Auditing, DebertasRelativePositionsMayBeProjectedInAdvance) {
    const Weights table = Weights::random(6, 8, 1);
    const Weights key = Weights::random(8, 8, 2);
    const Weights bias = Weights::random(1, 8, 3);
    folder.write("m/config.json", R"({"num_attention_heads": 2, "pos_att_type": ["c2p"]})");
    folder.write("m/model.safetensors",
                 safetensorsFile({table.named("rel_embeddings.weight"), key.named("self.pos_key_proj.weight"),
                                  bias.vector("self.pos_key_proj.bias")}));
    Weights byHead = changed(Weights::random(12, 4, 0), [&](float, auto row, auto column) {
        const std::int64_t output = row / 6 * 4 + column;
        return std::inner_product(&key.values[output * 8], &key.values[output * 8] + 8, &table.values[row % 6 * 8],
                                  bias.values[output]);
    });
    const auto failing = [&] {
        return failingIn(auditModel("m", onnxModelOf(onnxInitializer("k", 1, {2, 6, 4}, floats(byHead.values)) +
                                                     onnxNode("Tile", {"k", "n"}, {"y"}))));
    };
    EXPECT_EQ(failing(), "");
    byHead.values[20] += 0.01F;
    EXPECT_EQ(failing(), "self.pos_key_proj (of relative positions) ");
}

/// Dense layers that feed each other, each with constants of its own unless two have the same bias.
struct DenseChain {
    std::string graph;
    std::string last = "x";

    DenseChain& then(const Weights& weight, const std::string& bias, const std::string& result) {
        graph += onnxInitializer("w" + result, 1, {weight.columns, weight.rows}, floats(weight.transposed().values)) +
                 onnxNode("MatMul", {last, "w" + result}, {"p" + result}) +
                 onnxNode("Add", {"p" + result, bias}, {result});
        last = result;
        return *this;
    }
    DenseChain& with(const std::string& name, const Weights& bias) {
        graph += onnxInitializer(name, 1, {bias.columns}, floats(bias.values));
        return *this;
    }
};

TEST_F(Auditing, CopiesOfASharedWeightAreEachChecked) {
    const Weights weight = Weights::random(8, 8, 1);
    const Weights bias = Weights::random(1, 8, 2);
    const auto auditWith = [&](const Weights& copy, const std::string& itsBias) {
        DenseChain chain;
        chain.with("b", bias);
        if (itsBias != "b") chain.with(itsBias, itsBias == "c" ? bias : Weights::random(1, 8, 4));
        chain.then(weight, "b", "h").then(copy, itsBias, "y");
        return auditFiles(safetensorsFile({weight.named("fc.weight"), bias.vector("fc.bias")}),
                          onnxModelOf(chain.graph));
    };
    EXPECT_TRUE(auditWith(weight, "b").ok());
    EXPECT_EQ(failingIn(auditWith(Weights::random(8, 8, 3), "b")), "fc.weight ");
    EXPECT_TRUE(auditWith(weight, "c").ok());
    EXPECT_EQ(failingIn(auditWith(weight, "d")), "fc.bias ");
}

TEST_F(Auditing, ALayerMayNotRunMoreOftenThanItsSiblings) {
    Tensors model;
    for (const unsigned layer : {0, 1, 2})
        model.push_back(Weights::random(8, 8, layer).named("h." + std::to_string(layer) + ".up_proj.weight"));
    for (const bool copies : {false, true}) {
        const auto auditOf = [&](const std::string& layers) {
            std::string graph;
            std::string last = "x";
            for (std::size_t i = 0; i < layers.size(); ++i) {
                const std::size_t first = copies ? i : layers.find(layers[i]);
                const std::string name(first + 1, 'w');
                if (first == i)
                    graph += onnxInitializer(name, 1, {8, 8},
                                             floats(Weights::random(8, 8, layers[i] - '0').transposed().values));
                graph += onnxNode("MatMul", {last, name}, {last + "x"});
                last += "x";
            }
            return auditFiles(safetensorsFile(model), onnxModelOf(graph));
        };
        EXPECT_TRUE(auditOf("001122").ok());
        EXPECT_EQ(failingIn(auditOf("0122")),
                  copies ? "h.2.up_proj.weight h.2.up_proj.weight " : "h.2.up_proj.weight ");
        EXPECT_EQ(failingIn(auditOf("021")), "h.1.up_proj.weight h.2.up_proj.weight ");
    }
}

TEST_F(Auditing, ASharedBlockMustRunWholeEachTime) {
    const Weights weight = Weights::random(8, 8, 1);
    const Weights bias = Weights::random(1, 8, 2);
    const Weights gamma = positive(8, 3);
    const auto failingWithout = [&](const std::string& lost) {
        std::string graph = onnxInitializer("w", 1, {8, 8}, floats(weight.transposed().values)) +
                            onnxInitializer("b", 1, {8}, floats(bias.values)) +
                            onnxInitializer("g", 1, {8}, floats(gamma.values));
        std::string last = "x";
        for (const int run : {0, 1}) {
            for (const auto& [op, constant] : {std::pair("MatMul", "w"), {"Add", "b"}, {"Mul", "g"}}) {
                if (run == 1 && constant == lost) continue;
                graph += onnxNode(op, {last, constant}, {last + "x"});
                last += "x";
            }
        }
        return failingIn(auditFiles(
            safetensorsFile({weight.named("h.0.fc.weight"), bias.vector("h.0.fc.bias"), gamma.vector("h.0.ln.weight")}),
            onnxModelOf(graph)));
    };
    EXPECT_EQ(failingWithout(""), "");
    EXPECT_EQ(failingWithout("b"), "h.0.fc.bias ");
    EXPECT_EQ(failingWithout("g"), "h.0.ln.weight ");
}

TEST_F(Auditing, ALayerScaleMayGoIntoTheLayerBeforeIt) {
    const Weights weight = Weights::random(8, 12, 1);
    const Weights bias = Weights::random(1, 8, 2);
    const Weights scale = positive(8, 3);
    const Weights scaled = changed(weight, [&](float value, auto row, auto) { return value * scale.values[row]; });
    const Weights shift = changed(bias, [&](float value, auto, auto column) { return value * scale.values[column]; });
    const auto failing = [&](const Weights& stored, const Weights& added) {
        return failingIn(auditFiles(safetensorsFile({weight.named("h.0.mlp.fc2.weight"),
                                                     bias.vector("h.0.mlp.fc2.bias"), scale.vector("h.0.gamma")}),
                                    onnxModelOf(DenseChain().with("b", added).then(stored, "b", "y").graph)));
    };
    EXPECT_EQ(failing(scaled, shift), "");
    EXPECT_EQ(failing(scaled, bias), "h.0.mlp.fc2.bias ");
    EXPECT_EQ(failing(weight, bias), "h.0.gamma ");
}

TEST(Formulas, AProductsOwnSumsMayCancel) {
    const std::array entries{entryOf({0, 0}), entryOf({3, -3, 2, 2}, {2, 2}), entryOf({1, 1})};
    const auto valuesAt = [&](std::size_t place) { return Piece{&entries.at(place)}.values(); };
    EXPECT_EQ(Formula("x + w @ b").largestCancelled({{"x", valuesAt(0)}, {"w", valuesAt(1)}, {"b", valuesAt(2)}}), 4);
}

TEST_F(Auditing, AGraphMayLackOnlyAHeadThatItsOutputsDoNotNeed) {
    const Weights body = Weights::random(8, 12, 1);
    const Weights pooler = Weights::random(8, 8, 2);
    const Weights classifier = Weights::random(3, 8, 3);
    const std::array biases{Weights::random(1, 8, 4), Weights::random(1, 8, 5), Weights::random(1, 3, 6)};
    Tensors model{body.named("body.weight"), biases[0].vector("body.bias"), pooler.named("pooler.dense.weight"),
                  biases[1].vector("pooler.dense.bias")};
    const auto upTo = [&](const std::string& result) {
        return DenseChain().with("a", biases[0]).then(body, "a", result);
    };
    const auto failing = [&](const DenseChain& chain) {
        return failingIn(auditFiles(safetensorsFile(model), onnxModelOf(chain.graph)));
    };
    EXPECT_EQ(failing(upTo("h")), "");
    EXPECT_EQ(failing(upTo("pooler_output")), "pooler.dense.bias pooler.dense.weight ");
    EXPECT_EQ(failing({upTo("h").graph + onnxNode("Tanh", {"h"}, {"y"})}), "pooler.dense.bias pooler.dense.weight ");
    const auto zero = [](float, auto, auto) { return 0.0F; };
    EXPECT_CONTAINS(failing(upTo("h").with("b", changed(biases[1], zero)).then(changed(pooler, zero), "b", "y")),
                    "pooler.dense.weight ");

    model.insert(model.end(), {classifier.named("classifier.weight"), biases[2].vector("classifier.bias")});
    EXPECT_EQ(failing(upTo("last_hidden_state")), "");
    EXPECT_EQ(failing(upTo("h")), "classifier.bias classifier.weight ");
    EXPECT_EQ(failing(upTo("h").with("c", biases[2]).then(classifier, "c", "y")),
              "pooler.dense.bias pooler.dense.weight ");
    EXPECT_EQ(
        failing({upTo("last_hidden_state").graph + onnxNode("Gather", {"last_hidden_state", "i"}, {"start_logits"})}),
        "classifier.bias classifier.weight ");

    // Whatever the last layer is called, and although the features are a result too.
    model.resize(2);
    model.insert(model.end(), {classifier.named("fc.weight"), biases[2].vector("fc.bias"), {}});
    for (const std::string lost : {"bert.pooler.dense.weight", "pre_classifier.weight"}) {
        model.back() = pooler.named(lost);
        EXPECT_EQ(failing(upTo("last_hidden_state").with("c", biases[2]).then(classifier, "c", "y")), lost + " ");
    }
}

TEST_F(Auditing, NncfGivesNoRowLessThanAHundredthOfTheLargestScale) {
    Weights weight =
        changed(Weights::random(2, 64, 1), [](float value, auto row, auto) { return row == 0 ? value : value / 50; });
    weight.values[0] = 127;
    const auto passesWith = [&](float share) {
        const std::vector<float> scales{1, share};
        std::string codes;
        for (std::size_t i = 0; i < weight.values.size(); ++i)
            codes += static_cast<char>(std::lround(weight.values[i] / scales[i / 64]));
        OpenVinoModel model;
        const int widened = model.layer("Convert", {model.constant("w", "i8", {2, 64}, codes)});
        const int scaled = model.layer("Multiply", {widened, model.constant("s", "f32", {2, 1}, floats(scales))});
        model.layer("MatMul", {model.input(), scaled}, R"(transpose_b="true")");
        return auditOpenVino({weight.named("fc.weight")}, model).ok();
    };
    EXPECT_TRUE(passesWith(0.01F));
    EXPECT_FALSE(passesWith(0.1F));
}

TEST_F(Auditing, AFloat16GraphMayComeBeforeItsSource) {
    // 1, 0, -2 and 0.5.
    const std::string graph =
        onnxModelOf(onnxInitializer("w", 10, {4, 1}, bytesOf<std::uint16_t>({0x3C00, 0, 0xC000, 0x3800})) +
                    onnxNode("MatMul", {"x", "w"}, {"y"}));
    const auto passesWith = [&](float first) {
        return auditFiles(graph, safetensorsFile({Weights{1, 4, {first, 0, -2.0003F, 0.5}}.named("fc.weight")})).ok();
    };
    EXPECT_TRUE(passesWith(1.0004F));
    EXPECT_FALSE(passesWith(1.002F));
}

TEST_F(Auditing, AGraphForOneLengthHoldsOnlyTheRowsThatItLooksUp) {
    const Weights positions = Weights::random(16, 24, 1);
    const Weights types = Weights::random(2, 24, 2);
    const std::string model =
        safetensorsFile({positions.named("position_embeddings.weight"), types.named("token_type_embeddings.weight")});
    const auto graphWith = [&](const std::array<int, 4>& rows) {
        std::vector<float> added;
        std::vector<float> repeated;
        for (const std::int64_t row : rows) {
            added.insert(added.end(), &positions.values[row * 24], &positions.values[(row + 1) * 24]);
            repeated.insert(repeated.end(), types.values.begin(), types.values.begin() + 24);
        }
        return onnxModelOf(onnxInitializer("a", 1, {1, 4, 24}, floats(repeated)) + onnxNode("Add", {"x", "a"}, {"s"}) +
                           onnxInitializer("b", 1, {1, 4, 24}, floats(added)) + onnxNode("Add", {"s", "b"}, {"y"}));
    };
    const Audit sound = auditFiles(model, graphWith({0, 1, 2, 3}));
    EXPECT_TRUE(sound.ok()) << textOf(sound);
    EXPECT_EQ(sound.pairs.size(), 2);
    EXPECT_TRUE(auditFiles(graphWith({0, 1, 2, 3}), model).ok());
    EXPECT_EQ(failingIn(auditFiles(model, graphWith({2, 3, 4, 5}))), "position_embeddings.weight ");
    EXPECT_EQ(failingIn(auditFiles(model, graphWith({0, 2, 1, 3}))), "position_embeddings.weight ");
    EXPECT_EQ(failingIn(auditFiles(model, graphWith({1, 2, 3, 4}))), "position_embeddings.weight ");
}

TEST_F(Auditing, NcnnMayFlushWhatFloat16HoldsOnlyAsASubnormal) {
    folder.write("m.param", ncnnParam({"InnerProduct fc 1 1 x y 0=1 2=4"}));
    // 1, 0, -2 and 0.5 as float16.
    folder.write("m.bin", u32(0x01306B47) + bytesOf<std::uint16_t>({0x3C00, 0, 0xC000, 0x3800}));
    const auto passesWith = [&](float lost) {
        const auto reference =
            folder.write("m.safetensors", safetensorsFile({Weights{1, 4, {1, lost, -2, 0.5}}.named("fc.weight")}));
        return runAudit(openCheckpoint(reference), openCheckpoint(folder.path() / "m.param")).ok();
    };
    EXPECT_TRUE(passesWith(6e-5F));
    EXPECT_FALSE(passesWith(7e-5F));
}

TEST_F(Auditing, AConventionDeclaresValuesFromSeveralTensors) {
    const Weights weights = Weights::random(8, 16, 1);
    const Weights gains = positive(16, 2);
    const Convention convention = parseConvention("c", R"json({"sizes": {"width": 16}, "values": [
        {"reference": "{layer}.w", "becomes": "x * along(1, g) / sqrt(width)", "with": {"g": "{layer}.gain"}}]})json");
    const auto auditWith = [&](float divisor) {
        const Weights folded =
            changed(weights, [&](float value, auto, auto c) { return value * gains.values[c] / divisor; });
        return audit({weights.named("fc.w"), gains.vector("fc.gain")}, {folded.named("fc.w")}, {convention});
    };
    EXPECT_TRUE(auditWith(4).ok());
    EXPECT_EQ(auditWith(4).inputsOfComputed.at(0).entry->name, "fc.gain");
    EXPECT_FALSE(auditWith(4.01F).ok());
    EXPECT_CONTAINS(
        errorOf([&] { std::ignore = audit({weights.named("fc.w")}, {weights.named("fc.w")}, {convention}); }),
        "has no tensor 'fc.gain'");
}

TEST_F(Auditing, ALoraMustMakeUpForAnotherAlpha) {
    const auto adapter = [&](const std::string& name, int alpha, float downFactor, float upFactor) {
        const auto matrix = [](std::int64_t rows, std::int64_t columns, float factor) {
            return changed(Weights::random(rows, columns, rows),
                           [&](float value, auto, auto) { return value * factor; });
        };
        folder.write(name + "/adapter_config.json", fmt::format(R"({{"lora_alpha": {}}})", alpha));
        return openCheckpoint(folder.write(name + "/adapter_model.safetensors",
                                           safetensorsFile({matrix(4, 24, downFactor).named("q.lora_A.weight"),
                                                            matrix(16, 4, upFactor).named("q.lora_B.weight")})));
    };
    const auto source = adapter("source", 8, 1, 1);
    EXPECT_EQ(failingIn(runAudit(source, adapter("up", 16, 1, 0.5))), "");
    EXPECT_EQ(failingIn(runAudit(source, adapter("down", 4, 2, 1))), "");
    EXPECT_EQ(failingIn(runAudit(source, adapter("roots", 2, 2, 2))), "");
    EXPECT_EQ(failingIn(runAudit(source, adapter("neither", 16, 1, 1))), "q.lora_B.weight ");
    EXPECT_EQ(failingIn(runAudit(source, adapter("both", 16, 0.5, 0.5))), "q.lora_B.weight ");
}

TEST_F(Auditing, AnAdapterInGgufRecordsItsAlpha) {
    const std::array parts{Weights::random(4, 24, 1), Weights::random(16, 4, 2)};
    folder.write("m/adapter_config.json", R"({"lora_alpha": 16})");
    folder.write("m/adapter_model.safetensors",
                 safetensorsFile({parts[0].named("v.lora_A.weight"), parts[1].named("v.lora_B.weight")}));
    const auto passes = [&](float alpha) {
        constexpr std::string_view kKey = "adapter.lora.alpha";
        constexpr std::uint32_t kFloat32 = 6;
        std::string file =
            ggufFile({parts[0].named("v.weight.lora_a"), parts[1].named("v.weight.lora_b")}, {{std::string(kKey), 0}});
        file.replace(file.find(kKey) + kKey.size(), 8, u32(kFloat32) + bytesOf<float>({alpha}));
        return auditModel("m", file).ok();
    };
    EXPECT_TRUE(passes(16));
    EXPECT_FALSE(passes(32));
}

TEST_F(Auditing, AnAdaptersConfigMustStillReachItsTensors) {
    const auto adapter = [&](const std::string& name, const std::string& config) {
        folder.write(name + "/adapter_config.json", config);
        return openCheckpoint(folder.write(
            name + "/adapter_model.safetensors",
            safetensorsFile({Weights::random(4, 24, 1).named("base_model.model.layers.1.v_proj.lora_A.weight"),
                             Weights::random(16, 4, 2).named("base_model.model.layers.1.v_proj.lora_B.weight")})));
    };
    const auto source = adapter("source", R"({"target_modules": ["q_proj", "v_proj"]})");
    EXPECT_TRUE(runAudit(source, adapter("a", R"({"target_modules": ["v_proj"], "layers_to_transform": 1})")).ok());
    EXPECT_TRUE(runAudit(source, adapter("b", R"({"target_modules": ".*_proj"})")).ok());
    EXPECT_CONTAINS(textOf(runAudit(source, adapter("c", R"({"target_modules": ["q_proj", "proj"]})"))),
                    "fail target_modules is");
    EXPECT_CONTAINS(textOf(runAudit(source, adapter("d", R"({"layers_to_transform": [0, 2]})"))),
                    "fail layers_to_transform is [0,2]");
    EXPECT_CONTAINS(textOf(runAudit(source, adapter("e", R"({"exclude_modules": ["1.v_proj"]})"))),
                    "fail exclude_modules is");
}

TEST_F(Auditing, TruncatedCodesAreNoWrongScale) {
    const Weights weights = Weights::random(32, 64, 1);
    const auto textWith = [&](float (*toCode)(float), float scale) {
        std::string codes;
        for (const float value : weights.values) codes += static_cast<char>(toCode(value * 127));
        return textOf(audit({weights.named("w")},
                            {{"w", "I8", {32, 64}, codes}, {"w_scale", "F32", {1}, bytesOf<float>({scale / 127})}}));
    };
    EXPECT_CONTAINS(textWith([](float level) { return std::trunc(level); }, 1), "truncated, and not rounded");
    EXPECT_CONTAINS(textWith([](float level) { return std::round(level); }, 0.98F), "multiplied by 0.98");
}

TEST_F(Auditing, FactorsPassAnUngatedActivationOnlyIfItIsReLU) {
    const std::array layers{Weights::random(16, 16, 1), Weights::random(16, 16, 2)};
    const Weights norm = Weights::random(1, 16, 3);
    const auto fileOf = [&](float power) {
        const auto factor = [&](std::int64_t channel) {
            return std::pow(1.5F + static_cast<float>(channel % 3), power);
        };
        return safetensorsFile(
            {changed(norm, [&](float value, auto, auto column) { return value / factor(column); })
                 .vector("layers.0.post_attention_layernorm.weight"),
             changed(layers[0],
                     [&](float value, auto row, auto column) { return value * factor(column) / factor(row + 1); })
                 .named("layers.0.mlp.up_proj.weight"),
             changed(layers[1], [&](float value, auto, auto column) {
                 return value * factor(column + 1);
             }).named("layers.0.mlp.down_proj.weight")});
    };
    folder.write("m/model.safetensors", fileOf(0));
    for (const std::string activation : {"relu", "relu2"}) {
        folder.write("m/config.json", R"({"hidden_act": ")" + activation + "\"}");
        EXPECT_EQ(auditModel("m", fileOf(1)).ok(), activation == "relu");
    }
}

TEST_F(Auditing, NewTokensAtTheFrontAreNamed) {
    const Weights old = Weights::random(12, 8, 1);
    const Weights added = Weights::random(3, 8, 2);
    const auto fileOf = [](const Weights& table) { return safetensorsFile({table.named("embed_tokens.weight")}); };
    EXPECT_TRUE(auditFiles(fileOf(old), fileOf(old.above(added))).ok());
    EXPECT_CONTAINS(textOf(auditFiles(fileOf(old), fileOf(added.above(old)))),
                    "fail embed_tokens.weight is grown by 3 rows at the front");
}

TEST_F(Auditing, AnAdaptersChangeMayNotBeTransposed) {
    const Weights base = Weights::random(8, 8, 1);
    const Weights down = Weights::random(1, 8, 2);
    const Weights up = changed(Weights::random(8, 1, 3), [](float value, auto, auto) { return value / 8; });
    saveWithLora(base, down, up);
    const auto mergedWith = [&](const Weights& byRow, const Weights& byColumn) {
        return safetensorsFile({changed(base, [&](float value, auto row, auto column) {
                                    return value + byRow.values[row] * byColumn.values[column];
                                }).named("fc.weight")});
    };
    EXPECT_TRUE(auditModel("m", mergedWith(up, down)).ok());
    EXPECT_CONTAINS(textOf(auditModel("m", mergedWith(down, up))), "but with its change transposed");
}

TEST_F(Auditing, QuantosWeightTakesItsShapeFromItsNamesake) {
    const std::string model = safetensorsFile({{"up.weight", "F32", {1, 4}, floats({0, 15, 30, 2})}});
    const auto passes = [&](std::uint8_t second) {
        return auditFiles(model, safetensorsFile(
                                     {{"up.weight._data._data", "U8", {1, 2}, bytesOf<std::uint8_t>({0xF0, second})},
                                      {"up.weight._scale", "F32", {2, 1}, floats({1, 2})},
                                      {"up.weight._shift", "F32", {2, 1}, floats({0, 0})}}))
            .ok();
    };
    EXPECT_TRUE(passes(0x1F));
    EXPECT_FALSE(passes(0xF1));
}

}  // namespace
}  // namespace layoutscope::auditing
