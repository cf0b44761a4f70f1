#include <cmath>

#include "core/session/comparing.h"
#include "tests/support/packed_samples.h"
#include "tests/ui/window_fixture.h"

namespace layoutscope {
namespace {

class QuantisedWeights : public WindowTest {
protected:
    static std::vector<float> waves() {
        std::vector<float> values(kRows * kColumns);
        for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i % 1009));
        return values;
    }

    [[nodiscard]] QString write(const QString& name, const std::vector<SampleTensor>& tensors) const {
        return writeBytes(name, QByteArray::fromStdString(safetensorsFile(tensors)));
    }

    /// With the scale of row 5, columns 16 to 31, multiplied by `factor`.
    [[nodiscard]] QString writeAwq(float factor) const {
        samples::GroupedWeight stored = weight;
        stored.scales[5 * 2 + 1] *= factor;
        std::vector<SampleTensor> tensors = samples::awqTensors("up", stored);
        tensors.push_back(norm);
        return write("awq.safetensors", tensors);
    }

    static constexpr std::int64_t kRows = 16;
    static constexpr std::int64_t kColumns = 32;
    const samples::GroupedWeight weight = samples::quantisedInGroups(waves(), kRows, {.groupSize = 16});
    const SampleTensor norm{"z.norm", "F32", {3}, layoutscope::bytesOf(std::vector<float>{1, 2, 3})};
};

TEST_F(QuantisedWeights, OpenBesideTheirNibbles) {
    drop(writeAwq(1));
    EXPECT_TRUE(says("resultPane", "Stored"));
    moveTo(pointOf(Side::Source, {9, 20}));
    EXPECT_EQ(text("resultIndex"), "20, 1, 4");
    EXPECT_EQ(text("elementCode"), std::to_string(weight.codes[9 * kColumns + 20]));
    EXPECT_EQ(text("elementZero"), std::to_string(weight.zeros[9 * 2 + 1]));
    EXPECT_TRUE(says("codePlace", "bits 0–\u20603"));
    EXPECT_TRUE(window.panes().link());

    moveTo(pointOf(Side::Result, {3, 0, 1}));
    EXPECT_EQ(text("sourceIndex"), "2, 3");
    EXPECT_TRUE(says("codePlace", "bits 4–\u20607"));
}

TEST_F(QuantisedWeights, ConvertAsTheirValuesOnceThereIsATarget) {
    drop(writeAwq(1));
    enter("cast", "float16");
    EXPECT_TRUE(says("resultPane", "Device"));
    EXPECT_NEAR(valueOf(document.scene()->buffers.result.bitsAt(40), DType::Float16), weight.values()[40], 1e-3);
    press(Qt::Key_Z, Qt::ControlModifier);
    EXPECT_TRUE(says("resultPane", "Stored"));
}

TEST_F(QuantisedWeights, KeepTheirCodesUnderAnotherShapeAndGiveThemUpForADtype) {
    // Two blocks with the scale 1. In the second, value 1 has the code 11.
    const std::string block = std::string("\0\x3C", 2) + std::string(16, '\x88');
    const std::string blocks = block + std::string(block).replace(3, 1, "\x8B");
    drop(writeBytes("q.gguf", QByteArray::fromStdString(ggufFile({{"w", "Q4_0", {1, 64}, blocks}}))));
    enter("shape", "8,8");
    moveTo(pointOf(Side::Source, {4, 1}));
    EXPECT_EQ(text("elementCode") + " " + text("sourceValue"), "11 3");

    enter("shape", "");
    enter("dtype", "uint8");
    EXPECT_EQ(document.scene()->buffers.source.shape(), (Shape{1, 36}));
    EXPECT_EQ(document.scene()->buffers.source.bitsAt(18 + 3), 0x8B);
    enter("dtype", "q4_0");
    EXPECT_TRUE(says("resultPane", "Stored"));
}

TEST_F(QuantisedWeights, OpenByTheNameThatTheyHaveAsFloats) {
    document.start({.path = writeAwq(1).toStdString(), .input = {.tensor = "up.weight"}});
    settle();
    EXPECT_EQ(document.settings().input.tensor, "up.qweight");
    EXPECT_TRUE(showsPacking(document.settings(), document.entry()));
}

TEST_F(QuantisedWeights, ADoubledScaleStandsOutByScale) {
    drop(writeAwq(2));
    choose("colourBy", "by scale");
    const auto lightnessAt = [&](Side side, const Index& at) { return colourAt(pointOf(side, at)).lightness(); };
    EXPECT_GT(lightnessAt(Side::Source, {5, 20}), lightnessAt(Side::Source, {6, 20}) + 40);
    // Outputs 5 and 6 are nibbles 6 and 3.
    EXPECT_GT(lightnessAt(Side::Result, {20, 0, 6}), lightnessAt(Side::Result, {20, 0, 3}) + 40);
}

TEST_F(QuantisedWeights, AnAuditedPairShowsItsErrorOnTheStoredNibbles) {
    const QString original =
        write("original.safetensors", {{"up.weight", "F32", {kRows, kColumns}, layoutscope::bytesOf(waves())}, norm});
    drop({original, writeAwq(2)});
    ASSERT_TRUE(document.settings().compares(ComparisonKind::Checkpoints));
    clickOn("asStored");
    choose("colourBy", "by error");
    const Scene& scene = *document.scene();
    const Shading shading(scene, Side::Result, document.settings().colouring);
    const auto errorAt = [&](const Index& at) {
        return Shading::Reader(shading).numberAt(scene.buffers.result.slotOf(at), 0);
    };
    const std::int64_t position = 5 * kColumns + 20;
    EXPECT_NEAR(errorAt({5, 20}), 2 * weight.values()[position] - waves()[position], 1e-6);
    EXPECT_LT(std::abs(errorAt({6, 20})), 0.07);
    moveTo(pointOf(Side::Source, {5, 20}));
    EXPECT_EQ(text("resultIndex"), "20, 0, 6");
}

TEST_F(QuantisedWeights, APartOfAFusedOneIsLinkedToItsOwnNibbles) {
    const std::string all = layoutscope::bytesOf(waves());
    const QString original =
        write("original.safetensors", {{"gate.weight", "F32", {kRows / 2, kColumns}, all.substr(0, all.size() / 2)},
                                       {"rise.weight", "F32", {kRows / 2, kColumns}, all.substr(all.size() / 2)},
                                       norm});
    drop({original, writeAwq(1)});
    const auto& rows = document.audit().list()->rows();
    const auto second = std::ranges::find(rows, "rise.weight", &PairRow::title);
    ASSERT_TRUE(second != rows.end() && (*second)->pair.other.part);
    document.apply(withPair(document.settings(), **second));
    settle();
    clickOn("asStored");
    moveTo(pointOf(Side::Source, {1, 20}));
    EXPECT_EQ(text("resultIndex"), "20, 1, 4");
    EXPECT_EQ(text("elementCode"), std::to_string(weight.codes[9 * kColumns + 20]));
}

}  // namespace
}  // namespace layoutscope
