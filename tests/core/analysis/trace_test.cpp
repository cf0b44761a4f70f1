#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "core/io/open.h"
#include "core/report/reports.h"
#include "core/report/trace_words.h"
#include "tests/core/analysis/toy_network.h"

namespace layoutscope {
namespace {

using tracing::LayerState;
using tracing::Trace;
using enum ToyPrecision;

TEST(SliceErrors, SumsEachAxisAcrossChunksAndLeavesOutMasks) {
    std::vector<float> references(8 * 8, 2);
    std::vector<float> others = references;
    others[3 * 8 + 5] = 6;
    std::tie(references[0], others[0]) = std::pair(-HUGE_VALF, -65504.0F);
    others[63] = NAN;
    SliceErrors slices({8, 8});
    SliceErrors rest({8, 8});
    slices.add(0, 27, references.data(), others.data(), 0);
    rest.add(27, 37, &references[27], &others[27], 0);
    slices.add(rest);
    EXPECT_EQ(slices.broken, 1);
    EXPECT_DOUBLE_EQ(slices.relativeError(), std::sqrt(16.0 / (62 * 4)));
    EXPECT_DOUBLE_EQ(slices.relativeErrors(0)[3], std::sqrt(16.0 / (32 + 31)));
    EXPECT_DOUBLE_EQ(slices.relativeErrors(1)[5], std::sqrt(16.0 / (32 + 31)));
    EXPECT_EQ(slices.relativeErrors(1)[3], 0);
    EXPECT_DOUBLE_EQ(slices.cosine(), (61 * 4 + 12) / std::sqrt(62.0 * 4 * (61 * 4 + 36)));
}

class TracedRuns : public TwoRuns {
protected:
    void SetUp() override { writeNamed("reference", runToyNetwork()); }

    [[nodiscard]] Trace traceNamed(const std::string& faulty, const std::function<void(ToyLayer&)>& damage) const {
        writeNamed("other", runToyNetwork({.precision = BFloat16, .faulty = faulty, .damage = damage}));
        return trace();
    }
};

struct Device {
    ToyPrecision precision;
    std::int64_t block;
    const char* readAs;
};

class TracedDevice : public TracedRuns, public testing::WithParamInterface<Device> {
protected:
    [[nodiscard]] Trace traceWith(ToyOptions options) const {
        options.precision = GetParam().precision;
        writeBare(runToyNetwork(options), GetParam().precision, GetParam().block);
        return trace();
    }
};

TEST_P(TracedDevice, IsReadWithNoDescriptionAndPassesWhenSound) {
    const Trace found = traceWith({});
    EXPECT_TRUE(found.ok()) << summary(found);
    ASSERT_EQ(found.pairs.size(), 10U);
    for (const tracing::TracedPair& pair : found.pairs) EXPECT_EQ(readingText(pair), GetParam().readAs);
    EXPECT_EQ(found.fusedAway.size(), 3U);
}

TEST_P(TracedDevice, FailsADumpThatWasCutShortInMidRun) {
    ASSERT_TRUE(traceWith({}).ok());
    for (const auto& file : std::filesystem::directory_iterator(folder.path() / "other")) {
        if (file.path().filename().string().starts_with("4_")) resize_file(file.path(), 1000);
    }
    const Trace found = trace();
    EXPECT_FALSE(found.ok());
    ASSERT_EQ(found.unreadable.size(), 1U);
    EXPECT_CONTAINS(found.unreadable[0].reason, "cut short: it holds the first 1,000 of");
}

TEST_P(TracedDevice, ShowsAFaultOfAFusedLayerInTheNextDumpAndNamesTheSpan) {
    const Trace found = traceWith({.faulty = "block2.conv1", .swapsFilterAxes = true});
    EXPECT_EQ(firstBad(found), "block2.relu1");
    EXPECT_CONTAINS(summary(found), "no dump of 005_block2.conv1");
    EXPECT_EQ(std::ranges::count(found.pairs, LayerState::Bad, &tracing::TracedPair::state), 1);
    EXPECT_EQ(found.pairs.back().state, LayerState::Downstream);
    EXPECT_EQ(readingText(found.pairs[4]), GetParam().readAs);
}

TEST_P(TracedDevice, LocatesAFaultAtTheBorderOrInTheLastBlock) {
    const Trace border = traceWith({.faulty = "block1.conv2", .repeatsEdge = true});
    EXPECT_EQ(firstBad(border), "block1.conv2");
    EXPECT_CONTAINS(summary(border), "only at the border, 1 element wide");

    const Trace block = traceWith({.faulty = "block3.conv2", .damage = [](ToyLayer& layer) {
                                       std::fill(layer.values.begin() + 16L * 10 * 12, layer.values.end(), 0);
                                   }});
    EXPECT_EQ(firstBad(block), "block3.conv2");
    EXPECT_CONTAINS(summary(block), "channels 16 to 19 (the last partial block of 16)");
}

INSTANTIATE_TEST_SUITE_P(Formats, TracedDevice,
                         testing::Values(Device{Float32, 0, "float32"}, Device{BFloat16, 16, "bfloat16 in NC1HWC0"},
                                         Device{Int8, 20, "scaled int8 in NHWC"}));

TEST_F(TracedRuns, GiveABadLayerThatResemblesNothingItsPartnerByPosition) {
    std::mt19937 random(5);
    writeBare(runToyNetwork({.precision = BFloat16,
                             .faulty = "block2.relu1",
                             .damage = [&](ToyLayer& layer) { std::ranges::shuffle(layer.values, random); }}),
              BFloat16, 16);
    const Trace found = trace();
    EXPECT_EQ(firstBad(found), "block2.relu1");
    EXPECT_EQ(found.pairs[4].how, tracing::PairedBy::Position);
}

TEST_F(TracedRuns, NameTheCauseThroughTheNoise) {
    const Trace doubled = traceNamed("block2.conv2", [](ToyLayer& layer) {
        for (float& value : layer.values) value *= 2;
    });
    EXPECT_EQ(firstBad(doubled), "block2.conv2");
    EXPECT_CONTAINS(summary(doubled), "multiplied by 2");
    EXPECT_EQ(jsonOf(doubled)["pairs"][7]["faults"], Json::array({"scale"}));

    const Trace broken = traceNamed("block3.conv2", [](ToyLayer& layer) { layer.at(3, 4, 5) = HUGE_VALF; });
    EXPECT_EQ(firstBad(broken), "block3.conv2");
    EXPECT_CONTAINS(summary(broken), "only at [0, 3, 4, 5]");

    EXPECT_CONTAINS(summary(traceNamed("block1.out", [](ToyLayer& layer) { std::ranges::fill(layer.values, 0); })),
                    "Every value is 0.");
}

TEST_F(TracedRuns, BlameAFusedOperatorThatLeavesOutItsLastStep) {
    const ToyLayer unrectified = runToyNetwork()[5];
    writeBare(runToyNetwork(
                  {.faulty = "block2.relu1", .damage = [&](ToyLayer& layer) { layer.values = unrectified.values; }}),
              Float32);
    const Trace found = trace();
    EXPECT_EQ(firstBad(found), "block2.relu1");
    EXPECT_CONTAINS(summary(found), "holds the values of 005_block2.conv1");
}

TEST_F(TracedRuns, FollowAFusedOperatorThatKeepsTheNameOfItsFirstPart) {
    ToyRun other = runToyNetwork({.precision = BFloat16});
    other[2].name = other[1].name;
    other.erase(other.begin() + 1);
    writeNamed("other", other);
    const Trace found = trace();
    EXPECT_TRUE(found.ok()) << summary(found);
    EXPECT_EQ(found.pairs[1].reference->name.stem + " " + found.pairs[1].other->name.stem, "block1.relu1 block1.conv1");
}

TEST_F(TracedRuns, DoNotPairLayersThatOnlyEachRunHas) {
    ToyRun other = runToyNetwork({.precision = BFloat16});
    const ToyRun stranger = runToyNetwork({.seed = 9});
    for (const std::size_t i : {1, 5}) {
        other[i].values = stranger[i].values;
        other[i].op = "Scratch";
    }
    writeBare(other, BFloat16);
    const Trace found = trace();
    EXPECT_TRUE(found.ok()) << summary(found);
    EXPECT_EQ(found.onlyInOther.size(), 2U);
}

TEST_F(TracedRuns, LookPastSpareDumpsAndCopiesToTheRealFault) {
    ToyRun other;
    for (ToyLayer layer : runToyNetwork({.precision = BFloat16, .faulty = "block2.conv2", .repeatsEdge = true})) {
        // Where a convolution is fused away, one block dumps its input again, and the others something related.
        if (layer.name == "block2.conv1") layer.values = other.back().values;
        if (layer.op.empty()) {
            layer.op = layer.name == "block2.conv1" ? "Split" : "WithoutBiases";
            for (float& value : layer.values) value *= layer.op == "Split" ? 1 : 3;
        }
        other.push_back(layer);
    }
    other.insert(other.begin() + 1, {.op = "Shape", .shape = {1, 4, 1, 1}, .values = {1, 20, 10, 12}});
    writeBare(other, BFloat16);
    EXPECT_EQ(firstBad(trace()), "block2.conv2");
}

TEST_F(TracedRuns, LeaveOutWhatAnInPlaceActivationOverwrote) {
    ToyRun uncloned = runToyNetwork();
    for (const std::size_t i : {1, 5, 9}) uncloned[i].values = uncloned[i + 1].values;
    writeNamed("other", uncloned);
    for (const Trace& found : {trace(), trace({}, "other", "reference")}) {
        EXPECT_TRUE(found.ok()) << summary(found);
        EXPECT_EQ(found.overwritten.size(), 3U);
    }
}

TEST_F(TracedRuns, BlameTheFirstOfTheDumpsThatFitNoLayer) {
    ToyRun other = runToyNetwork();
    for (ToyLayer& layer : std::span(other).subspan(6)) layer.values.resize(20L * 11 * 13, 1);
    writeBare(other, Float32);
    const Trace found = trace();
    EXPECT_EQ(firstBad(found), "block2.relu1");
    EXPECT_CONTAINS(summary(found), "11,440 bytes");
}

TEST_F(TracedRuns, ReadBigEndianDumpsButTakeBgrForAFault) {
    ToyRun swapped = runToyNetwork();
    for (ToyLayer& layer : swapped) {
        for (float& value : layer.values) std::ranges::reverse(std::as_writable_bytes(std::span(&value, 1)));
    }
    writeBare(swapped, Float32);
    EXPECT_TRUE(trace().ok());

    ToyRun picture = runToyNetwork();
    picture[0].shape[1] = 3;
    picture[0].values.resize(360);
    writeNamed("reference", picture);
    std::swap_ranges(&picture[0].values[0], &picture[0].values[120], &picture[0].values[240]);
    writeNamed("other", picture);
    EXPECT_CONTAINS(summary(trace()), "BGR");
}

TEST_F(TracedRuns, BlameALayoutOfItsOwnOnlyIfTheNextLayerMisreadsIt) {
    const auto channelsLast = [](ToyLayer& layer) {
        std::memcpy(layer.values.data(), toyBytes(layer, Float32, 20).data(), 4 * layer.values.size());
    };
    ToyRun dumpedOddly = runToyNetwork();
    channelsLast(dumpedOddly[4]);
    writeBare(dumpedOddly, Float32);
    EXPECT_TRUE(trace().ok());

    writeBare(runToyNetwork({.faulty = "block1.out", .damage = channelsLast}), Float32);
    const Trace found = trace();
    EXPECT_EQ(firstBad(found), "block1.out");
    EXPECT_CONTAINS(summary(found), "rearranged");
}

TEST_F(TracedRuns, HoldCodesToTheScalesThatTheirRunRecords) {
    const ToyRun other = runToyNetwork({.precision = Int8, .faulty = "block3.out", .damage = [](ToyLayer& layer) {
                                            for (float& value : layer.values) value *= 3;
                                        }});
    writeBare(other, Int8, 20);
    Json scales;
    for (const ToyLayer& layer : other) {
        if (!layer.op.empty()) scales[fmt::format("{}_{}_out0", scales.size(), layer.op)]["scale"] = toyStepOf(layer);
    }
    folder.write("other/scales.json", Json{{"activations", scales}}.dump());
    EXPECT_EQ(firstBad(trace()), "block3.out");
}

TEST_F(TracedRuns, AreIncompleteIfTheOtherEndsEarlyOrHasADamagedFile) {
    ToyRun other = runToyNetwork();
    other.resize(9);
    writeNamed("other", other);
    const Trace early = trace();
    EXPECT_FALSE(early.ok());
    EXPECT_EQ(firstBad(early), "none");
    EXPECT_CONTAINS(summary(early), "last 4 layers");
    EXPECT_TRUE(trace({.ignored = {"block3.*"}}).ok());

    writeNamed("other", runToyNetwork());
    folder.write("other/004_block1.out.npy", toyNpy(other[4]).substr(0, 500));
    const Trace damaged = trace();
    EXPECT_FALSE(damaged.ok());
    EXPECT_CONTAINS(summary(damaged), "004_block1.out.npy cannot be read");
}

TEST_F(TracedRuns, FailOnANamesakeOfAnotherShapeAndOnDirtyPadding) {
    ToyRun other = runToyNetwork();
    other[3].shape[1] = 10;
    other[3].values.resize(1200);
    writeNamed("other", other);
    EXPECT_CONTAINS(summary(trace()), "[1, 10, 10, 12], which does not suit the reference's [1, 20, 10, 12]");

    writeBare(runToyNetwork({.precision = BFloat16}), BFloat16, 16);
    std::string bytes = folder.read("other/2_Conv_out0.bin");
    bytes.back() = '\x40';
    folder.write("other/2_Conv_out0.bin", bytes);
    const Trace dirty = trace();
    EXPECT_EQ(firstBad(dirty), "block1.conv2");
    EXPECT_CONTAINS(summary(dirty), "1 padding slot is not zero");
}

TEST_F(TracedRuns, TakeCoarseArithmeticForNoiseOnlyAtTheStartUnlessToldTo) {
    std::mt19937 random(3);
    const auto jitter = [&](ToyLayer& layer) {
        std::normal_distribution<float> normal(0, 0.005F);
        for (float& value : layer.values) value += normal(random);
    };
    writeNamed("other", runToyNetwork({.faulty = "block1.conv1", .damage = jitter}));
    EXPECT_TRUE(trace().ok());
    EXPECT_EQ(firstBad(trace({.relative = 1e-4, .absolute = 1e-4})), "block1.conv1");

    writeNamed("other", runToyNetwork({.faulty = "block3.out", .damage = jitter}));
    EXPECT_EQ(firstBad(trace()), "block3.out");
    EXPECT_TRUE(trace({.noise = 0.02}).ok());
}

TEST_F(TracedRuns, ApplyTheInputFlagsToEveryBareFile) {
    writeBare(runToyNetwork({.precision = BFloat16}), BFloat16, 16);
    for (const auto& file : std::filesystem::directory_iterator(folder.path() / "other")) {
        const std::string name = "other/" + file.path().filename().string();
        folder.write(name, std::string(40, '\x7F') + folder.read(name));
    }
    EXPECT_TRUE(trace({.otherRaw = {.dtype = "bf16", .from = "NC1HWC0", .offset = "40"}}).ok());
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(trace({.otherRaw = {.dtype = "float17"}})); }), "float17");
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(trace({}, "other", "reference")); }), "--ref-dtype");
}

TEST_F(TracedRuns, GetNoNoteOnABareDumpThatStartsLikeAnotherFormat) {
    const std::string likeProtobuf("\x08\x07\x3A\xFF\xFF\xFF\x7F\x01\x80\x90\xFE\x00", 12);
    folder.write("other/99_Scratch_out0.bin", likeProtobuf);
    ASSERT_EQ(openListing(folder.path() / "other").notes.size(), 1U);
    writeBare(runToyNetwork(), Float32);
    folder.write("other/99_Scratch_out0.bin", likeProtobuf);
    EXPECT_TRUE(openListing(folder.path() / "other").notes.empty());
}

TEST_F(TracedRuns, SaySoIfNothingResemblesTheReference) {
    writeBare(runToyNetwork({.seed = 9}), BFloat16, 16);
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(trace()); }), "same input");
}

TEST_F(TracedRuns, MakeAPageInWhichNamesStayText) {
    ToyRun other = runToyNetwork({.faulty = "block1.conv2", .repeatsEdge = true});
    other[3].name = "<script>&";
    writeNamed("other", other);
    const std::string page = tracePage(trace());
    EXPECT_CONTAINS(page, "First bad layer: 003_block1.conv2 (003_&#60;script&#62;&#38;)");
    EXPECT_CONTAINS(page, "alt=\"wrong values\"");
    EXPECT_EQ(page.find("<script"), std::string::npos);
}

}  // namespace
}  // namespace layoutscope
