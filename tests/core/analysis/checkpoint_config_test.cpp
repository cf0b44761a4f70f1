// How a quantised checkpoint's config and shards are found, and what is said when they do not fit.

#include "tests/core/analysis/checkpoint_fixture.h"
#include "tests/core/analysis/checkpoint_quantisers.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class CheckpointConfigs : public Checkpoints {
protected:
    Weights weights = unevenWeights(32, 128);
    GroupedWeight weight = quantisedInGroups(weights.values, 32, {});
    Tensors gptq = gptqTensors("up", weight);
};

Tensors joined(Tensors first, const Tensors& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

TEST_F(CheckpointConfigs, PartsMayLieInDifferentShards) {
    const auto first = folder.write("m/model-1.safetensors", safetensorsFile({gptq[0], gptq[3]}));
    const auto second = folder.write("m/model-2.safetensors", safetensorsFile({gptq[1], gptq[2]}));
    const auto config = folder.write("m/config.json", gptqConfig(weight));
    EXPECT_CONTAINS(refusalIn(first), "'qzeros' is missing");
    const auto index = folder.write("m/model.safetensors.index.json", R"({"weight_map": {
        "up.qweight": "model-1.safetensors", "up.g_idx": "model-1.safetensors",
        "up.qzeros": "model-2.safetensors", "up.scales": "model-2.safetensors"}})");
    for (const auto& path : {index, index.parent_path(), first}) {
        SCOPED_TRACE(path);
        EXPECT_EQ(valuesIn(path), weight.values());
        const Listing listing = openListing(path);
        EXPECT_EQ(listing.tensors.size(), path == first ? 2 : 4);
        EXPECT_EQ(findTensor(listing, "up.qweight").note, "");
        for (const auto& file : {config, second}) EXPECT_EQ(std::ranges::count(listing.files, file), 1);
    }
    EXPECT_TRUE(auditOf({weights.named("up.weight")}, index).ok());
}

TEST_F(CheckpointConfigs, OneThatContradictsTheShapesSaysHow) {
    const auto refusalWith = [&](const std::string& method, const std::string& settings) {
        return refusalIn(save(gptq, quantisationConfig(method, settings)));
    };
    EXPECT_EQ(refusalWith("gptq", R"("bits": 4, "group_size": 64)"),
              "its 'scales' is [4, 32], but should be [2, 32] for 4 bits in groups of 64");
    EXPECT_EQ(refusalWith("gptq", R"("bits": 8)"),
              "its codes are [16, 32], but should be [32, 32] for 128 inputs of 8 bits");
    EXPECT_EQ(refusalWith("bitsandbytes", ""), "the config says bitsandbytes, but its tensors are those of GPTQ");
    EXPECT_CONTAINS(refusalWith("awq", R"("group_size": 32)"), "for AWQ's 4 bits");
    EXPECT_CONTAINS(refusalWith("gptq", R"("group_size": 0)"), "group size is 0");
    EXPECT_CONTAINS(refusalWith("gptq", R"("bits": "four")"), "not a size");
    EXPECT_CONTAINS(refusalWith("gptq", R"("bits": 18446744073709551615)"), "not a size");
}

TEST_F(CheckpointConfigs, AutoRoundNamesItsPacking) {
    const auto packedAs = [&](const std::string& format) {
        return save(gptq, quantisationConfig("auto-round", R"("packing_format": ")" + format + '"'));
    };
    EXPECT_EQ(valuesIn(packedAs("auto_round:auto_gptq")), valuesIn(save(gptq, gptqConfig(weight))));
    EXPECT_EQ(refusalIn(packedAs("auto_round:other")), "the scheme auto-round is not supported");
}

TEST_F(CheckpointConfigs, OnesThatAreBrokenOrDisagreeAreNotPassedOver) {
    EXPECT_CONTAINS(refusalIn(save(gptq, gptqConfig(weight).substr(0, 40))), "config.json: its JSON ends too early");
    const auto path = save(gptq, gptqConfig(weight));
    folder.write(path.parent_path() / "quantize_config.json", R"({"checkpoint_format": "gptq_v2"})");
    EXPECT_CONTAINS(refusalIn(path), "but another config has");
}

TEST_F(CheckpointConfigs, AModelWithVisionKeepsItWithItsText) {
    EXPECT_EQ(valuesIn(save(gptq, R"({"text_config": )" + gptqConfig(weight) + "}")), weight.values());
}

TEST_F(CheckpointConfigs, TheFirstDynamicRuleThatMatchesWins) {
    const GroupedWeight fine = quantisedInGroups(weights.values, 32, {.bits = 8, .groupSize = 64});
    const Tensors tensors = joined(joined(gptqTensors("layers.1.up", fine), gptqTensors("layers.2.up", weight)),
                                   gptqTensors("layers.3.up", weight));
    const auto path = save(tensors, quantisationConfig("gptq", R"("bits": 4, "group_size": 32, "dynamic": {
        "l.*\\.1\\.": {"bits": 8, "group_size": 64}, "-:.*\\.3\\.": {}, "+:.*[13]\\.up": {"bits": 2}, "2": {"bits": 2}})"));
    EXPECT_EQ(valuesIn(path, "layers.1.up.weight"), fine.values());
    EXPECT_EQ(valuesIn(path, "layers.2.up.weight"), weight.values());
    EXPECT_CONTAINS(refusalIn(path, "layers.3.up.weight"), "leaves it in float");
}

TEST_F(CheckpointConfigs, APatternCannotHangOrCrashTheReader) {
    const std::string layer(60, 'a');
    const auto pathWith = [&](const std::string& pattern) {
        return save(gptqTensors(layer, weight), quantisationConfig("gptq", R"("dynamic": {")" + pattern + R"(": {}})"));
    };
    EXPECT_EQ(valuesIn(pathWith("(a+)+b"), layer + ".weight"), weight.values());
    EXPECT_CONTAINS(refusalIn(pathWith("(a"), layer + ".weight"), "is not understood");
    EXPECT_CONTAINS(refusalIn(pathWith(std::string(100000, '(')), layer + ".weight"), "too long");
}

TEST_F(CheckpointConfigs, ALayerIsHeldToTheGroupThatTargetsIt) {
    const QuantisedLayer layer = checkpointQuantisers().at("Packed4")(weights);
    const auto pathWith = [&](const std::string& eightBits, const std::string& fourBits) {
        return save(
            layer.tensors,
            quantisationConfig(
                "compressed-tensors",
                R"("format": "mixed-precision", "config_groups": {"a": {"weights": {"num_bits": 8}, "targets": [")" +
                    eightBits + R"("]}, "b": {"weights": {"num_bits": 4, "group_size": 32}, "targets": [")" + fourBits +
                    R"("]}})"));
    };
    EXPECT_EQ(valuesIn(pathWith("re:.*down", "re:u.")), layer.values);
    EXPECT_EQ(valuesIn(pathWith("re:.*", "up")), layer.values);
    EXPECT_EQ(valuesIn(pathWith("Embedding", "Linear")), layer.values);
    EXPECT_CONTAINS(refusalIn(pathWith("re:up", "Linear")), "does not suit 128 numbers of 8 bits");
    EXPECT_CONTAINS(refusalIn(pathWith("down", "re:p")), "none of the config's groups");
}

TEST_F(CheckpointConfigs, ShortBlocksTakeTheirSizeFromIt) {
    // 0x38 is 1. Blocks of 3 and of 4 both make two of 5 columns.
    const Tensors tensors{{"up.weight", "F8_E4M3", {1, 5}, std::string(5, '\x38')},
                          {"up.weight_scale_inv", "F32", {1, 2}, bytesOf<float>({2, 3})}};
    EXPECT_EQ(valuesIn(save(tensors, quantisationConfig("fp8", R"("weight_block_size": [3, 3])"))),
              (std::vector<float>{2, 2, 2, 3, 3}));
    EXPECT_CONTAINS(findTensor(openListing(save(tensors, "")), "up.weight").note, "taken to be [1, 4]");
}

TEST_F(CheckpointConfigs, WithoutOneTheListingSaysSo) {
    EXPECT_EQ(openListing(save(awqTensors("up", weight), "")).notes,
              std::vector<std::string>{"no config names the scheme, so AWQ was recognised by the tensors alone"});
}

TEST_F(CheckpointConfigs, ASchemeThatWeLackIsNamedOnceAndIsNoPass) {
    Tensors reference;
    Tensors hqq;
    Tensors gemv;
    for (const std::string layer : {"a", "b", "c"}) {
        reference.push_back(weights.named(layer + ".weight"));
        hqq.push_back({layer + ".W_q", "U8", {16, 128}, std::string(2048, layer[0])});
        hqq.push_back({layer + ".zero", "F32", {1}, bytesOf<float>({8})});
        gemv = joined(gemv, awqTensors(layer, weight));
    }
    for (const auto& [path, scheme] :
         {std::pair{save(hqq, quantisationConfig("hqq")), "hqq"},
          {save(hqq, ""), "hqq"},
          {save(gemv, quantisationConfig("awq", R"("version": "GEMV")")), "awq (gemv)"},
          {save(gemv, R"({"is_marlin_format": true})", "quantize_config.json"), "gptq (marlin)"}}) {
        const std::string lack = "the scheme " + std::string(scheme) + " is not supported";
        const Listing listing = openListing(path);
        EXPECT_EQ(listing.notes, std::vector{lack + ", so 3 weights can be read only as stored"});
        for (const TensorEntry& entry : listing.tensors) EXPECT_EQ(entry.note, "");
        EXPECT_EQ(textOf(auditOf(reference, path)), "fail 3 tensors unreadable (" + lack + ") (a, b, c)\n");
    }

    // A copy needs no decoder.
    EXPECT_TRUE(auditOf(hqq, save(hqq, "")).ok());
    Tensors changed = hqq;
    changed[1].data = bytesOf<float>({7});
    EXPECT_FALSE(auditOf(hqq, save(changed, "")).ok());
}

TEST_F(CheckpointConfigs, ScalesOfActivationsMatterOnlyBetweenQuantisedModels) {
    const QuantisedLayer layer = checkpointQuantisers().at("ModelOptFp8")(weights);
    const auto withInputScale = [&](float scale) {
        return joined(layer.tensors, {{"up.input_scale", "F32", {}, bytesOf<float>({scale})},
                                      {"attention.k_scale", "F32", {}, bytesOf<float>({1})}});
    };
    const Audit quantising = auditOf({weights.named("up.weight")}, save(withInputScale(2), layer.config));
    EXPECT_TRUE(quantising.ok());
    EXPECT_TRUE(quantising.unpairedOthers.empty());
    EXPECT_TRUE(auditOf(withInputScale(2), save({Weights{32, 128, layer.values}.named("up.weight")}, "")).ok());
    EXPECT_TRUE(auditOf(withInputScale(2), save(withInputScale(2), layer.config)).ok());
    EXPECT_FALSE(auditOf(withInputScale(2), save(withInputScale(3), layer.config)).ok());
    EXPECT_FALSE(auditOf(withInputScale(2), save(layer.tensors, layer.config)).ok());
}

TEST_F(CheckpointConfigs, QuantoHasAScaleForEachOutput) {
    const SampleTensor scales{"up.weight._scale", "F32", {2, 1}, bytesOf<float>({0.5, 4})};
    const std::string codes = bytesOf<std::int8_t>({2, -4, 1, 127});
    EXPECT_EQ(valuesIn(save({{"up.weight._data", "I8", {2, 2}, codes}, scales}, "")),
              (std::vector<float>{1, -2, 4, 508}));
}

TEST_F(CheckpointConfigs, QuantoPacksEachGroupWithOneFromTheOtherHalf) {
    const SampleTensor codes{"up.weight._data._data", "U8", {1, 2}, bytesOf<std::uint8_t>({0x31, 0xF2})};
    const SampleTensor scales{"up.weight._scale", "F32", {2, 1}, bytesOf<float>({0.5, 4})};
    EXPECT_EQ(valuesIn(save({codes, scales, {"up.weight._shift", "F32", {2, 1}, bytesOf<float>({1, -2})}}, "")),
              (std::vector<float>{-0.5, 0, 14, 62}));
    EXPECT_EQ(valuesIn(save({codes, scales, {"up.weight._shift", "U8", {2, 1}, bytesOf<std::uint8_t>({3, 1})}}, "")),
              (std::vector<float>{-1, -0.5, 8, 56}));
    const std::string ones = bytesOf<float>({1, 1, 1, 1});
    EXPECT_EQ(
        valuesIn(save({codes, {scales.name, "F32", {4, 1}, ones}, {"up.weight._shift", "F32", {4, 1}, ones}}, "")),
        (std::vector<float>{0, 1, -1, -1, 2, 2, -1, 2}));
    EXPECT_CONTAINS(refusalIn(save({codes, {scales.name, "F32", {5, 1}, bytesOf<float>({1, 1, 1, 1, 1})}}, "")),
                    "a half or a quarter");
}

TEST_F(CheckpointConfigs, TorchaoHasAScaleAndAZeroPointForEachBlock) {
    const Tensors layer{{"up._weight_qdata", "I8", {1, 4}, bytesOf<std::int8_t>({2, -4, 1, 7})},
                        {"up._weight_scale", "F32", {1, 2}, bytesOf<float>({0.5, 4})},
                        {"up._weight_zero_point", "I8", {1, 2}, bytesOf<std::int8_t>({0, -1})}};
    const auto configOf = [](const std::string& type) {
        return R"({"quantization_config": {"quant_method": "torchao", "quant_type": {"default": {"_type": ")" + type +
               R"(", "_data": {"weight_dtype": {"_data": "int4"}}}}}})";
    };
    EXPECT_EQ(valuesIn(save(layer, configOf("IntxWeightOnlyConfig"))), (std::vector<float>{1, -2, 8, 32}));
    EXPECT_CONTAINS(refusalIn(save(layer, configOf("Int4WeightOnlyConfig"))), "torchao (int4weightonlyconfig)");
}

}  // namespace
}  // namespace layoutscope::auditing
