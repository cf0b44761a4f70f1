#include <gtest/gtest.h>

#include "core/io/open.h"
#include "core/report/measured_figures.h"
#include "core/session/comparing.h"
#include "core/view/locate.h"
#include "tests/core/analysis/weights.h"

namespace layoutscope {
namespace {

class Diagnosing : public testing::Test {
protected:
    void compare(const std::string& otherName, const std::string& bytes) {
        const auto open = [&](const std::string& name, const std::string& content) {
            return std::make_shared<const Listing>(openListing(folder.write(name, content)));
        };
        sources = {open(otherName, bytes), open("ref.npy", npyFile("<f4", "(12, 32)", bytesOf(weights.values)))};
        settings = comparing({}, {sources.reference}, {sources.listing});
        last = nullptr;
        show();
    }

    const Diagnosis& show() {
        const Preparation prepared = prepare(settings, sources, last);
        problem = prepared.problem;
        if (prepared.shown) last = prepared.shown;
        return *last->diagnosis;
    }

    const Diagnosis& describe(InputDescription description) {
        description.tensor = settings.input.tensor;
        settings.input = description;
        return show();
    }

    [[nodiscard]] const Measurement& measured() const { return last->scene.compared->measurement.value(); }

    ScratchFolder folder;
    Weights weights = Weights::random(12, 32, 1);
    Sources sources;
    Settings settings;
    std::shared_ptr<const Shown> last;
    std::optional<Problem> problem;
};

TEST_F(Diagnosing, TheBestReadingMatchesOnceItIsPicked) {
    const Weights turned = weights.transposed();
    std::string swapped = bytesOf(turned.values);
    for (std::size_t at = 0; at < swapped.size(); at += 4) std::reverse(&swapped[at], &swapped[at + 4]);
    const std::pair<const char*, std::string> files[] = {
        {"a.bin", bytesOf(turned.values)},
        {"header.bin", std::string(64, 'h') + swapped},
        {"shaped.npy", npyFile("<f4", "(32, 12)", bytesOf(turned.values))},
        {"mislabelled.npy", npyFile("<i4", "(32, 12)", bytesOf(turned.values))},
        {"quantised.gguf", ggufFile({weights.rotary(3).asQ4("w")})}};
    for (const auto& [name, bytes] : files) {
        compare(name, bytes);
        EXPECT_EQ(last->diagnosis->outcome.word, "Explained") << name;
        const Readings readings = last->diagnosis->readings;
        EXPECT_EQ(describe(readings.at(0).description).outcome.word, "Match") << name;
        EXPECT_EQ(measured().mismatched, 0) << name;
        EXPECT_EQ(last->diagnosis->readings.size(), readings.size()) << name;
        EXPECT_EQ(fixCode(*last->diagnosis).find("data[64:") != std::string::npos, bytes.starts_with("hhh")) << name;
        // As after a workspace is opened, with nothing to remember.
        last = nullptr;
        EXPECT_EQ(show().outcome.word, "Match") << name;
    }
}

TEST_F(Diagnosing, WhatWasTypedIsDrawnAndStaysListedThoughAnotherReadingFits) {
    compare("a.bin", bytesOf(weights.transposed().values));
    const InputDescription best = last->diagnosis->readings.at(0).description;
    const InputDescription typed{.dtype = "float32", .from = "plain"};
    EXPECT_EQ(describe(typed).outcome.word, "Differs");
    EXPECT_CONTAINS(last->diagnosis->outcome.details, "Another reading fits better");
    EXPECT_EQ(last->scene.compared->valuesAt({0, 1}).result, weights.values[32]);
    EXPECT_FALSE(last->diagnosis->undoing);
    const Readings& readings = describe(best).readings;
    const auto own = std::ranges::find(readings, typed, &Reading::description);
    ASSERT_NE(own, readings.end());
    EXPECT_EQ(own->title, "As you described it");
}

TEST_F(Diagnosing, BytesThatAreLeftOverOrMissingAreNoMatch) {
    const std::string bytes = bytesOf(weights.values);
    const InputDescription typed{.dtype = "float32", .shape = "12,32", .from = "plain", .offset = "0"};
    compare("long.bin", bytes + std::string(128, '\0'));
    EXPECT_CONTAINS(describe(typed).outcome.details, "128 bytes are left over");
    EXPECT_EQ(last->diagnosis->outcome.severity, Severity::Notice);
    compare("short.bin", bytes.substr(0, bytes.size() - 128));
    EXPECT_EQ(describe(typed).outcome.severity, Severity::Failure);
    EXPECT_EQ(measured().mismatched, 32);
}

TEST_F(Diagnosing, UnrelatedBytesAreShownInADtypeThatFillsTheShape) {
    std::string half(2 * weights.values.size(), 0);
    std::mt19937 random(3);
    for (char& byte : half) byte = static_cast<char>(random() % 60);
    compare("half.bin", half);
    EXPECT_EQ(last->diagnosis->outcome.word, "Unexplained");
    EXPECT_EQ(bitsOf(last->scene.buffers.result.dtype), 16);
    EXPECT_EQ(describe({.dtype = "bfloat16"}).tensors.sides.result.tensor.dtype(), DType::BFloat16);
    EXPECT_FALSE(problem);
}

TEST_F(Diagnosing, ARescaledTensorIsDrawnInTheReferencesUnitsAndInspectedAsStored) {
    std::vector<float> stored = weights.transposed().values;
    for (float& value : stored) value = 4 * value + 1;
    compare("a.bin", bytesOf(stored));
    const Inspection inspection = inspect(last->scene, locate(last->scene, Side::Result, Address::Byte, "52"));
    EXPECT_EQ(inspection.element, (Index{1, 1}));
    EXPECT_EQ(inspection.details.source->byteOffset, 33 * 4);
    EXPECT_EQ(valueOf(inspection.details.result->bits, DType::Float32), stored[13]);
    EXPECT_NEAR(inspection.unscaled.value(), weights.values[33], 1e-6);
    EXPECT_NEAR(SlotReader(last->scene.buffers.result).valueAt(33), weights.values[33], 1e-6);
}

TEST_F(Diagnosing, TheWorstOfARearrangedQuantisedTensorIsNamedInTheReference) {
    Weights damaged = weights;
    damaged.values[1 * 32 + 5] = damaged.values[1 * 32 + 5] > 0 ? -1 : 0.875F;
    compare("q.gguf", ggufFile({damaged.rotary(3).asQ4("w")}));
    EXPECT_EQ(measured().worst.at(0).index, (Index{1, 5}));
    EXPECT_EQ(last->scene.storageOf(Side::Result), "Q4_0");
    EXPECT_TRUE(detailsOf(last->scene, {Side::Result, 0}).isDecoded);
}

TEST_F(Diagnosing, AShapeOfItsOwnIsNeitherIgnoredNorTakenForTheReferences) {
    compare("a.bin", bytesOf(weights.transposed().values));
    describe({.shape = "32,12"});
    EXPECT_EQ(problem.value().field, Field::DType);
    EXPECT_EQ(describe({.dtype = "float32", .shape = "32,12", .from = "plain"}).outcome.word, "Explained");
    EXPECT_EQ(measured().mismatched, 0);
}

TEST_F(Diagnosing, ATensorOfNansOrZerosIsCalledThatAndOneOfAnotherRangeGetsItsOwnColours) {
    const auto compareWith = [this](const std::vector<float>& values) {
        compare("b.npy", npyFile("<f4", "(12, 32)", bytesOf(values)));
    };
    compareWith(std::vector<float>(384, NAN));
    EXPECT_CONTAINS(last->diagnosis->outcome.account, "every value is NaN");
    EXPECT_EQ(figuresOf(measured()).at(4).text, "–");
    compareWith(std::vector<float>(384, 0));
    EXPECT_CONTAINS(last->diagnosis->outcome.account, "every value is zero");
    EXPECT_FALSE(last->scene.otherSample);
    std::vector<float> far = Weights::random(12, 32, 2).values;
    for (float& value : far) value += 100;
    compareWith(far);
    EXPECT_GT(last->scene.otherSample.value().min, 98);
}

TEST_F(Diagnosing, AFaultIsLaidAtTheSideThatHasIt) {
    compare("a.bin", bytesOf(weights.values));
    describe({.dtype = "float32", .from = "NOPE"});
    EXPECT_EQ(std::pair(problem.value().field, problem->ofReference), std::pair(std::optional(Field::From), false));
    settings.input = {};
    settings.comparison->reference.shape = "5,5";
    show();
    EXPECT_EQ(std::pair(problem.value().field, problem->ofReference), std::pair(std::optional(Field::Shape), true));
}

TEST(Comparing, FilesOfOneNameAreToldApart) {
    const auto at = [](const char* path) { return std::make_shared<const Listing>(Listing{.path = path}); };
    const Listings open{at("/a/base/m.pt"), at("/a/tuned/m.pt"), at("/b/tuned/m.pt"), at("/a/x.npy")};
    EXPECT_EQ(titleAmong(*open[0], open), "base/m.pt");
    EXPECT_EQ(titleAmong(*open[1], open), "/a/tuned/m.pt");
    EXPECT_EQ(titleAmong(*open[3], open), "x.npy");
}

}  // namespace
}  // namespace layoutscope
