// Audits of constants that an exporter works out in advance, and of one exporter's graph against another's.

#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

std::string addedConstant(const std::string& name, const Shape& shape, const std::vector<float>& values,
                          const std::string& op = "Add") {
    return onnxInitializer(name, 1, shape, floats(values)) + onnxNode(op, {"x", name}, {name + " out"});
}

/// A convolution of 1x1 and a BatchNorm, whose values follow from the seed.
struct NormedLayer {
    NormedLayer(const std::string& layer, const std::string& norm, unsigned seed) {
        const Weights weight = Weights::random(32, 32, seed);
        const Weights gamma =
            changed(Weights::random(1, 32, seed + 1), [](float value, auto, auto) { return 1 + value / 16; });
        const Weights beta = Weights::random(1, 32, seed + 2);
        const Weights mean = Weights::random(1, 32, seed + 3);
        const Weights variance =
            changed(Weights::random(1, 32, seed + 4), [](float value, auto, auto) { return 1 + value / 16; });
        stored = {gamma.vector(norm + ".weight"), beta.vector(norm + ".bias"), mean.vector(norm + ".running_mean"),
                  variance.vector(norm + ".running_var")};
        const Weights scale =
            changed(gamma, [&](float value, auto, auto i) { return value / std::sqrt(variance.values[i] + 1e-5F); });
        const Weights shift =
            changed(beta, [&](float value, auto, auto i) { return value - mean.values[i] * scale.values[i]; });
        const std::string name = "c" + std::to_string(seed);
        if (layer.empty()) {
            folded = onnxInitializer(name, 1, {32, 1, 1}, floats(scale.values)) +
                     onnxInitializer(name + "b", 1, {32, 1, 1}, floats(shift.values)) +
                     onnxNode("Mul", {"x", name}, {name + "y"}) +
                     onnxNode("Add", {name + "y", name + "b"}, {name + "z"});
            return;
        }
        stored.push_back({layer + ".weight", "F32", {32, 32, 1, 1}, floats(weight.values)});
        const Weights scaled = changed(weight, [&](float value, auto row, auto) { return value * scale.values[row]; });
        folded = onnxInitializer(name, 1, {32, 32, 1, 1}, floats(scaled.values)) +
                 onnxInitializer(name + "b", 1, {32}, floats(shift.values)) +
                 onnxNode("Conv", {"x", name, name + "b"}, {name + "y"});
    }

    Tensors stored;
    std::string folded;
};

TEST_F(Auditing, ANormFindsItsLayerInAStemOrStandsBesideItsRivals) {
    const auto failingWith = [&](const std::vector<NormedLayer>& layers) {
        Tensors model;
        std::string graph;
        for (const NormedLayer& layer : layers) {
            model.insert(model.end(), layer.stored.begin(), layer.stored.end());
            graph += layer.folded;
        }
        return failingIn(auditFiles(safetensorsFile(model), onnxModelOf(graph)));
    };
    EXPECT_EQ(failingWith({{"conv1.6", "bn1", 10}, {"layer.down.1", "layer.down.2", 20}}), "");
    EXPECT_EQ(failingWith({{"", "block.identity", 10}, {"block.wide.conv", "block.wide.bn", 20}}), "");
}

TEST_F(Auditing, TwoExportersMayRoundTheirFoldingDifferently) {
    const Weights weight = Weights::random(16, 16, 1);
    const auto graphWith = [&](float factor) {
        const Weights own = changed(weight, [&](float value, auto, auto) { return value * factor; });
        return onnxModelOf(onnxInitializer("w", 1, {16, 16, 1, 1}, floats(own.values)) +
                           onnxNode("Conv", {"x", "w"}, {"y"}));
    };
    EXPECT_TRUE(auditFiles(graphWith(1), graphWith(1.0000003F)).ok());
    EXPECT_FALSE(auditFiles(graphWith(1), graphWith(1.0001F)).ok());
}

TEST_F(Auditing, AnOptimiserMayMergeEqualNumbersAndKeepItsOperators) {
    const auto graphWith = [&](bool merges) {
        std::string graph = addedConstant("w", {8, 8}, Weights::random(8, 8, 1).values, "MatMul");
        for (const std::string name : {"a", "b", "c", "d", "e"})
            graph += merges && name != "a" ? onnxNode("Mul", {"x", "a"}, {name + " out"})
                                           : addedConstant(name, {}, {0.5F}, "Mul");
        return onnxModelOf(graph);
    };
    EXPECT_EQ(failingIn(auditFiles(graphWith(false), graphWith(true))), "");
}

TEST_F(Auditing, AGraphMayHoldClipsTemperatureAndLackBartsZeros) {
    const Weights weight = Weights::random(16, 8, 1);
    const auto failingWith = [&](float temperature, float bias) {
        const std::string model = safetensorsFile({weight.named("fc.weight"),
                                                   {"logit_scale", "F32", {}, floats({2})},
                                                   Weights{1, 16, std::vector(16, bias)}.named("final_logits_bias")});
        return failingIn(
            auditFiles(model, onnxModelOf(addedConstant("w", {8, 16}, weight.transposed().values, "MatMul") +
                                          addedConstant("t", {}, {temperature}, "Mul"))));
    };
    EXPECT_EQ(failingWith(7.389056F, 0), "");
    EXPECT_EQ(failingWith(2, 0), "");
    EXPECT_EQ(failingWith(7.4F, 0), "logit_scale ");
    EXPECT_EQ(failingWith(7.389056F, 0.25F), "final_logits_bias ");
}

TEST_F(Auditing, SwinsBiasIsLookedUpByOffsetWithinAWindow) {
    // Of a window of 2x2, as Swin's relative_position_index has it.
    constexpr std::array kRows{4, 3, 1, 0, 5, 4, 2, 1, 7, 6, 4, 3, 8, 7, 5, 4};
    const Weights table = Weights::random(9, 3, 1);
    const auto passes = [&](std::int64_t windows, bool transposed) {
        std::vector<float> bias;
        for (std::int64_t i = 0; i < windows * 3 * 16; ++i) {
            const std::int64_t token = transposed ? i % 4 * 4 + i / 4 % 4 : i % 16;
            const bool isMasked = i >= 48 && i % 2 != i / 4 % 2;
            bias.push_back(table.values[kRows.at(token) * 3 + i / 16 % 3] - (isMasked ? 100.0F : 0.0F));
        }
        return auditFiles(safetensorsFile({table.named("attn.relative_position_bias_table")}),
                          onnxModelOf(addedConstant("b", {windows, 3, 4, 4}, bias)))
            .ok();
    };
    for (const std::int64_t windows : {1, 2}) {
        EXPECT_TRUE(passes(windows, false));
        EXPECT_FALSE(passes(windows, true));
    }
}

TEST_F(Auditing, BeitAndLevitNumberTheirOffsetsInOtherWays) {
    const std::vector beit{11, 9, 9, 9, 9, 10, 4, 3, 1, 0, 10, 5, 4, 2, 1, 10, 7, 6, 4, 3, 10, 8, 7, 5, 4};
    const std::vector levit{0, 1, 2, 3, 1, 0, 3, 2, 2, 3, 0, 1, 3, 2, 1, 0};
    const auto passes = [&](const std::vector<int>& rows, float error) {
        const bool isBeit = rows.size() == beit.size();
        const Weights table = Weights::random(isBeit ? 12 : 4, 3, 1);
        std::vector<float> bias;
        for (int head = 0; head < 3; ++head) {
            for (const int row : rows) bias.push_back(table.values[row * 3 + head]);
        }
        bias[7] += error;
        const SampleTensor stored =
            isBeit ? table.named("a.relative_position_bias_table") : table.transposed().named("a.attention_biases");
        return auditFiles(safetensorsFile({stored}),
                          onnxModelOf(addedConstant("b", isBeit ? Shape{1, 3, 5, 5} : Shape{3, 4, 4}, bias)))
            .ok();
    };
    for (const std::vector<int>& rows : {beit, levit}) {
        EXPECT_TRUE(passes(rows, 0));
        EXPECT_FALSE(passes(rows, 0.01F));
    }
}

TEST_F(Auditing, BeitsBiasMayBeSplitFromTheRowsOfItsClassToken) {
    const Weights table = Weights::random(12, 4, 1);
    const Weights grid{9, 4, {table.values.begin(), table.values.begin() + 36}};
    const auto passes = [&](std::ptrdiff_t firstOfRest) {
        const auto rest = table.values.begin() + firstOfRest;
        return auditFiles(safetensorsFile({table.named("attn.relative_position_bias_table")}),
                          onnxModelOf(addedConstant("g", {1, 4, 3, 3}, grid.transposed().values) +
                                      addedConstant("r", {3, 4}, {rest, rest + 12}, "Concat")))
            .ok();
    };
    EXPECT_TRUE(passes(36));
    EXPECT_FALSE(passes(0));
}

}  // namespace
}  // namespace layoutscope::auditing
