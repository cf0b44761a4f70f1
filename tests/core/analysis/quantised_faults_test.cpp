// A quantiser and a packer written here make a sound weight, and each test plants a fault between the two.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "core/analysis/explain/explain_values.h"
#include "core/analysis/explain/suspect.h"
#include "core/io/quantisation.h"
#include "core/report/audit_words.h"
#include "core/report/code/code.h"
#include "core/report/reports.h"
#include "tests/core/analysis/ggml_quantiser.h"

namespace layoutscope {
namespace {

using testing::AssertionResult;
using Floats = std::vector<float>;
using Integers = std::vector<int>;

constexpr int kRows = 64;
constexpr int kColumns = 256;
constexpr int kGroup = 32;
constexpr int kGroups = kColumns / kGroup;

/// Normal values, whose size varies from row to row.
Floats randomWeight(unsigned seed, int rows = kRows, int columns = kColumns) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    Floats values;
    for (int row = 0; row < rows; ++row) {
        const float size = 0.02F * std::exp(0.4F * normal(random));
        for (int column = 0; column < columns; ++column) values.push_back(size * normal(random));
    }
    return values;
}

template <typename T>
StoredArray storedAs(const std::vector<T>& numbers, DType dtype, Shape shape = {}) {
    if (shape.empty()) shape = {std::ssize(numbers)};
    return {.storage = Buffer::copyOf(std::as_bytes(std::span(numbers))), .dtype = dtype, .shape = shape};
}

Fields packedFields(const Integers& numbers, int bits) {
    std::vector<std::uint32_t> words((numbers.size() * bits + 31) / 32);
    for (std::size_t bit = 0; bit < numbers.size() * bits; ++bit)
        words[bit / 32] |= static_cast<std::uint32_t>(numbers[bit / bits] >> bit % bits & 1) << bit % 32;
    return {.words = storedAs(words, DType::Int32), .bits = bits};
}

/// Place i of each run holds the number that was at order[i].
template <typename T>
std::vector<T> takenInOrder(const std::vector<T>& numbers, const Integers& order) {
    std::vector<T> result;
    result.reserve(numbers.size());
    for (std::size_t i = 0; i < numbers.size(); ++i)
        result.push_back(numbers[i - i % order.size() + order[i % order.size()]]);
    return result;
}

template <typename T>
std::vector<T> transposeOf(const std::vector<T>& numbers, int rows) {
    const std::size_t columns = numbers.size() / rows;
    std::vector<T> result;
    result.reserve(numbers.size());
    for (std::size_t i = 0; i < numbers.size(); ++i) result.push_back(numbers[i % rows * columns + i / rows]);
    return result;
}

Integers shuffledUpTo(int count) {
    Integers order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(7));
    return order;
}

Integers groupsOf(Integers ranks) {
    for (int& rank : ranks) rank /= kGroup;
    return ranks;
}

/// Rounds to nearest between the ends of each group.
struct GroupedWeight {
    explicit GroupedWeight(const Floats& values, int codeBits = 4, const Integers& ofColumns = {})
        : bits(codeBits), rows(std::ssize(values) / kColumns), groups(ofColumns) {
        const auto blockOf = [&](std::size_t i) {
            return i / kColumns * kGroups + (groups.empty() ? i % kColumns / kGroup : groups[i % kColumns]);
        };
        Floats lows(rows * kGroups);
        Floats highs(rows * kGroups);
        for (std::size_t i = 0; i < values.size(); ++i) {
            lows[blockOf(i)] = std::min(lows[blockOf(i)], values[i]);
            highs[blockOf(i)] = std::max(highs[blockOf(i)], values[i]);
        }
        const int top = (1 << bits) - 1;
        for (std::size_t block = 0; block < lows.size(); ++block) {
            scales.push_back((highs[block] - lows[block]) / static_cast<float>(top));
            zeros.push_back(static_cast<int>(std::lround(-lows[block] / scales.back())));
        }
        for (std::size_t i = 0; i < values.size(); ++i) {
            const auto level = static_cast<int>(std::lround(values[i] / scales[blockOf(i)]));
            codes.push_back(std::clamp(level + zeros[blockOf(i)], 0, top));
        }
    }

    [[nodiscard]] Quantisation described() const {
        return {
            .name = "grouped",
            .shape = {rows, kColumns},
            .codes = packedFields(codes, bits),
            .block = {1, kGroup},
            .scales = Fields::of(storedAs(scales, DType::Float32)),
            .zeros = packedFields(zeros, bits),
            .groupIndex = groups.empty() ? std::nullopt : std::optional(Fields::of(storedAs(groups, DType::Int32)))};
    }

    int bits;
    std::int64_t rows;
    Integers groups;
    Integers codes;
    Integers zeros;
    Floats scales;
};

/// Symmetric int8 with a scale for each row.
Quantisation rowScaled(const Floats& values, int rows) {
    const int columns = static_cast<int>(values.size()) / rows;
    std::vector<std::int8_t> codes;
    Floats scales;
    for (int row = 0; row < rows; ++row) {
        const std::span line(&values[static_cast<std::size_t>(row) * columns], columns);
        scales.push_back(std::max(std::ranges::max(line), -std::ranges::min(line)) / 127);
        for (const float value : line) codes.push_back(static_cast<std::int8_t>(std::lround(value / scales.back())));
    }
    return scaledCodes(storedAs(codes, DType::Int8, {rows, columns}), {1, columns}, storedAs(scales, DType::Float32));
}

TensorEntry entryOf(const Floats& values, const Shape& shape) {
    StoredArray array = storedAs(values, DType::Float32, shape);
    return {.name = "w", .dtype = DType::Float32, .shape = shape, .load = [array] { return array; }};
}

TensorEntry entryOf(const Quantisation& weight) {
    return {.name = "w",
            .dtype = weight.codes.words.dtype,
            .shape = weight.shape,
            .load = [weight] { return weight.codes.words; },
            .quantised = std::make_shared<const QuantisedWeight>(QuantisedWeight{
                .scheme = weight.name, .shape = weight.shape, .describe = [weight] { return weight; }})};
}

TensorEntry entryOf(const GgmlType& type, const std::string& bytes) {
    QuantizedBlocks blocks{&type, Buffer::copyOf(std::as_bytes(std::span(bytes)))};
    return {.name = "w",
            .dtype = DType::Float32,
            .shape = {kRows, kColumns},
            .encoding = std::string(type.name),
            .blocks = [blocks] { return blocks; }};
}

auditing::Audit auditOf(const std::vector<TensorEntry>& reference, const std::vector<TensorEntry>& other) {
    return auditing::runAudit(std::make_shared<const Listing>(Listing{.tensors = reference}),
                              std::make_shared<const Listing>(Listing{.tensors = other}));
}

class QuantisedFaults : public testing::Test {
protected:
    [[nodiscard]] Explanation explained(const TensorEntry& other) {
        suspect = readSuspect(other, {}, reference.shape).suspect;
        return explainValues(Values(Tensor(reference.load())), *suspect);
    }

    /// Both commands fail the weight with just these faults, and say `words`.
    AssertionResult names(const TensorEntry& other, const std::vector<Fault>& faults, const std::string& words) {
        const auditing::Audit audit = auditOf({reference}, {other});
        const auditing::PairResult& result = *audit.pairs.at(0).result;
        const std::string summary = summaryOf(audit.pairs[0]);
        if (audit.ok() || result.layout() == nullptr || !std::ranges::is_permutation(result.reading->faults, faults) ||
            summary.find(words) == std::string::npos)
            return testing::AssertionFailure() << "audit: " << summary;
        const Explanation explanation = explained(other);
        if (explanation.verdict != Verdict::Explained || explanation.candidates[0].faults != result.reading->faults ||
            explanation.summary.find(words) == std::string::npos)
            return testing::AssertionFailure() << "explain: " << explanation.summary;
        return testing::AssertionSuccess();
    }
    AssertionResult names(const Quantisation& other, Fault fault, const std::string& words) {
        return names(entryOf(other), {fault}, words);
    }
    AssertionResult names(Fault fault, const std::string& words) { return names(weight.described(), fault, words); }

    AssertionResult failsUnnamed(const GroupedWeight& other) {
        const auditing::Audit audit = auditOf({reference}, {entryOf(other.described())});
        const std::optional<Candidate>& reading = audit.pairs.at(0).result->reading;
        if (audit.ok() || reading->mending)
            return testing::AssertionFailure() << "audit: " << summaryOf(audit.pairs[0]);
        const Explanation explanation = explained(entryOf(other.described()));
        if (explanation.verdict == Verdict::Match ||
            std::ranges::any_of(explanation.candidates, [](const Candidate& each) { return each.mending != nullptr; }))
            return testing::AssertionFailure() << "explain: " << explanation.summary;
        return testing::AssertionSuccess();
    }

    Floats original = randomWeight(1);
    TensorEntry reference = entryOf(original, {kRows, kColumns});
    const GroupedWeight sound{original};
    GroupedWeight weight = sound;
    std::optional<Suspect> suspect;
};

const Integers kAwqOrder{0, 2, 4, 6, 1, 3, 5, 7};

TEST_F(QuantisedFaults, SoundWeightsHaveNone) {
    for (const int bits : {2, 3, 4, 8}) {
        const TensorEntry other = entryOf(GroupedWeight(original, bits, groupsOf(shuffledUpTo(kColumns))).described());
        EXPECT_TRUE(auditOf({reference}, {other}).ok()) << bits;
        EXPECT_EQ(explained(other).verdict, Verdict::Match) << bits;
    }
    reference = entryOf(transposeOf(original, kRows), {kColumns, kRows});
    EXPECT_EQ(explained(entryOf(sound.described())).candidates.at(0).mending, nullptr);
}

TEST_F(QuantisedFaults, CodesInAnyOrderWithinAWord) {
    const std::pair<Integers, std::string> orders[] = {{kAwqOrder, "in AWQ's order"},
                                                       {{0, 4, 1, 5, 2, 6, 3, 7}, "in the inverse of AWQ's order"},
                                                       {{7, 6, 5, 4, 3, 2, 1, 0}, "from the top of each word"},
                                                       {{1, 0}, "high nibble first"},
                                                       {{6, 7, 4, 5, 2, 3, 0, 1}, "in big-endian words"},
                                                       {{3, 0, 6, 1, 7, 2, 5, 4}, "in the order 3 0 6 1 7 2 5 4"}};
    for (const auto& [order, words] : orders) {
        weight = sound;
        weight.codes = takenInOrder(sound.codes, order);
        EXPECT_TRUE(names(Fault::Packing, "codes packed " + words + " (fix: pack them in plain order)"));
        weight.zeros = takenInOrder(sound.zeros, order);
        EXPECT_TRUE(names(Fault::Packing, "codes and zero points packed " + words));
        weight.codes = sound.codes;
        EXPECT_TRUE(names(Fault::Packing, " zero points packed " + words));
    }
}

TEST_F(QuantisedFaults, PlainCodesWhereTheSchemeHasAnOrder) {
    Quantisation awq = sound.described();
    awq.codes.order = {0, 4, 1, 5, 2, 6, 3, 7};
    EXPECT_TRUE(names(awq, Fault::Packing, "codes packed in plain order (fix: pack them in AWQ's order)"));
}

TEST_F(QuantisedFaults, PackingOfOtherWidths) {
    weight = GroupedWeight(original, 2);
    weight.codes = takenInOrder(weight.codes, {3, 2, 1, 0});
    EXPECT_TRUE(names(Fault::Packing, "from the top of each byte"));
    weight = GroupedWeight(original, 8);
    weight.codes = takenInOrder(weight.codes, {0, 2, 1, 3});
    EXPECT_TRUE(names(Fault::Packing, "even ones of each 4 first"));
    Quantisation threeBits = GroupedWeight(original, 3).described();
    threeBits.codes.words.bigEndian = true;
    EXPECT_TRUE(names(threeBits, Fault::Packing, "big-endian"));
}

TEST_F(QuantisedFaults, ZeroPointsOffByOne) {
    for (int& zero : weight.zeros) zero -= 1;
    EXPECT_TRUE(names(Fault::ZeroPoint, "1 too low, as GPTQ's first format stores them (fix: add 1 to each)"));
    for (int& zero : weight.zeros) zero += 2;
    EXPECT_TRUE(names(Fault::ZeroPoint, "1 too high (fix: subtract 1 from each)"));
    Quantisation mislabelled = sound.described();
    mislabelled.zeros->storedLessOne = true;
    EXPECT_TRUE(names(mislabelled, Fault::ZeroPoint, "set checkpoint_format to gptq_v2"));
}

TEST_F(QuantisedFaults, ZeroPointsLostOrWrong) {
    for (const int constant : {0, 8}) {
        std::ranges::fill(weight.zeros, constant);
        EXPECT_TRUE(names(Fault::ZeroPoint, "one zero point for codes that were made with one for each block"));
    }
    weight.zeros = sound.zeros;
    weight.zeros[100] = 0;
    EXPECT_TRUE(names(Fault::ZeroPoint, "zero points that the codes were not made with"));

    Quantisation affine = sound.described();
    affine.zeros.reset();
    affine.biases = Fields::of(storedAs(Floats(sound.scales.size()), DType::Float32));
    EXPECT_TRUE(names(affine, Fault::ZeroPoint, "biases of zero"));
}

TEST_F(QuantisedFaults, TwosComplementAndOffsetCodes) {
    for (int& code : weight.codes) code ^= 8;
    EXPECT_TRUE(names(Fault::Sign, "codes stored in two's complement, not with an offset"));
    for (int& zero : weight.zeros) zero ^= 8;
    EXPECT_TRUE(names(Fault::Sign, "codes and zero points stored in two's complement"));
    Quantisation offset = sound.described();
    offset.codes.dtype = offset.zeros->dtype = DType::Int8;
    EXPECT_TRUE(names(offset, Fault::Sign, "codes and zero points stored with an offset"));
    Quantisation bytes = rowScaled(original, kRows);
    bytes.codes.dtype = DType::UInt8;
    EXPECT_TRUE(names(bytes, Fault::Sign, "signed codes labelled as unsigned"));
}

TEST_F(QuantisedFaults, ScalesInAnotherOrder) {
    weight.scales = transposeOf(sound.scales, kRows);
    EXPECT_TRUE(names(Fault::ScaleOrder, " scales stored transposed"));
    weight.zeros = transposeOf(sound.zeros, kRows);
    EXPECT_TRUE(names(Fault::ScaleOrder, "scales and zero points stored transposed"));

    weight = sound;
    std::ranges::rotate(weight.scales, weight.scales.begin() + kGroups);
    EXPECT_TRUE(names(Fault::ScaleOrder, "shifted by one block"));

    Integers marlin;
    for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j) marlin.push_back(i + 8 * j);
    }
    weight.scales = transposeOf(takenInOrder(transposeOf(sound.scales, kRows), marlin), kGroups);
    EXPECT_TRUE(names(Fault::ScaleOrder, "Marlin's order"));

    weight.scales = sound.scales;
    std::iter_swap(std::ranges::min_element(weight.scales), std::ranges::max_element(weight.scales));
    EXPECT_TRUE(names(Fault::ScaleOrder, "scales that belong to other blocks"));
    weight.scales = takenInOrder(sound.scales, shuffledUpTo(kRows * kGroups));
    EXPECT_TRUE(names(Fault::ScaleOrder, "scales that belong to other blocks"));
}

TEST_F(QuantisedFaults, ScalesAlongTheWrongAxisOfASquare) {
    original = randomWeight(2, kRows, kRows);
    reference = entryOf(original, {kRows, kRows});
    Quantisation square = rowScaled(original, kRows);
    square.block = {kRows, 1};
    EXPECT_TRUE(names(square, Fault::ScaleOrder, "along the wrong axis (fix: apply them along axis 0)"));
}

TEST_F(QuantisedFaults, ReciprocalScales) {
    for (float& scale : weight.scales) scale = 1 / scale;
    EXPECT_TRUE(names(Fault::ScaleInverted, "reciprocals for scales"));

    weight = sound;
    for (float& scale : weight.scales) scale *= 64;
    Quantisation nested = weight.described();
    nested.secondScale = {.scales = Fields::of(storedAs(Floats{64}, DType::Float32))};
    EXPECT_TRUE(names(nested, Fault::ScaleInverted, "a reciprocal for the second scale"));
}

TEST_F(QuantisedFaults, GroupIndexDroppedInvertedOrSpare) {
    const Integers ranks = shuffledUpTo(kColumns);
    Integers inverse(kColumns);
    for (int column = 0; column < kColumns; ++column) inverse[ranks[column]] = column;
    weight.groups = groupsOf(ranks);
    EXPECT_TRUE(names(Fault::GroupIndex, "drop the index"));

    const GroupedWeight ordered(original, 4, groupsOf(ranks));
    weight = ordered;
    weight.groups.clear();
    EXPECT_TRUE(names(Fault::GroupIndex, "no group index"));
    weight.groups = groupsOf(inverse);
    EXPECT_TRUE(names(Fault::GroupIndex, "puts columns in the wrong groups"));

    weight = ordered;
    std::ranges::sort(inverse, {}, [&](int column) { return std::pair(ordered.groups[column], column); });
    weight.codes = takenInOrder(ordered.codes, inverse);
    EXPECT_TRUE(names(Fault::GroupIndex, "columns sorted by group"));
}

TEST_F(QuantisedFaults, TwoAtOnce) {
    weight.codes = takenInOrder(sound.codes, kAwqOrder);
    for (int& zero : weight.zeros) zero -= 1;
    EXPECT_TRUE(names(entryOf(weight.described()), {Fault::Packing, Fault::ZeroPoint}, "1 too low"));
}

TEST_F(QuantisedFaults, AreFoundUnderALayout) {
    // Two heads of 32 rows, whose halves the converter interleaves.
    Floats rotary;
    for (int row = 0; row < kRows; ++row) {
        const auto source = original.begin() + std::ptrdiff_t{kColumns} * (row / 32 * 32 + row % 2 * 16 + row % 32 / 2);
        rotary.insert(rotary.end(), source, source + kColumns);
    }
    weight = GroupedWeight(rotary);
    for (int& code : weight.codes) code ^= 8;
    EXPECT_TRUE(names(Fault::Sign, "two's complement"));

    reference = entryOf(transposeOf(original, kRows), {kColumns, kRows});
    weight = sound;
    weight.codes = takenInOrder(sound.codes, {3, 0, 6, 1, 7, 2, 5, 4});
    EXPECT_TRUE(names(Fault::Packing, "in the order 3 0 6 1 7 2 5 4"));
    weight = GroupedWeight(original, 4, groupsOf(shuffledUpTo(kColumns)));
    weight.groups.clear();
    EXPECT_TRUE(names(Fault::GroupIndex, "no group index"));
}

TEST_F(QuantisedFaults, AreFoundInEachPartOfAFusedWeight) {
    const auto middle = original.begin() + std::ssize(original) / 2;
    Listing halves{.tensors = {entryOf({original.begin(), middle}, {kRows / 2, kColumns}),
                               entryOf({middle, original.end()}, {kRows / 2, kColumns})}};
    halves.tensors[0].name = "gate";
    halves.tensors[1].name = "up";
    const auto exactly = auditing::NamePattern::exactly;
    const auditing::Convention fusing{
        .rules = {
            {.reference = {exactly("gate"), exactly("up")}, .other = {exactly("w")}, .layouts = {"plain", "plain"}}}};
    const auto faultsOfParts = [&] {
        const auto fused = std::make_shared<const Listing>(Listing{.tensors = {entryOf(weight.described())}});
        std::vector<std::vector<Fault>> faults;
        for (const auditing::AuditedPair& pair :
             auditing::runAudit(std::make_shared<const Listing>(halves), fused, {fusing}).pairs)
            faults.push_back(pair.result->reading->faults);
        return faults;
    };
    weight.scales = transposeOf(sound.scales, kRows);
    EXPECT_EQ(faultsOfParts(), std::vector(2, std::vector{Fault::ScaleOrder}));
    weight = GroupedWeight(original, 4, groupsOf(shuffledUpTo(kColumns)));
    weight.groups.clear();
    EXPECT_EQ(faultsOfParts(), std::vector(2, std::vector{Fault::GroupIndex}));
}

TEST_F(QuantisedFaults, GgmlNibblesAsNeighboursInPlaceOfHalves) {
    struct Nibbles {
        std::uint32_t type;
        int firstByte;
        int runBytes;
    };
    // Q4_0, Q4_1, Q5_0, Q4_K, IQ4_NL and MXFP4, whose nibbles all end their blocks.
    for (const auto [code, firstByte, runBytes] :
         {Nibbles{2, 2, 16}, {3, 4, 16}, {6, 6, 16}, {12, 16, 32}, {20, 2, 16}, {39, 1, 16}}) {
        const GgmlType& type = *findGgmlType(code);
        const std::string halves = quantisedAs(type, original);
        std::string neighbours = halves;
        for (int at = 0; at < std::ssize(halves); ++at) {
            if (at % type.blockBytes < firstByte) continue;
            const int inRun = (at % type.blockBytes - firstByte) % runBytes;
            const auto codeOf = [&](int i) { return halves[at - inRun + i % runBytes] >> (i / runBytes * 4) & 15; };
            neighbours[at] = static_cast<char>(codeOf(2 * inRun) | codeOf(2 * inRun + 1) << 4);
        }
        EXPECT_TRUE(auditOf({reference}, {entryOf(type, halves)}).ok()) << type.name;
        EXPECT_TRUE(names(entryOf(type, neighbours), {Fault::Packing}, "packed in plain order")) << type.name;
    }
}

TEST_F(QuantisedFaults, GgmlSignsAndScales) {
    const GgmlType& q4 = *findGgmlType(2);
    const std::string blocks = quantisedAs(q4, original);
    std::string flipped = blocks;
    std::string shifted = blocks;
    for (std::size_t at = 0; at < blocks.size(); ++at) {
        if (at % 18 >= 2) flipped[at] = static_cast<char>(blocks[at] ^ 0x88);
        if (at % 18 < 2) shifted[at] = blocks[(at + 18) % blocks.size()];
    }
    EXPECT_TRUE(names(entryOf(q4, flipped), {Fault::Sign}, "two's complement"));
    EXPECT_TRUE(names(entryOf(q4, shifted), {Fault::ScaleOrder}, "shifted by one block"));
}

TEST_F(QuantisedFaults, NoneIsInventedForValuesThatAreMerelyWrong) {
    for (const int bits : {2, 4, 8}) {
        EXPECT_TRUE(failsUnnamed(GroupedWeight(randomWeight(3), bits))) << bits;
        for (const float share : {0.3F, 1.0F}) {
            Floats noisy = randomWeight(4);
            for (std::size_t i = 0; i < noisy.size(); ++i) noisy[i] = original[i] + share * noisy[i];
            if (bits > 2 || share == 1) {
                EXPECT_TRUE(failsUnnamed(GroupedWeight(noisy, bits))) << bits << " " << share;
            }
        }
    }
    weight.scales[70] *= 2;
    EXPECT_TRUE(failsUnnamed(weight));
    weight = sound;
    for (float& scale : weight.scales) scale *= 1.5F;
    EXPECT_TRUE(failsUnnamed(weight));
    weight = GroupedWeight(original, 3);
    std::mt19937 random(5);
    for (float& scale : weight.scales) scale *= std::uniform_real_distribution(0.5F, 1.5F)(random);
    EXPECT_TRUE(failsUnnamed(weight));
    Floats raised = original;
    for (float& value : raised) value += 0.01F;
    EXPECT_TRUE(failsUnnamed(GroupedWeight(raised)));
}

TEST_F(QuantisedFaults, NoneIsNamedIfOneElementStaysWrong) {
    weight.codes[5000] ^= 8;
    weight.codes = takenInOrder(weight.codes, kAwqOrder);
    EXPECT_TRUE(failsUnnamed(weight));
}

TEST_F(QuantisedFaults, ExplainRestoresTheMendedValuesAndPrintsNoCode) {
    weight.codes = takenInOrder(sound.codes, kAwqOrder);
    const Explanation explanation = explained(entryOf(weight.described()));
    const Values restored(restore(Tensor(reference.load()), *suspect, explanation.candidates.at(0)));
    for (int i = 0; i < kColumns; ++i)
        EXPECT_FLOAT_EQ(static_cast<float>(restored.at(i)),
                        static_cast<float>(sound.codes[i] - sound.zeros[i / kGroup]) * sound.scales[i / kGroup]);
    const Json candidate = jsonOf(explanation, *suspect)["candidates"][0];
    EXPECT_EQ(candidate["faults"], Json::array({"packing"}));
    EXPECT_EQ(candidate["code"].get<std::string>().find("def "), std::string::npos);
}

TEST_F(QuantisedFaults, OneFaultInManyTensorsIsOneFinding) {
    std::vector<TensorEntry> references;
    std::vector<TensorEntry> others;
    for (unsigned layer = 0; layer < 30; ++layer) {
        const Floats values = randomWeight(layer);
        weight = GroupedWeight(values, 4, groupsOf(shuffledUpTo(kColumns)));
        weight.groups.clear();
        references.push_back(entryOf(values, {kRows, kColumns}));
        others.push_back(entryOf(weight.described()));
        references.back().name = others.back().name = "layers." + std::to_string(layer) + ".up.weight";
    }
    const auditing::Audit audit = auditOf(references, others);
    EXPECT_EQ(findingsOf(audit).at(0).text,
              "30 up tensors in the same order, but with no group index though the columns were grouped out of order "
              "(fix: store the quantiser's g_idx)");
    EXPECT_EQ(jsonOf(audit)["pairs"][29]["faults"], Json::array({"group_index"}));
}

}  // namespace
}  // namespace layoutscope
