// Weights that were rounded or packed on their way.

#include <fmt/core.h>

#include <bit>

#include "tests/core/analysis/graph_builder.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

TEST_F(Auditing, BFloat16MayHaveGoneThroughFloat16) {
    const auto tensorWith = [](float small) {
        std::vector<std::uint16_t> bits;
        Weights weights = Weights::random(8, 8, 1);
        weights.values[5] = small;
        bits.reserve(weights.values.size());
        for (const float value : weights.values) bits.push_back(std::bit_cast<std::uint32_t>(value) >> 16);
        return SampleTensor{"w", "BF16", {8, 8}, bytesOf(bits)};
    };
    // Below 2^-14, float16 has steps of 2^-24.
    EXPECT_EQ(verdictOn(tensorWith(0x1.4p-23F), tensorWith(0x1p-23F)), "ok in the same order, rounded through float16");
    EXPECT_CONTAINS(verdictOn(tensorWith(0x1.4p-20F), tensorWith(0x1p-20F)), "fail");
}

TEST_F(Auditing, EachOfAStackOfQuantisedExpertsIsHeldToItsScales) {
    const auto failingWith = [&](std::uint16_t secondStep) {
        Tensors experts;
        std::string blocks;
        for (unsigned i = 0; i < 2; ++i) {
            // Most values lie within a step of zero, so the rounding is coarse.
            const Weights expert = changed(Weights::random(64, 64, i), [](float value, auto, auto column) {
                return column % 32 == 0 ? -1 : value / 5;
            });
            experts.push_back(expert.named(fmt::format("model.layers.0.mlp.experts.{}.up_proj.weight", i)));
            std::string own = expert.asQ4("").data;
            for (std::size_t block = 0; i == 1 && block < own.size(); block += 18)
                own.replace(block, 2, bytesOf<std::uint16_t>({secondStep}));
            blocks += own;
        }
        return failingIn(auditFiles(
            safetensorsFile(experts),
            ggufFile({{"blk.0.ffn_up_exps.weight", "Q4_0", {2, 64, 64}, blocks}}, {{"qwen3moe.block_count", 1}})));
    };
    EXPECT_EQ(failingWith(0x3000), "");
    EXPECT_EQ(failingWith(0x3100), "model.layers.0.mlp.experts.1.up_proj.weight ");
}

TEST_F(Auditing, NamelessCodesInTheWrongOrderStillFindTheirWeights) {
    Tensors model;
    std::string graph;
    for (unsigned i = 0; i < 6; ++i) {
        // All have the same values, so only their places tell them apart.
        Weights weight = changed(Weights::random(32, 32, 1), [](float value, auto, auto) { return value * 0.875F; });
        std::ranges::shuffle(weight.values, std::mt19937(i));
        model.push_back(weight.named(fmt::format("{:c}.weight", 'a' + i * 5 % 6)));
        std::string codes;
        const auto codeAt = [&](std::size_t place) { return std::lround(weight.values[place] * 8) + 8; };
        for (std::size_t place = 0; place < weight.values.size(); place += 2)
            codes += static_cast<char>(codeAt(place) << 4 | codeAt(place + 1));
        const std::string name = fmt::format("val_{}", i);
        graph += onnxInitializer(name, 2, {32, 1, 16}, codes) +
                 onnxInitializer(name + "_scales", 1, {32}, floats(std::vector(32, 0.125F))) +
                 onnxNode("MatMulNBits", {"x", name, name + "_scales"}, {name + "_out"},
                          onnxAttribute("K", 32) + onnxAttribute("N", 32) + onnxAttribute("bits", 4) +
                              onnxAttribute("block_size", 32));
    }
    const Audit result = auditFiles(safetensorsFile(model), onnxModelOf(graph));
    EXPECT_EQ(pairsOf(result),
              "a.weight=val_0 b.weight=val_5 c.weight=val_4 d.weight=val_3 e.weight=val_2 f.weight=val_1 ");
    EXPECT_CONTAINS(textOf(result), "fail 6 tensors in the same order, but with codes packed high nibble first");
}

TEST_F(Auditing, MovedFactorsDoNotHideAFaultInPacking) {
    constexpr std::int64_t kWidth = 64;
    const Weights norm = positive(kWidth, 1);
    const Weights factors =
        changed(Weights::random(1, kWidth, 2), [](float value, auto, auto) { return 1.5F + value / 2; });
    std::vector<std::uint16_t> steps(kWidth, 0x3000);  // 1/8, but 1/4 for every third output.
    for (std::size_t i = 0; i < steps.size(); i += 3) steps[i] = 0x3400;
    const auto textFor = [&](const std::string& name, const std::array<int, 8>& order) {
        Tensors model{norm.vector("h.0.input_layernorm.weight")};
        Tensors packed{
            changed(norm, [&](float value, auto, auto i) { return value * factors.values[i]; }).vector(model[0].name)};
        for (unsigned seed = 3; const std::string layer : {"h.0.attn.q_proj.", "h.0.attn.k_proj."}) {
            const Weights moved = changed(Weights::random(kWidth, kWidth, seed++),
                                          [](float value, auto, auto) { return value * 0.875F; });
            model.push_back(changed(moved, [&](float value, auto, auto i) {
                                return value * factors.values[i];
                            }).named(layer + "weight"));
            // AWQ has a row of words for each input, and eight outputs in a word.
            std::vector<std::uint32_t> words(kWidth * kWidth / 8);
            for (std::int64_t i = 0; i < kWidth * kWidth; ++i) {
                const std::int64_t output = i % kWidth / 8 * 8 + order.at(i % 8);
                words[i / 8] |=
                    (std::lround(moved.values[output * kWidth + i / kWidth] * (output % 3 == 0 ? 4.F : 8.F)) + 8)
                    << 4 * (i % 8);
            }
            packed.insert(packed.end(), {{layer + "qweight", "I32", {kWidth, kWidth / 8}, bytesOf(words)},
                                         {layer + "qzeros", "I32", {1, kWidth / 8}, std::string(kWidth / 2, '\x88')},
                                         {layer + "scales", "F16", {1, kWidth}, bytesOf(steps)}});
        }
        folder.write(name + "/model.safetensors", safetensorsFile(packed));
        folder.write(name + "/config.json",
                     R"({"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 64}})");
        const Audit result = runAudit(openCheckpoint(folder.write(name + ".safetensors", safetensorsFile(model))),
                                      openCheckpoint(folder.path() / name));
        return failingIn(result) + textOf(result);
    };
    EXPECT_TRUE(textFor("sound", {0, 2, 4, 6, 1, 3, 5, 7}).starts_with("ok"));
    const std::string faulty = textFor("faulty", {0, 1, 2, 3, 4, 5, 6, 7});
    EXPECT_TRUE(faulty.starts_with("h.0.attn.k_proj.weight h.0.attn.q_proj.weight fail")) << faulty;
    EXPECT_CONTAINS(faulty, "pack them in AWQ's order");
}

TEST_F(Auditing, ABiasThatDoesNotFitItsCodesIsNamedSo) {
    const std::vector<std::int32_t> codes{1 << 20, -(1 << 21), 3 << 20, INT32_MIN};
    const std::string graph =
        onnxInitializer("b", 6, {4}, bytesOf(codes)) + onnxInitializer("s", 1, {}, floats({0x1p-32F})) +
        onnxNode("DequantizeLinear", {"b", "s"}, {"bias"}) + onnxNode("Add", {"x", "bias"}, {"y"});
    const Weights bias{1, 4, {0x1p-12F, -0x1p-11F, 0x3p-12F, -0.75F}};
    EXPECT_CONTAINS(textOf(auditFiles(safetensorsFile({bias.vector("b")}), onnxModelOf(graph))),
                    "with values out of range for scaled int32");
}

TEST_F(Auditing, Float16KeepsItsOwnLeastStepAfterBFloat16) {
    // In float16, 1 + k/128 has the bits 0x3C00 + 8k, and 2^-24 has the bits 1.
    Weights before{1, 64, {0x1.4p-24F}};
    std::vector<std::uint16_t> bits{1};
    for (int k = 1; k < 64; ++k) {
        before.values.push_back(1 + (static_cast<float>(k) + 0.25F) / 128);
        bits.push_back(0x3C00 + 8 * k);
    }
    EXPECT_EQ(verdictOn(before.vector("w"), {"w", "F16", {64}, bytesOf(bits)}),
              "ok in the same order, rounded through bfloat16");
}

TEST_F(Auditing, AQuantisedWeightMayHaveGoneThroughBFloat16) {
    const auto rounded = [](const Weights& weights) {
        return changed(weights, [](float value, auto, auto) {
            return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x8000) & 0xFFFF0000);
        });
    };
    // Each block starts with the value that gives it a step of 1/128.
    const Weights weight = changed(Weights::random(64, 64, 1),
                                   [](float value, auto, auto i) { return (i % 32 == 0 ? 1 : value) * 127 / 128; });
    const Weights saved = rounded(weight);
    std::string blocks;
    for (std::size_t i = 0; const float value : saved.values) {
        if (i++ % 32 == 0) blocks += bytesOf<std::uint16_t>({0x2000});
        blocks += static_cast<char>(std::lround(value * 128));
    }
    const auto auditOf = [&] {
        return auditFiles(safetensorsFile({weight.named("fc.weight")}),
                          ggufFile({{"fc.weight", "Q8_0", {64, 64}, blocks}}));
    };
    EXPECT_TRUE(auditOf().ok());
    EXPECT_CONTAINS(textOf(auditOf()), "rounded through bfloat16");
    // The second code of the first block, after its scale.
    blocks[3] = static_cast<char>(blocks[3] + (saved.values[1] > 0 ? -2 : 2));
    EXPECT_FALSE(auditOf().ok());
}

}  // namespace
}  // namespace layoutscope::auditing
