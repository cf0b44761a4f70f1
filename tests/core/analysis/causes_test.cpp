// Faults that explain() names beyond a layout and a straight line. Each is made here by a plain loop.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "core/analysis/audit/audit.h"
#include "core/report/audit_words.h"
#include "tests/core/analysis/made_tensors.h"
#include "tests/support/listed_tensor.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using Numbers = std::vector<double>;

template <typename ValueAt>
Numbers filled(const Shape& shape, const ValueAt& valueAt) {
    Numbers values(elementCount(shape));
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = valueAt(i);
    return values;
}

class Causes : public testing::Test {
protected:
    void use(const Shape& newShape, unsigned seed = 1) {
        std::mt19937 random(seed);
        std::normal_distribution<float> normal;
        shape = newShape;
        values = filled(shape, [&](std::int64_t) { return normal(random); });
    }

    /// [40, 56, 3], with waves and some grain.
    void usePhoto(unsigned seed = 1) {
        use({40, 56, 3}, seed);
        values = filled(shape, [&](std::int64_t i) {
            const Index at = unflatten(shape, i);
            return std::round(128 + 50 * std::sin(0.2 * static_cast<double>(at[0] + 9 * at[2])) +
                              40 * std::sin(0.15 * static_cast<double>(at[1])) + 5 * values[i]);
        });
    }

    /// The first sentence, if every element is accounted for.
    std::string causeOf(const Suspect& suspect) {
        const Tensor reference = tensorOf(values, shape);
        const Explanation explanation = explain(reference, suspect);
        if (explanation.verdict != Verdict::Explained) return std::string(nameOf(explanation.verdict));
        restored =
            ElementStream(restore(reference, suspect, explanation.candidates[0])).values({0, elementCount(shape)});
        return explanation.summary.substr(0, explanation.summary.find(". "));
    }

    template <typename ValueAt>
    std::string causeOf(const ValueAt& valueAt, DType dtype = DType::Float32, const char* layout = "plain") {
        return causeOf(bareBytes(tensorOf(filled(shape, valueAt), shape, dtype, layout)));
    }

    [[nodiscard]] double restoringError() const {
        double largest = 0;
        for (std::size_t i = 0; i < values.size(); ++i)
            largest = std::isnan(restored[i]) ? HUGE_VAL : std::max(largest, std::abs(restored[i] - values[i]));
        return largest;
    }

    Shape shape;
    Numbers values;
    Numbers restored;
};

TEST_F(Causes, AFunctionIsNamedUnderAnyLayoutAndDType) {
    use({2, 20, 5, 7});
    const char* unnamed = "n (c1 c0) h w -> w c1 n h c0, c0=6";
    EXPECT_EQ(causeOf([&](auto i) { return std::tanh(values[i]); }, DType::Float16, unnamed), "tanh was applied");
    EXPECT_EQ(causeOf([&](auto i) { return std::round(255 / (1 + std::exp(-values[i]))); }, DType::UInt8, "NHWC"),
              "A sigmoid was applied");
    EXPECT_EQ(causeOf([&](auto i) { return std::clamp(values[i], -0.5, 2.0); }),
              "A clamp between -0.5 and 2 was applied");
    EXPECT_EQ(causeOf([&](auto i) { return std::max(values[i], values[i] / 10); }),
              "A leaky ReLU with a slope of 0.1 was applied");
    EXPECT_LT(restoringError(), 1e-5);
    EXPECT_CONTAINS(causeOf([&](auto i) { return std::asinh(3 * values[i]); }), "A rising function with no known name");
}

TEST_F(Causes, WhatWasLeftOutIsHeldToEveryElement) {
    use({30, 40});
    const Numbers before = values;
    values = filled(shape, [&](auto i) { return std::max(before[i], 0.0); });
    EXPECT_EQ(causeOf([&](auto i) { return before[i]; }), "A ReLU was left out");
    EXPECT_EQ(restoringError(), 0);
    const std::int64_t zero = std::ranges::min_element(before) - before.begin();
    EXPECT_EQ(causeOf([&](auto i) { return i == zero ? 1 : before[i]; }), "partial");
    // float32 holds only 1 for the larger of these.
    values = filled(shape, [&](auto i) { return 1 / (1 + std::exp(-10 * before[i])); });
    EXPECT_EQ(causeOf([&](auto i) { return 10 * before[i]; }), "A sigmoid was left out");
}

/// The verdict, the number of faults and of wrong values, and the number of candidates.
std::string outcomeOf(const Numbers& reference, const Numbers& other, const Shape& shape, DType dtype) {
    const Explanation found = explain(tensorOf(reference, shape, dtype), {tensorOf(other, shape, dtype)});
    if (found.candidates.empty()) return std::string(nameOf(found.verdict));
    return fmt::format("{} {} {} {}", nameOf(found.verdict), found.candidates[0].faults.size(),
                       found.candidates[0].mismatched, found.candidates.size());
}

TEST_F(Causes, AFewIntegersThatAreOneOffNeedNoCause) {
    for (const auto& [dtype, least] : {std::pair(DType::UInt8, 154.0),
                                       {DType::Int8, 0},
                                       {DType::UInt16, 65434},
                                       {DType::Int32, 2147483546},
                                       {DType::Int64, 0}}) {
        std::mt19937 random(3);
        const Numbers reference = filled({2052}, [&, from = least](auto) { return from + double(random() % 100); });
        for (const int step : {20, 500}) {
            const Numbers other = filled({2052}, [&](auto i) { return reference[i] + (i % step == 7 ? 1 : 0); });
            EXPECT_EQ(outcomeOf(reference, other, {2052}, dtype), step == 20 ? "partial 0 103 1" : "partial 0 5 1")
                << nameOf(dtype);
        }
    }
}

TEST_F(Causes, ANanInTheReferenceIsOneWrongValue) {
    use({1024});
    const Numbers reference = filled(shape, [&](auto i) { return i == 341 ? NAN : values[i]; });
    EXPECT_EQ(outcomeOf(reference, values, shape, DType::Float16), "partial 0 1 1");
}

TEST_F(Causes, ATileOfFlippedTruthValuesIsNoScale) {
    use({64, 96});
    const Numbers mask = filled(shape, [&](auto i) { return values[i] > 0; });
    const Numbers other = filled(shape, [&](auto i) { return i / 96 < 16 && i % 96 < 16 ? 1 - mask[i] : mask[i]; });
    EXPECT_EQ(outcomeOf(mask, other, shape, DType::Bool), "partial 0 256 1");
}

TEST_F(Causes, AFunctionThatDipsMayBeLeftOutToo) {
    use({30, 40});
    const Numbers before = values;
    values = filled(shape, [&](auto i) { return before[i] / (1 + std::exp(-before[i])); });
    EXPECT_EQ(causeOf([&](auto i) { return before[i]; }), "A SiLU was left out");
}

TEST_F(Causes, NoFunctionIsFittedToValuesThatOnlyCountUp) {
    use({1200});
    Numbers other = filled(shape, [&](auto i) { return std::pow(values[i], 3); });
    std::ranges::sort(other);
    use({1200}, 2);
    std::ranges::sort(values);
    EXPECT_EQ(causeOf([&](auto i) { return other[i]; }), "unexplained");
}

TEST_F(Causes, APictureMayBeFarSmallerAndNormalised) {
    usePhoto();
    const Numbers small = filled({10, 14, 3}, [&](auto i) {
        double sum = 0;
        for (std::int64_t k = 0; k < 16; ++k)
            sum += values[((i / 42 * 4 + k / 4) * 56 + i / 3 % 14 * 4 + k % 4) * 3 + i % 3];
        return sum / 16;
    });
    EXPECT_EQ(causeOf(Suspect{tensorOf(small, {10, 14, 3})}), "The picture was resized from 56×40 to 14×10");
    const std::array means{0.485, 0.456, 0.406};
    const std::array deviations{0.229, 0.224, 0.225};
    EXPECT_EQ(causeOf([&](auto i) { return (values[i] - means.at(i % 3)) / deviations.at(i % 3); }),
              "The values are normalised with ImageNet's mean and deviation without first dividing by 255, where the "
              "reference's are pixels from 0 to 255");
}

TEST_F(Causes, BlocksAndRowsMayHaveTheirOwnScales) {
    use({24, 128});
    const auto scaleOf = [](std::int64_t group) { return 10.0 + static_cast<double>(group * 7 % 20); };
    EXPECT_CONTAINS(causeOf([&](auto i) { return values[i] * scaleOf(i / 32); }),
                    "Each block of 32 has a scale (10 to 29) of its own");
    EXPECT_LT(restoringError(), 1e-5);
    EXPECT_CONTAINS(causeOf([&](auto i) { return values[i] + scaleOf(i % 128); }),
                    "Each column has a bias (10 to 29) of its own");
    EXPECT_CONTAINS(
        causeOf([&](auto i) { return std::round(values[i] * scaleOf(i / 128)); }, DType::Int8, "FRACTAL_NZ"),
        "Each row has a scale");
    EXPECT_LT(restoringError(), 0.06);
    EXPECT_EQ(causeOf([&](auto i) { return i / 128 == 3 ? 0 : values[i]; }), "partial");
}

TEST_F(Causes, FreeScalesAreFoundUnderALayoutWithNoName) {
    use({2, 20, 5, 7});
    const auto lineOf = [&](std::int64_t i) {
        const auto channel = static_cast<double>(i / 35 % 20 * 7 % 20);
        return values[i] * (1 + channel / 10) + (9 - channel) / 10;
    };
    for (const char* layout : {"n (c1 c0) h w -> w c1 n h c0, c0=6", "n c h (w1 w0) -> w0 c[::-1] n w1 h, w0=4"}) {
        EXPECT_EQ(causeOf(lineOf, DType::Float32, layout),
                  "Each channel has a scale (1 to 2.9) and a bias (-1 to 0.9) of its own");
        EXPECT_LT(restoringError(), 1e-5);
    }
}

TEST_F(Causes, TilesMayHaveTheirOwnScalesAndBeCutShort) {
    use({200, 300});
    const auto scaleOf = [](std::int64_t i) {
        const std::int64_t tile = i / 300 / 128 * 3 + i % 300 / 128;
        return 1 + static_cast<double>(tile) / 50;
    };
    EXPECT_EQ(causeOf([&](auto i) { return values[i] * scaleOf(i); }),
              "Each tile of 128×128 has a scale (1 to 1.1) of its own");
    EXPECT_LT(restoringError(), 1e-5);
}

TEST_F(Causes, AFunctionMayComeBeforeTheScales) {
    use({4, 30, 20});
    const auto scaleOf = [](std::int64_t i) { return std::array{2.0, 3.0, 4.0, 5.0}.at(i / 600); };
    const std::string scales = ", and then each channel has a scale (2, 3, 4, 5) of its own";
    EXPECT_EQ(causeOf([&](auto i) { return std::max(values[i], 0.0) * scaleOf(i); }), "A ReLU was applied" + scales);
    EXPECT_EQ(causeOf([&](auto i) { return std::clamp(values[i], -0.5, 2.0) * scaleOf(i); }),
              "A clamp between -0.5 and 2 was applied" + scales);
    const auto softmaxOf = [&](std::int64_t i) {
        double sum = 0;
        for (std::int64_t k = 0; k < 20; ++k) sum += std::exp(values[i - i % 20 + k]);
        return std::exp(values[i]) / sum * scaleOf(i);
    };
    EXPECT_EQ(causeOf(softmaxOf), "A softmax along axis 2 was applied" + scales);
}

TEST_F(Causes, ACurveThatOnlyResemblesASigmoidIsNotCalledOne) {
    use({16, 22});
    EXPECT_CONTAINS(
        causeOf([&](auto i) { return std::round(128 + 40 * (values[i] + std::sin(values[i]))); }, DType::UInt8),
        "A rising function with no known name");
}

TEST_F(Causes, AFunctionIsNamedBesideMissingValues) {
    use({30, 40});
    const Numbers other = filled(shape, [&](auto i) { return i < 1000 ? 1 / (1 + std::exp(-values[i])) : 0; });
    const Explanation explanation = explain(tensorOf(values, shape), {tensorOf(other, shape)});
    ASSERT_EQ(explanation.verdict, Verdict::Partial);
    EXPECT_EQ(explanation.candidates[0].faults, (std::vector{Fault::Function, Fault::MissingValues}));
    EXPECT_EQ(explanation.candidates[0].mismatched, 200);
}

TEST_F(Causes, ExpAndAScaleOnOneLineMayBeASoftmax) {
    use({1200});
    const auto summaryWith = [&](double scale) {
        const Numbers other = filled(shape, [&](auto i) { return scale * std::exp(values[i]); });
        return explain(tensorOf(values, shape), {tensorOf(other, shape)}).summary;
    };
    EXPECT_CONTAINS(summaryWith(3), "multiplied by 3. A softmax and another scale would give the same values.");
    EXPECT_EQ(summaryWith(1).find("softmax"), std::string::npos);
}

TEST_F(Causes, StepsAndSignsAreToldFromNoise) {
    use({30, 40});
    EXPECT_EQ(causeOf([&](auto i) { return std::round(values[i] * 4) / 4; }),
              "The values were rounded to steps of 0.25, so all within 0.125 of zero became zero");
    values = filled(shape, [&](auto i) { return std::round(30 * values[i]); });
    EXPECT_EQ(causeOf([&](auto i) { return (values[i] < 0 ? values[i] + 256 : values[i]) / 8; }),
              "Signed codes were read as unsigned, which lifts the lower values by 256");
    EXPECT_EQ(restoringError(), 0);
}

TEST_F(Causes, RunsOfAnyLengthAndWrongStridesAreLocated) {
    use({9000});
    EXPECT_EQ(causeOf([&](auto i) {
                  return values[i < 1001 || i >= 7000 ? i : i < 3000 ? i + 4000 : i - 1999];
              }),
              "Elements 1,001 to 5,000 and 5,001 to 6,999 changed places");
    EXPECT_EQ(restoringError(), 0);
    use({12, 150});
    EXPECT_EQ(
        causeOf([&](auto i) { return values[i / 150 * 150 + (i % 150 + 83) % 150]; }, DType::Float16, "h w -> w h"),
        "Columns 0 to 82 and 83 to 149 changed places");
    EXPECT_EQ(causeOf([&](auto i) { return values[i / 150 * 150 + (i % 150 + 83) % 150]; }, DType::Float16,
                      "h (x y z) -> h (x z y), y=2, z=15"),
              "Columns 0 to 82 and 83 to 149 changed places");
    EXPECT_EQ(causeOf([&](auto i) { return values[i / 150 * 100 + i % 150]; }),
              "Axis 0 was read with a stride of 100 instead of 150, so its runs overlap");
    Numbers written(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) written[i / 150 * 100 + i % 150] = values[i];
    EXPECT_EQ(causeOf([&](auto i) { return written[i]; }),
              "Axis 0 was written with a stride of 100 instead of 150, so its runs overlap");
}

TEST_F(Causes, ASwizzleIsSolvedOverTheBitsOfTheOffset) {
    use({48, 32});
    EXPECT_CONTAINS(causeOf([&](auto i) { return values[i ^ (i >> 5 & 3) << 2 ^ (i >> 8 & 1)]; }, DType::Float16),
                    "with bits 2 to 3 of the offset XORed with bits 5 to 6; it is swizzled, with bit 0 of the offset "
                    "XORed with bit 8");
    EXPECT_LT(restoringError(), 2e-3);
}

TEST_F(Causes, PicturesAreMovedResizedAndRecoloured) {
    usePhoto();
    constexpr std::int64_t kRow = 168;
    EXPECT_EQ(causeOf([&](auto i) { return i < 2 * kRow ? 0 : values[i - 2 * kRow]; }, DType::UInt8),
              "The picture was shifted 2 pixels down");
    const auto boxed = [&](std::int64_t i) {
        const std::int64_t row = i / kRow - 10;
        return row < 0 || row >= 20
                   ? 0.5
                   : (values[2 * row * kRow + i % kRow] + values[(2 * row + 1) * kRow + i % kRow]) / 510;
    };
    EXPECT_EQ(causeOf(boxed, DType::Float32, "h w c -> c h w"),
              "The picture was stretched to another aspect, from 56×40 to 56×20, and letterboxed (10 at the top, 10 at "
              "the bottom)");
    const Numbers grey = filled({40, 56}, [&](auto i) {
        return std::round(0.299 * values[3 * i] + 0.587 * values[3 * i + 1] + 0.114 * values[3 * i + 2]);
    });
    EXPECT_EQ(causeOf(bareBytes(tensorOf(grey, {40, 56}, DType::UInt8))), "The picture was made grey, by BT.601");
    // The same waves with other grain are another picture, wherever it is moved.
    const Numbers first = values;
    usePhoto(2);
    EXPECT_EQ(causeOf([&](auto i) { return first[(i + 5 * kRow) % std::ssize(first)]; }, DType::UInt8), "unexplained");
}

TEST_F(Causes, AnAuditNamesThemAndStillFails) {
    use({30, 40});
    const auto auditOf = [&](const auto& valueAt) {
        const auditing::Audit audit =
            auditing::runAudit(listingOf(tensorOf(values, shape)), listingOf(tensorOf(filled(shape, valueAt), shape)));
        return (audit.ok() ? "ok " : "fail ") + summaryOf(audit.pairs.at(0));
    };
    EXPECT_CONTAINS(auditOf([&](auto i) { return std::exp(values[i]); }),
                    "fail in the same order, but exp was applied");
    EXPECT_CONTAINS(auditOf([&](auto i) { return values[i] * (i / 40 == 7 ? 2 : 1); }),
                    "fail in the same order, but with scales or biases that vary from part to part: only row 7 was "
                    "multiplied by 2");
}

}  // namespace
}  // namespace layoutscope
