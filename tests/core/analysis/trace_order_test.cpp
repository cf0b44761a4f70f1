#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "core/io/open.h"
#include "tests/core/analysis/toy_network.h"
#include "tests/support/graph_samples.h"

namespace layoutscope {
namespace {

using tracing::LayerName;
using tracing::OrderSource;
using Words = std::vector<std::string>;

TEST(LayerName, TellsTheOperatorFromItsNumberTimeAndSlot) {
    const LayerName numbered("12_ConvRelu_out0.bin");
    EXPECT_EQ(std::tuple(numbered.title, numbered.stem, numbered.role),
              std::tuple("12_ConvRelu_out0", "ConvRelu", "convrelu"));
    EXPECT_EQ(std::pair(numbered.number, numbered.slot),
              std::pair(std::optional<std::int64_t>(12), LayerName::Slot::Output));

    const LayerName cann("Conv2D.res2a.35.3.1700000000123456/input.1");
    EXPECT_EQ(std::pair(cann.time, cann.slot),
              std::pair(std::optional<std::int64_t>(1700000000123456), LayerName::Slot::Input));
    EXPECT_EQ(cann.words, (Words{"conv2d", "res2a", "input", "1"}));
    EXPECT_EQ(LayerName("ReLU.relu-op7.1.0.1700000000999999.output.0.NC1HWC0.npy").words,
              LayerName("ReLU.relu-op7.88.2.1800000000000001.output.0.DefaultFormat.npy").words);

    EXPECT_EQ(LayerName("model.layers.31.self_attn.q_proj").role, "qproj");
    EXPECT_FALSE(LayerName("3d_conv").number);
    EXPECT_EQ(LayerName("input.4").slot, LayerName::Slot::Unstated);
    for (const char* odd : {"", ".", "7", "_out0", ".npy", "99999999999999999999999", "1700000000123456", "/0/"})
        EXPECT_LE(LayerName(odd).stem.size(), std::string(odd).size());
}

class OrderOfTwoRuns : public TwoRuns {
protected:
    static ToyRun faulty() { return runToyNetwork({.faulty = "block2.conv1", .swapsFilterAxes = true}); }

    void writeSafetensors(const std::string& name, ToyRun layers, bool sorted) const {
        if (sorted) std::ranges::sort(layers, {}, &ToyLayer::name);
        std::vector<SampleTensor> tensors;
        for (const ToyLayer& layer : layers) tensors.push_back({layer.name, "F32", layer.shape, bytesOf(layer.values)});
        folder.write(name, safetensorsFile(tensors));
    }
};

TEST_F(OrderOfTwoRuns, IsThatInWhichAFileWasWrittenButNeverTheAlphabet) {
    writeSafetensors("written.safetensors", runToyNetwork(), false);
    writeSafetensors("sorted.safetensors", runToyNetwork(), true);
    writeSafetensors("other.safetensors", faulty(), true);
    const tracing::Trace found = trace({}, "written.safetensors", "other.safetensors");
    EXPECT_EQ(std::pair(found.reference->order, found.other->order),
              std::pair(OrderSource::Container, OrderSource::None));
    EXPECT_EQ(found.pairs[0].reference->name.title, "input");
    EXPECT_EQ(firstBad(found), "block2.conv1");
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(trace({}, "sorted.safetensors", "other.safetensors")); }),
                    "neither run has an order of execution");

    for (const ToyLayer& layer : runToyNetwork()) folder.write("unnumbered/" + layer.name + ".npy", toyNpy(layer));
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(trace({}, "unnumbered", "other.safetensors")); }), "neither run");
}

TEST_F(OrderOfTwoRuns, ComesFromTheOtherRunIfOnlyThatHasOne) {
    writeSafetensors("sorted.safetensors", runToyNetwork(), true);
    writeBare(runToyNetwork({.faulty = "block2.conv2", .repeatsEdge = true}), ToyPrecision::Float32);
    EXPECT_EQ(firstBad(trace({}, "sorted.safetensors")), "block2.conv2");

    std::mt19937 random(1);
    writeBare(runToyNetwork({.faulty = "block3.out",
                             .damage = [&](ToyLayer& layer) { std::ranges::shuffle(layer.values, random); }}),
              ToyPrecision::Float32);
    EXPECT_EQ(firstBad(trace({}, "sorted.safetensors")), "block3.out");
}

TEST_F(OrderOfTwoRuns, IsNotNeededToSeeThatTheOtherRunEndedEarly) {
    ToyRun reference = runToyNetwork();
    for (ToyLayer& layer : std::span(reference).subspan(7)) {
        layer.shape[1] = 5;
        layer.values.resize(600);
    }
    writeSafetensors("sorted.safetensors", reference, true);
    writeBare({reference.begin(), reference.begin() + 7}, ToyPrecision::Float32);
    const tracing::Trace found = trace({}, "sorted.safetensors");
    EXPECT_FALSE(found.ok());
    EXPECT_EQ(found.unchecked.size(), 6U);
}

TEST_F(OrderOfTwoRuns, FollowsTimeStampsAndCounters) {
    const ToyRun sound = runToyNetwork();
    const ToyRun bad = faulty();
    for (std::size_t i = 0; i < sound.size(); ++i) {
        folder.write(fmt::format("reference/Op.{}.{}.0.{}.output.0.DefaultFormat.npy", sound[i].name, 50 - i,
                                 1700000000000000 + 7 * i),
                     toyNpy(sound[i]));
        folder.write(fmt::format("other/tensor{}.npy", i), toyNpy(bad[i]));
    }
    const tracing::Trace found = trace();
    EXPECT_EQ(std::pair(found.reference->order, found.other->order),
              std::pair(OrderSource::TimeStamps, OrderSource::Numbers));
    EXPECT_EQ(firstBad(found), "Op.block2.conv1");
}

TEST_F(OrderOfTwoRuns, FollowsAGraphThatNamesTheDumps) {
    writeSafetensors("sorted.safetensors", runToyNetwork(), true);
    writeSafetensors("other.safetensors",
                     runToyNetwork({.faulty = "block1.relu1",
                                    .damage =
                                        [](ToyLayer& layer) {
                                            for (float& value : layer.values) value *= 2;
                                        }}),
                     true);
    std::string graph = samples::onnxInitializer("w", 1, {1}, bytesOf<float>({1}));
    std::string last = "x";
    for (const ToyLayer& layer : runToyNetwork()) {
        std::string name = "/" + layer.name + "/Mul_output_0";
        std::ranges::replace(name, '.', '/');
        graph += samples::onnxNode("Mul", {std::exchange(last, name), "w"}, {name});
    }
    // By the alphabet, block1.conv2 would come first.
    const tracing::TraceOptions options{.graph = folder.write("model.onnx", samples::onnxModelOf(graph))};
    EXPECT_EQ(firstBad(trace(options, "sorted.safetensors", "other.safetensors")), "block1.relu1");

    const tracing::TraceOptions unrelated{.graph = folder.write("another.onnx", samples::quantisedOnnxModel())};
    EXPECT_CONTAINS(errorOf([&] { static_cast<void>(trace(unrelated, "sorted.safetensors", "other.safetensors")); }),
                    "named after the operators");
}

TEST_F(OrderOfTwoRuns, MayDifferBetweenBranches) {
    ToyRun other = runToyNetwork({.precision = ToyPrecision::BFloat16});
    std::swap(other[2], other[3]);
    writeNamed("reference", runToyNetwork());
    writeBare(other, ToyPrecision::BFloat16);
    const tracing::Trace found = trace();
    EXPECT_TRUE(found.ok()) << summary(found);
    EXPECT_EQ(found.pairs[1].other->name.title, "2_ConvRelu_out0");
}

TEST_F(OrderOfTwoRuns, AreToldFromCheckpoints) {
    writeNamed("reference", runToyNetwork());
    writeBare(runToyNetwork(), ToyPrecision::Int8);
    ToyRun weights = runToyNetwork();
    for (ToyLayer& layer : weights) layer.name += ".weight";
    writeNamed("weights", weights);
    const auto open = [&](const char* name) { return openListing(folder.path() / name); };
    EXPECT_TRUE(tracing::lookLikeRuns(open("reference"), open("other")));
    EXPECT_FALSE(tracing::lookLikeRuns(open("weights"), open("other")));
}

}  // namespace
}  // namespace layoutscope
