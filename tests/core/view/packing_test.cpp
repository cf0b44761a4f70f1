#include <gtest/gtest.h>

#include <random>

#include "core/io/formats/gguf_blocks.h"
#include "core/io/open.h"
#include "core/values/file_values.h"
#include "core/view/framing.h"
#include "core/view/locate.h"
#include "tests/support/packed_samples.h"

namespace layoutscope {
namespace {

class PackedWeight : public testing::Test {
protected:
    void open(const std::string& name, const std::string& bytes, const std::string& tensor) {
        file = bytes;
        const Values values = readValues(findTensor(openListing(folder.write(name, bytes)), tensor), {}).values;
        scene.emplace(makeScene(values.whole(), values.weight()));
    }

    samples::GroupedWeight openInt32(bool isAwq, const samples::Grouping& how) {
        std::vector<float> values(kRows * kColumns);
        std::normal_distribution<float> normal;
        for (float& value : values) value = normal(random);
        samples::GroupedWeight weight = samples::quantisedInGroups(values, kRows, how);
        folder.write("config.json", isAwq ? samples::awqConfig(weight) : samples::gptqConfig(weight, 2));
        open("model.safetensors",
             safetensorsFile(isAwq ? samples::awqTensors("up", weight) : samples::gptqTensors("up", weight, 2)),
             "up.weight");
        return weight;
    }

    /// What the file holds where the inspector says that a code lies.
    [[nodiscard]] int codeInFile(const QuantisedElement& element) const {
        int code = 0;
        for (int taken = 0; const CodeBits& bits : element.bits) {
            const auto byte = static_cast<std::uint8_t>(file.at(bits.fileByte.value()));
            code |= (byte >> bits.firstBit & ((1 << bits.count) - 1)) << taken;
            taken += bits.count;
        }
        return code;
    }

    [[nodiscard]] double numberAt(Side side, ColourBy by, std::int64_t slot) const {
        const Shading shading(*scene, side, {.by = by});
        return Shading::Reader(shading).numberAt(slot, 0);
    }

    static constexpr std::int64_t kRows = 32;
    static constexpr std::int64_t kColumns = 64;
    ScratchFolder folder;
    std::mt19937 random;
    std::string file;
    std::optional<Scene> scene;
};

TEST_F(PackedWeight, EveryCodeOfGptqAndAwqIsLinkedToItsBitsInTheFile) {
    for (const auto& [isAwq, bits] : {std::pair(true, 4), {false, 2}, {false, 3}, {false, 4}, {false, 8}}) {
        SCOPED_TRACE(std::to_string(bits) + (isAwq ? " bits of AWQ" : " bits of GPTQ"));
        const samples::GroupedWeight weight = openInt32(isAwq, {.bits = bits, .shuffled = !isAwq});
        const std::vector<float> values = weight.values();
        for (std::int64_t position = 0; position < kRows * kColumns; ++position) {
            const Spot cell = counterpartOf(*scene, {Side::Source, position}).value();
            ASSERT_EQ(counterpartOf(*scene, cell), (Spot{Side::Source, position}));
            const Inspection seen = inspect(*scene, cell);
            ASSERT_EQ(codeInFile(*seen.quantised), weight.codes[position]);
            ASSERT_EQ(seen.details.result->byteOffset, seen.quantised->bits[0].byte);
            ASSERT_FLOAT_EQ(*seen.decoded.source, values[position]);
            if (bits != 3) {
                ASSERT_EQ(seen.details.result->bits, weight.codes[position]);
            }
        }
    }
}

TEST_F(PackedWeight, EveryGgmlTypeLinksItsCellsToItsElements) {
    for (std::uint32_t code = 0; code < 64; ++code) {
        const GgmlType* type = findGgmlType(code);
        if (type == nullptr || type->dtype) continue;
        SCOPED_TRACE(type->name);
        std::string blocks(std::size_t{4} * type->blockBytes, '\0');
        for (char& byte : blocks) byte = static_cast<char>(random());
        const std::string name(type->name);
        open(name + ".gguf", ggufFile({{"w", name, {2, std::int64_t{2} * type->blockValues}, blocks}}), "w");
        const ShownBuffer& cells = scene->buffers.result;
        const int width = cells.packed->packing.cellBits;
        ASSERT_EQ(cells.layout.slotCount() * width, 8 * std::ssize(blocks));
        for (std::int64_t position = 0; position < scene->buffers.source.layout.slotCount(); ++position) {
            const Spot cell = counterpartOf(*scene, {Side::Source, position}).value();
            const CodeBits lowest = inspect(*scene, {Side::Source, position}).quantised->bits[0];
            ASSERT_EQ(cell.slot * width, 8 * lowest.byte + lowest.firstBit);
            ASSERT_EQ(cells.bitsAt(cell.slot),
                      static_cast<std::uint8_t>(file[*lowest.fileByte]) >> lowest.firstBit & ((1 << width) - 1));
            // Where several elements share a cell, it leads back to one of them.
            ASSERT_EQ(counterpartOf(*scene, counterpartOf(*scene, cell).value()), cell);
        }
        EXPECT_EQ(countDirtyPadding(cells), 0);
    }
}

TEST_F(PackedWeight, TheInspectorGivesTheArithmeticOfAQ4Block) {
    // The scale is 0.5, and the third byte of codes is 0xB2.
    open("q4.gguf", ggufFile({{"w", "Q4_0", {1, 32}, std::string("\0\x38\0\0\xB2", 5) + std::string(13, '\0')}}), "w");
    const Inspection seen = inspect(*scene, locate(*scene, Side::Result, Address::Element, "0,18"));
    EXPECT_EQ(seen.formula, std::vector<std::string>{"(11 − 8) × 0.5 = 1.5"});
    EXPECT_EQ(placesOf(*seen.quantised),
              std::vector<std::string>{"byte " + std::to_string(file.find('\xB2')) + ", bits 4–7"});
    EXPECT_EQ(splitBits(seen.quantised->bits[0]), (std::vector<BitField>{{"code", "1011"}, {"", "0010"}}));
    EXPECT_EQ(inspect(*scene, locate(*scene, Side::Result, Address::Byte, "4")).element, (Index{0, 2}));

    const Spot inFile = locate(*scene, Side::Result, Address::FileByte, std::to_string(file.find('\xB2')));
    EXPECT_EQ(inspect(*scene, inFile).element, (Index{0, 2}));
    EXPECT_CONTAINS(errorOf([&] { std::ignore = locate(*scene, Side::Result, Address::FileByte, "3"); }),
                    "starts at byte");

    const Inspection scale = inspect(*scene, {Side::Result, 3});
    EXPECT_FALSE(scale.element || scale.dirty);
    EXPECT_EQ(scale.note, "This 3 is no code, but part of the block's scales.");
}

TEST_F(PackedWeight, NibblesInTwosComplementAreShownWithTheirSign) {
    const StoredArray codes{
        .storage = Buffer::copyOf(std::as_bytes(std::span("\x7F\x08", 2))), .dtype = DType::Int4, .shape = {4}};
    const StoredArray cells = packingOf(Fields::of(codes), codes.shape).cells();
    for (int cell = 0; const int code : {-1, 7, -8, 0}) EXPECT_EQ(valueOf(cells.bitsAt(cell++), cells.dtype), code);
}

TEST_F(PackedWeight, BothPanesCanBeColouredByCodeAndByScale) {
    const samples::GroupedWeight weight = openInt32(false, {.shuffled = true});
    EXPECT_TRUE(scene->axes.source[1].blocks.empty()) << "the columns of a group lie apart";
    for (const std::int64_t position : {0, 77, 1000, 2047}) {
        const float scale =
            weight.scales[position / kColumns * weight.groups() + weight.groupOfColumn[position % kColumns]];
        for (const Spot spot : {Spot{Side::Source, position}, *counterpartOf(*scene, {Side::Source, position})}) {
            EXPECT_EQ(numberAt(spot.side, ColourBy::Code, spot.slot), weight.codes[position]);
            EXPECT_EQ(numberAt(spot.side, ColourBy::Scale, spot.slot), scale);
        }
    }
}

TEST_F(PackedWeight, ASelectedRowLightsOneNibbleOfEachAwqRow) {
    openInt32(true, {});
    EXPECT_EQ(scene->axes.source[1].blocks, Shape{32});
    const SelectionMask mask = SelectionMask::counterpart(Box::wholeIndex({kRows, kColumns}, 0, 9),
                                                          scene->buffers.source, scene->buffers.result);
    SelectionMask::Reader reader(mask);
    // Output 9 is the second of word 1, which AWQ keeps in nibble 4.
    for (std::int64_t cell = 0; cell < kRows * kColumns; ++cell) ASSERT_EQ(reader.contains(cell), cell % kRows == 12);
}

TEST(BlockEdges, AreLeftOutWhereTheyWouldHideTheCells) {
    EXPECT_EQ(Track({70}, 2).edgesOf(32, 70, 500), (std::vector<double>{64, 128}));
    EXPECT_EQ(Track({70}, 2).edgesOf(32, 70, 100), std::vector<double>{64});
    EXPECT_TRUE(Track({70}, 0.25).edgesOf(32, 70, 500).empty());
}

}  // namespace
}  // namespace layoutscope
