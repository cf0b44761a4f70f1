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

}  // namespace
}  // namespace layoutscope::auditing
