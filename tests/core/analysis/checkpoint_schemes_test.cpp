// Each checkpoint scheme decodes what its packer wrote, passes an audit while it is sound, and fails it when it is not.

#include <bit>
#include <cstring>

#include "tests/core/analysis/checkpoint_fixture.h"
#include "tests/core/analysis/checkpoint_quantisers.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

float largestDifference(const std::vector<float>& a, const std::vector<float>& b) {
    float largest = a.size() == b.size() ? 0 : HUGE_VALF;
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i)
        largest = std::isnan(a[i] - b[i]) ? HUGE_VALF : std::max(largest, std::abs(a[i] - b[i]));
    return largest;
}

class EveryCheckpointScheme : public Checkpoints, public testing::WithParamInterface<std::string> {
protected:
    bool passes(const Weights& reference, const Tensors& tensors) {
        return auditOf({reference.named(layer.floatName)}, save(tensors, layer.config)).ok();
    }

    /// The same as dividing the scales of that corner by the factor.
    [[nodiscard]] Weights times(float factor, std::int64_t rows, std::int64_t columns) const {
        Weights result = weights;
        for (std::int64_t i = 0; i < rows * columns; ++i)
            result.values[i / columns * weights.columns + i % columns] *= factor;
        return result;
    }

    Weights weights = unevenWeights();
    QuantisedLayer layer = checkpointQuantisers().at(GetParam())(weights);
};

TEST_P(EveryCheckpointScheme, DecodesWhatWasPacked) {
    const auto path = save(layer.tensors, layer.config);
    EXPECT_LT(largestDifference(valuesIn(path, layer.floatName), layer.values), 2e-6);
    EXPECT_EQ(valuesIn(path.parent_path(), layer.tensors[0].name), valuesIn(path, layer.floatName));
    const Listing listing = openListing(path);
    EXPECT_EQ(findTensor(listing, layer.floatName).quantised->shape, (Shape{32, 160}));
    EXPECT_EQ(listing.files, (std::vector{path, path.parent_path() / "config.json"}));
    EXPECT_TRUE(listing.notes.empty());
}

TEST_P(EveryCheckpointScheme, WithNoConfigIsRightOrRefused) {
    const auto path = save(layer.tensors, "");
    if (layer.needsConfig) {
        EXPECT_CONTAINS(refusalIn(path), "config");
    } else {
        EXPECT_LT(largestDifference(valuesIn(path, layer.floatName), layer.values), 2e-6);
    }
}

TEST_P(EveryCheckpointScheme, NamesAMissingPartAndOpensTheRest) {
    for (std::size_t lost = 1; lost < layer.tensors.size(); ++lost) {
        Tensors tensors = layer.tensors;
        SCOPED_TRACE(tensors[lost].name);
        const std::string suffix = tensors[lost].name.substr(3, 12);
        tensors[lost] = {"norm", "F32", {1}, bytesOf<float>({2})};
        const auto path = save(tensors, layer.config);
        EXPECT_CONTAINS(refusalIn(path, layer.floatName), "is missing");
        EXPECT_CONTAINS(findTensor(openListing(path), layer.floatName).note, suffix);
        EXPECT_EQ(valuesIn(path, "norm"), std::vector<float>{2});
        EXPECT_FALSE(passes(weights, tensors));
    }
}

TEST_P(EveryCheckpointScheme, PassesOnlyWhileItIsSound) {
    const Audit sound = auditOf({weights.named(layer.floatName)}, save(layer.tensors, layer.config));
    EXPECT_TRUE(sound.ok()) << textOf(sound);
    EXPECT_TRUE(sound.unpairedOthers.empty());

    for (const float factor : {0.8F, 1.25F, -1.0F})
        EXPECT_FALSE(passes(times(factor, 32, 160), layer.tensors)) << factor;
    EXPECT_FALSE(passes(times(0.25F, 1, 32), layer.tensors)) << "one block too large";
    EXPECT_FALSE(passes(times(4, 1, 32), layer.tensors)) << "one block too small";
    Weights swapped = weights;
    std::rotate(swapped.values.begin(), swapped.values.begin() + 160, swapped.values.begin() + 320);
    EXPECT_FALSE(passes(swapped, layer.tensors)) << "two rows swapped";
    Tensors broken = layer.tensors;
    for (char& byte : broken[0].data) byte = static_cast<char>(std::rotl(static_cast<unsigned char>(byte), 4));
    EXPECT_FALSE(passes(weights, broken)) << "nibbles swapped";
}

std::vector<std::string> quantiserNames() {
    std::vector<std::string> names;
    for (const auto& [name, quantiser] : checkpointQuantisers()) names.push_back(name);
    return names;
}

INSTANTIATE_TEST_SUITE_P(Checkpoints, EveryCheckpointScheme, testing::ValuesIn(quantiserNames()),
                         [](const auto& each) { return each.param; });

SampleTensor wordsNamed(const std::string& name, const Shape& shape, const std::vector<std::uint32_t>& words) {
    return {name, "I32", shape, bytesOf(words)};
}

TEST_F(Checkpoints, GptqsFirstVersionBorrowsForAZeroPointOfZero) {
    // The zero points are 0, 1, ..., 7: 0x76543210 - 0x11111111. Output n has the code 9 for input 0, and else 1.
    const Tensors tensors{wordsNamed("up.qweight", {1, 8}, std::vector<std::uint32_t>(8, 0x11111119)),
                          wordsNamed("up.qzeros", {1, 1}, {0x654320FF}),
                          {"up.scales", "F16", {1, 8}, bytesOf(std::vector<std::uint16_t>(8, 0x3800))}};
    const std::vector<float> values =
        valuesIn(save(tensors, R"({"bits": 4, "group_size": -1})", "quantize_config.json"));
    for (int output = 0; output < 8; ++output) {
        EXPECT_EQ(values[output * 8], static_cast<float>(9 - output) / 2);
        EXPECT_EQ(values[output * 8 + 7], static_cast<float>(1 - output) / 2);
    }
}

TEST_F(Checkpoints, AwqKeepsTheEvenOutputsInTheLowNibbles) {
    const Tensors tensors{wordsNamed("up.qweight", {1, 1}, {0xFEDCBA98}),
                          wordsNamed("up.qzeros", {1, 1}, {0x00010000}),
                          {"up.scales", "F32", {1, 8}, bytesOf<float>({1, 1, 1, 1, 1, 1, 1, 2})}};
    const std::string config = R"({"zero_point": true, "q_group_size": 128, "w_bit": 4, "version": "GEMM"})";
    EXPECT_EQ(valuesIn(save(tensors, config, "quant_config.json")), (std::vector<float>{8, 11, 9, 13, 10, 14, 11, 30}));
    EXPECT_CONTAINS(refusalIn(save(tensors, R"({"w_bit": 3})", "quant_config.json")), "no codes of 3 bits");
}

TEST_F(Checkpoints, EachExpertOfGptOssIsTransposed) {
    // Two experts with one output each. 0x21 is 0.5 and then 1, and 0xF9 is -0.5 and then -6.
    const Tensors tensors{{"w_blocks", "U8", {2, 1, 1, 16}, std::string(16, '\x21') + std::string(16, '\xF9')},
                          {"w_scales", "U8", {2, 1, 1}, "\x7F\x81"}};
    const auto path = save(tensors, quantisationConfig("mxfp4"));
    EXPECT_EQ(findTensor(openListing(path), "w").quantised->shape, (Shape{2, 32, 1}));
    const std::vector<float> values = valuesIn(path, "w");
    EXPECT_EQ((std::vector{values[0], values[31], values[32], values[63]}), (std::vector<float>{0.5, 1, -2, -24}));
}

TEST_F(Checkpoints, ASquareExpertOfGptOssMustBeTransposed) {
    const Weights weights = unevenWeights(64, 64);
    const QuantisedLayer layer = checkpointQuantisers().at("GptOss")(weights);
    EXPECT_TRUE(auditOf({weights.named("up")}, save(layer.tensors, layer.config)).ok());
    EXPECT_FALSE(auditOf({weights.transposed().named("up")}, save(layer.tensors, layer.config)).ok());
}

TEST_F(Checkpoints, ScalesThatAreCodesMayBeFarOffInASmallBlock) {
    Weights weights = unevenWeights(32, 128);
    for (int i = 0; i < 128; ++i) weights.values[i] *= i < 64 ? 100 : 0.02F;
    const QuantisedLayer layer = checkpointQuantisers().at("Bnb4Nested")(weights);
    const auto path = save(layer.tensors, layer.config);
    const auto block = [](const std::vector<float>& values) { return std::vector(&values[64], &values[128]); };
    ASSERT_GT(largestDifference(block(layer.values), block(weights.values)), 0.03);
    EXPECT_TRUE(auditOf({weights.named("up.weight")}, path).ok());
    // The last block's scale is rounded apart from the large one's.
    for (int i = 1; i <= 64; ++i) weights.values.end()[-i] /= 2;
    EXPECT_FALSE(auditOf({weights.named("up.weight")}, path).ok());
}

class CarriedErrors : public Checkpoints {
protected:
    /// Rounds the columns in turn, and adds a multiple of each one's error to the next. A few multiples are large.
    CarriedErrors() {
        float error = 0;
        for (std::size_t i = 0; i < weights.values.size(); ++i) {
            const float wanted =
                weights.values[i] / weight.scales[i / 32] + std::clamp(error, -0.5F, 0.5F) * (i % 20 == 7 ? 6 : -1);
            weight.codes[i] = std::clamp(static_cast<int>(std::lround(wanted)) + weight.zeros[i / 32], 0, 15);
            error = wanted - static_cast<float>(weight.codes[i] - weight.zeros[i / 32]);
        }
    }

    bool passesAsGptq(const GroupedWeight& stored) {
        return auditOf({weights.named("up.weight")}, save(gptqTensors("up", stored), gptqConfig(stored))).ok();
    }

    Weights weights = unevenWeights();
    GroupedWeight weight = quantisedInGroups(weights.values, 32, {});
};

TEST_F(CarriedErrors, PassOnlyWhereTheCheckpointTellsOfGptq) {
    EXPECT_TRUE(passesAsGptq(weight));
    EXPECT_FALSE(auditOf({weights.named("up.weight")}, save(awqTensors("up", weight), awqConfig(weight))).ok());

    QuantisedLayer layer = checkpointQuantisers().at("Packed4Asymmetric")(weights);
    layer.tensors[0].data = packedStreams(weight.codes, 160, 4);
    const auto path = save(layer.tensors, layer.config);
    EXPECT_FALSE(auditOf({weights.named("up.weight")}, path).ok());
    folder.write(path.parent_path() / "recipe.yaml", "stage:\n  modifiers:\n    GPTQModifier: {}\n");
    EXPECT_TRUE(auditOf({weights.named("up.weight")}, path).ok());
    layer.config.replace(layer.config.find("null"), 4, R"("static")");
    EXPECT_TRUE(auditOf({weights.named("up.weight")}, save(layer.tensors, layer.config)).ok());
}

TEST_F(CarriedErrors, HideNoFaultOfOneBlock) {
    for (const float factor : {2.0F, 0.5F, 0.0F, -1.0F}) {
        GroupedWeight broken = weight;
        broken.scales[7] *= factor;
        EXPECT_FALSE(passesAsGptq(broken)) << factor;
    }
    GroupedWeight shifted = weight;
    shifted.zeros[7] += 2;
    EXPECT_FALSE(passesAsGptq(shifted));
    GroupedWeight reversed = weight;
    std::reverse(reversed.codes.begin(), reversed.codes.begin() + 32);
    EXPECT_FALSE(passesAsGptq(reversed));
}

TEST_F(CarriedErrors, MayFloodOnlyTheRowOfASuperWeightThatArrived) {
    constexpr int kSuperWeight = 3 * 160 + 5;
    weights.values[kSuperWeight] = 200;
    const auto passesWith = [&](int floodedRow, float arrived) {
        std::vector<float> values = weights.values;
        const Weights noise = Weights::random(1, 160, 7);
        for (int column = 0; column < 160; ++column) values[floodedRow * 160 + column] += 25 * noise.values[column];
        values[kSuperWeight] = arrived;
        return passesAsGptq(quantisedInGroups(values, 32, {}));
    };
    EXPECT_TRUE(passesWith(3, 200));
    EXPECT_FALSE(passesWith(3, 100));
    EXPECT_FALSE(passesWith(4, 200));
}

TEST_F(CarriedErrors, AreNoExcuseForCodesThatWereCutOff) {
    for (std::size_t i = 0; i < weights.values.size(); ++i)
        weight.codes[i] =
            std::max(static_cast<int>(std::floor(weights.values[i] / weight.scales[i / 32])) + weight.zeros[i / 32], 0);
    EXPECT_FALSE(passesAsGptq(weight));
}

TEST_F(Checkpoints, AWrongScaleOrZeroPointOfOneBlockFailsAtEveryWidthAndInActivationOrder) {
    const Weights weights = unevenWeights(32, 384);
    for (const int bits : {2, 3, 4}) {
        for (const bool shuffled : {false, true}) {
            SCOPED_TRACE(testing::Message() << bits << " bits, shuffled " << shuffled);
            const GroupedWeight sound = quantisedInGroups(weights.values, 32, {bits, 64, false, shuffled});
            const auto passes = [&](float factor, int shift) {
                GroupedWeight stored = sound;
                stored.scales[8] *= factor;
                stored.zeros[8] += shift;
                return auditOf({weights.named("up.weight")}, save(gptqTensors("up", stored, 2), gptqConfig(stored, 2)))
                    .ok();
            };
            EXPECT_TRUE(passes(1, 0));
            for (const float factor : {2.0F, 0.5F, 0.0F, -1.0F}) EXPECT_FALSE(passes(factor, 0)) << factor;
            EXPECT_FALSE(passes(1, 1));
        }
    }
}

TEST_F(Checkpoints, AtEightBitsABlockMayBeShiftedAsByARoundedBias) {
    Weights weights = Weights::random(32, 64, 1);
    const Tensors stored = weights.asScaledInt8("w", 1, 64);
    const auto passesShiftedBy = [&](float steps) {
        float scale = 0;
        std::memcpy(&scale, stored[1].data.data(), sizeof scale);
        for (int i = 0; i < 64; ++i)
            weights.values[i] = (static_cast<float>(static_cast<std::int8_t>(stored[0].data[i])) + steps) * scale;
        return auditOf({weights.named("w")}, save(stored, "")).ok();
    };
    EXPECT_TRUE(passesShiftedBy(0.9F));
    EXPECT_FALSE(passesShiftedBy(2));
}

TEST_F(Checkpoints, AValueMayBeClippedOnlyIfThatLowersTheErrorOfItsBlock) {
    // With 1.6 in a row, a step that covers it leaves 256 * (1.6 / 7)^2 / 12 = 1.11. Clipping leaves 0.38 + 0.6^2.
    Weights weights = Weights::random(32, 256, 1);
    const GroupedWeight clipped = quantisedInGroups(weights.values, 32, {.groupSize = 256, .symmetric = true});
    const auto passes = [&] {
        return auditOf({weights.named("up.weight")}, save(awqTensors("up", clipped), awqConfig(clipped))).ok();
    };
    float& largest = *std::max_element(weights.values.begin(), weights.values.begin() + 256);
    largest = 1.6F;
    EXPECT_TRUE(passes());
    largest = 3;
    EXPECT_FALSE(passes());
    largest = 1;
    *std::ranges::find_if(weights.values, [](float value) { return value > 0.7F && value < 0.8F; }) = 1.5F;
    EXPECT_FALSE(passes());
}

TEST_F(Checkpoints, AFaultOfAQuantisedReferenceIsNamedAsItsOwn) {
    const Weights weights = unevenWeights();
    const GroupedWeight weight = quantisedInGroups(weights.values, 32, {});
    Tensors tensors = awqTensors("up", weight);
    tensors[0].data = packedStreams(transposedMatrix(weight.codes, 32), 32, 4);
    const Audit audit = runAudit(openCheckpoint(save(tensors, awqConfig(weight))),
                                 openCheckpoint(save({weights.named("up.weight")}, "")));
    EXPECT_CONTAINS(textOf(audit),
                    "fail up.weight: in the same order, but the reference has codes packed in plain order");
}

TEST_F(Checkpoints, ADamagedFusedWeightIsPairedAsInTheOtherLayers) {
    Tensors reference;
    Tensors other;
    std::string config;
    for (unsigned layer = 0; layer < 2; ++layer) {
        const std::string scope = "layers." + std::to_string(layer);
        const Weights gate = Weights::random(32, 64, layer);
        const Weights up = Weights::random(32, 64, 10 + layer);
        reference.insert(reference.end(), {gate.named(scope + ".gate.weight"), up.named(scope + ".up.weight")});
        const GroupedWeight fused = quantisedInGroups(gate.above(up).values, 64, {});
        Tensors tensors = awqTensors(scope + ".gate_up", fused);
        if (layer == 1) tensors[0].data = packedStreams(transposedMatrix(fused.codes, 64), 64, 4);
        other.insert(other.end(), tensors.begin(), tensors.end());
        config = awqConfig(fused);
    }
    const Audit audit = auditOf(reference, save(other, config));
    EXPECT_CONTAINS(pairsOf(audit), "layers.1.up.weight=layers.1.gate_up.weight[32:64]");
    EXPECT_CONTAINS(textOf(audit), "fail 2 tensors in the same order, but with codes packed in plain order");
}

TEST_F(Checkpoints, AnUnpairedWeightThatCannotBeReadKeepsItsReason) {
    const Weights weights = unevenWeights();
    const GroupedWeight weight = quantisedInGroups(weights.values, 32, {});
    Tensors tensors = awqTensors("up", weight);
    tensors[2] = Weights::random(2, 32, 1).named("up.scales");
    const auto path = save(tensors, awqConfig(weight));
    const Audit audit = auditOf({Weights::random(8, 8, 1).named("head.weight")}, path);
    EXPECT_CONTAINS(textOf(audit), "up.weight: not in the reference, and unreadable (");
    EXPECT_CONTAINS(textOf(audit), "[2, 32]");
}

TEST_F(Checkpoints, AFineSchemeThatIsATenthOffFails) {
    Weights weights = unevenWeights();
    const GroupedWeight weight = quantisedInGroups(weights.values, 32, {});
    for (float& value : weights.values) value /= 1.09F;
    EXPECT_FALSE(auditOf({weights.named("up.weight")}, save(awqTensors("up", weight), awqConfig(weight))).ok());
}

TEST_F(Checkpoints, FourBitCodesInWholeBytesAreJudgedAsFourBits) {
    const Weights weights = unevenWeights();
    const GroupedWeight weight = quantisedInGroups(weights.values, 32, {.symmetric = true});
    std::string codes;
    for (const int code : weight.codes) codes += static_cast<char>(code - 8);
    const auto passesAs = [&](const std::string& bits) {
        const std::string groups =
            R"("config_groups": {"g": {"targets": ["Linear"], "weights": {"group_size": 32, "num_bits": )" + bits +
            "}}}";
        return auditOf({weights.named("up.weight")}, save({{"up.weight", "I8", {32, 160}, codes},
                                                           {"up.weight_scale", "F32", {32, 5}, bytesOf(weight.scales)}},
                                                          quantisationConfig("compressed-tensors", groups)))
            .ok();
    };
    EXPECT_TRUE(passesAs("4"));
    EXPECT_FALSE(passesAs("8"));
}

}  // namespace
}  // namespace layoutscope::auditing
