#include "core/analysis/audit/audit.h"

#include <gtest/gtest.h>

#include <bit>

#include "core/report/audit_pictures.h"
#include "tests/core/analysis/weights.h"

namespace layoutscope::auditing {
namespace {

using Tensors = std::vector<SampleTensor>;

class Auditing : public testing::Test {
protected:
    [[nodiscard]] Audit auditFiles(const std::string& reference, const std::string& other,
                                   const AuditOptions& options = {}) {
        const std::string run = std::to_string(++m_runs);
        return runAudit(openCheckpoint(folder.write("a" + run, reference)),
                        openCheckpoint(folder.write("b" + run, other)), options);
    }
    [[nodiscard]] Audit audit(const Tensors& reference, const Tensors& other, const AuditOptions& options = {}) {
        return auditFiles(safetensorsFile(reference), safetensorsFile(other), options);
    }
    [[nodiscard]] Audit audit(const SmallLlama& llama, const AuditOptions& options = {loadConvention("hf-gguf")}) {
        return auditFiles(safetensorsFile(llama.original), llama.gguf(), options);
    }
    /// "ok transposed".
    [[nodiscard]] std::string verdictOn(const SampleTensor& reference, const SampleTensor& other) {
        const Judgement judgement = *audit({reference}, {other}).pairs.at(0).judgement;
        return (judgement.ok ? "ok " : "fail ") + judgement.summary();
    }

    ScratchFolder folder;

private:
    int m_runs = 0;
};

std::string findingsOf(const Audit& audit) {
    std::string text;
    for (const Finding& finding : audit.findings) text += std::string(nameOf(finding.kind)) + " " + finding.text + "\n";
    return text;
}

std::string pairsOf(const Audit& audit) {
    std::string text;
    for (const Pair& pair : audit.pairs) text += pair.reference.title() + "=" + pair.other.title() + " ";
    return text;
}

TEST_F(Auditing, HonestQuantisationPassesWithErrorsOfAWholeStep) {
    const Audit result = audit(SmallLlama());
    EXPECT_TRUE(result.ok());
    EXPECT_GT(result.pairs[1].judgement->check.maxAbsError, 0.95 / 8);
    EXPECT_EQ(findingsOf(result),
              "ok 3 k_proj tensors permuted for 2 heads, quantised to Q4_0\nok 3 q_proj tensors permuted for 4 heads, "
              "quantised to Q4_0\n");
}

TEST_F(Auditing, AWrongHeadCountIsOneFindingAndFailsOnlyWhenAnotherIsExpected) {
    const Audit result = audit(SmallLlama(4));
    EXPECT_EQ(result.findings.at(0).text, "3 k_proj tensors permuted for 4 heads, expected 2");
    EXPECT_EQ(result.summary(), "3 of 6 pairs ok under hf-gguf");
    EXPECT_TRUE(audit(SmallLlama(4), {}).ok());
    // Row 1 is the first of the second half of a head: row 4 of 8 as expected, and row 2 of 4 as found.
    const Plot rows = rowAgainstRow(result.pairs[0]);
    EXPECT_EQ(rows.points.at(1).y, 4);
    EXPECT_EQ(rows.points.at(16 + 1).y, 2);
}

TEST_F(Auditing, APermutationThatWasLeftOutFailsOrIsPointedOut) {
    SmallLlama llama;
    llama.converted[0] = Weights::random(32, 32, 0).asQ4("blk.0.attn_q.weight");
    EXPECT_CONTAINS(
        findingsOf(audit(llama)),
        "fail model.layers.0.self_attn.q_proj.weight: unchanged, but should have been permuted for 4 heads");
    EXPECT_CONTAINS(findingsOf(audit(llama, {})),
                    "note model.layers.0.self_attn.q_proj.weight: unchanged, where siblings are permuted for 4 heads");
}

TEST_F(Auditing, OneZeroedRowFailsAndIsLocated) {
    SmallLlama llama;
    llama.converted[2].data.replace(5 * 18, 18, 18, '\0');
    const Audit result = audit(llama);
    EXPECT_CONTAINS(result.findings.at(0).text, "with values set to zero: 32 of 1,024 values, all in row 5");
    EXPECT_EQ(result.pairs[3].judgement->check.wrongCells.count(), 32);
    EXPECT_EQ(result.summary(), "5 of 6 pairs ok under hf-gguf");
}

TEST_F(Auditing, SwappedAndMisnamedTensorsFail) {
    SmallLlama llama;
    std::swap(llama.converted[0].name, llama.converted[2].name);
    EXPECT_CONTAINS(audit(llama, {}).pairs[1].judgement->summary(),
                    "its samples match model.layers.1.self_attn.q_proj.weight");
    llama = SmallLlama();
    llama.converted[0].name = "blk.9.attn_q.weight";
    EXPECT_CONTAINS(audit(llama).findings.at(0).text, "but should be named blk.0.attn_q.weight");
}

TEST_F(Auditing, AMissingHeadCountIsSaidAndNotGuessed) {
    const SmallLlama llama;
    const Audit result =
        auditFiles(safetensorsFile(llama.original), ggufFile(llama.converted), {loadConvention("hf-gguf")});
    EXPECT_CONTAINS(findingsOf(result), "neither file's metadata gives 'kv_heads'");
    EXPECT_EQ(result.summary(), "0 of 6 pairs ok under hf-gguf");
}

TEST_F(Auditing, AQuantisedReferenceIsAllowedItsOwnSteps) {
    const SmallLlama llama;
    EXPECT_CONTAINS(findingsOf(auditFiles(llama.gguf(), safetensorsFile(llama.original))),
                    "ok 3 attn_q tensors permuted back for 4 heads");
}

TEST_F(Auditing, AQuantisedReferenceIsReadInAnyOrderAndInParts) {
    const Weights top = Weights::random(200, 256, 1);
    const Weights bottom = Weights::random(100, 256, 2);
    const std::string reference = ggufFile({top.above(bottom).asQ4("w")});
    const auto findings = [&](const Tensors& other) {
        return findingsOf(auditFiles(reference, safetensorsFile(other)));
    };
    Weights transposed = top.above(bottom).transposed();
    EXPECT_EQ(findings({transposed.named("w")}), "ok w: transposed, cast to float32\n");
    transposed.values[250 * 300 + 7] += 0.5F;
    EXPECT_CONTAINS(findings({transposed.named("w")}), "1 of 76,800 values, only at [250, 7]");
    EXPECT_EQ(
        findings({top.named("a"), bottom.rotary(2).named("b")}),
        "ok w[200:300]: permuted for 2 heads, cast to float32\nok w[0:200]: in the same order, cast to float32\n");
    EXPECT_CONTAINS(findings({top.above(bottom).above({4, 256, std::vector<float>(1024)}).named("w")}),
                    "ok w: padded with zeros to [304, 256]");
}

TEST_F(Auditing, ABlockWhoseScaleIsInfiniteFails) {
    const Weights halves{4, 32, std::vector<float>(128, 0.5F)};
    SampleTensor quantised = halves.asQ4("w");
    quantised.data.replace(18, 2, bytesOf<std::uint16_t>({0x7C00}));
    EXPECT_CONTAINS(findingsOf(auditFiles(safetensorsFile({halves.named("w")}), ggufFile({quantised}))),
                    "NaN or infinite: 32 of 128 values, all in row 1");
}

TEST_F(Auditing, AFilesOwnScalesAreChecked) {
    const Weights weights = Weights::random(20, 40, 1);
    for (const auto& [rows, columns] : {std::pair(20, 40), {1, 40}, {20, 1}, {1, 8}, {16, 16}}) {
        Tensors scaled = weights.asScaledInt8("w", rows, columns);
        EXPECT_EQ(findingsOf(audit({weights.named("w")}, scaled)),
                  "ok w: in the same order, quantised to scaled int8\n");
        EXPECT_EQ(findingsOf(audit(scaled, {weights.transposed().named("w")})), "ok w: transposed, cast to float32\n");
        scaled[1].data.replace(0, 4, bytesOf<float>({1.1F / 127}));
        EXPECT_FALSE(audit({weights.named("w")}, scaled).ok());
    }
}

TEST_F(Auditing, ZeroPointsAreSubtracted) {
    const auto withZeroPoint = [&](const std::string& zero) {
        return audit({Weights{1, 4, {-1, 0, 0.5, 2}}.named("w")}, {{"w", "U8", {1, 4}, "\x0A\x14\x19\x28"},
                                                                   {"w_scale", "F32", {}, bytesOf<float>({0.1F})},
                                                                   {"w_zero_point", "U8", {}, zero}});
    };
    EXPECT_EQ(findingsOf(withZeroPoint("\x14")), "ok w: in the same order, quantised to scaled uint8\n");
    EXPECT_FALSE(withZeroPoint("\x17").ok());
}

TEST_F(Auditing, AConstantRowMustHaveConstantLevels) {
    Weights weights = Weights::random(4, 32, 1);
    SampleTensor levels = weights.asScaledInt8("w", 4, 32)[0];
    std::fill_n(weights.values.begin(), 32, 0);
    EXPECT_CONTAINS(verdictOn(weights.named("w"), levels), "with some wrong values: 32 of 128 values, all in row 0");
    std::fill_n(weights.values.begin(), 32, 0.3F);
    levels.data.replace(0, 32, 32, '\x7F');
    EXPECT_CONTAINS(verdictOn(weights.named("w"), levels), "ok in the same order");
}

TEST_F(Auditing, ANameThatLooksLikeABlankStaysText) {
    const Tensors tensors{Weights::random(2, 2, 1).named("x{n}")};
    const AuditOptions options{
        parseConvention("", R"({"rules": [{"reference": "{n}", "other": "{n}", "layout": "h w -> h w, h={n}"}]})")};
    EXPECT_CONTAINS(findingsOf(audit(tensors, tensors, options)), "cannot be held to the convention");
}

TEST_F(Auditing, ScalarsAndEmptyTensorsKeepTheirSavedConvention) {
    const Tensors reference{{"e", "F32", {0, 3}, ""}, {"s", "I64", {}, u64(9)}};
    const Tensors other{{"e", "F32", {5, 0}, ""}, {"s", "I64", {1, 1}, u64(9)}};
    const AuditOptions saved{parseConvention("saved", conventionText(conventionOf(audit(reference, other))))};
    EXPECT_EQ(audit(reference, other, saved).summary(), "2 of 2 pairs ok under saved");
}

TEST_F(Auditing, AnImportanceMatrixAllowsAFewClippedValues) {
    Weights weights = Weights::random(8, 32, 1);
    const SampleTensor quantised = weights.asQ4("w");
    weights.values[40] += 0.6F;
    const std::string reference = safetensorsFile({weights.named("w")});
    EXPECT_FALSE(auditFiles(reference, ggufFile({quantised})).ok());
    EXPECT_TRUE(auditFiles(reference, ggufFile({quantised}, {{"quantize.imatrix.entries_count", 1}})).ok());
}

TEST_F(Auditing, EveryElementIsChecked) {
    const Weights weights = Weights::random(300, 701, 1);
    for (const std::size_t at : {0, 65535, 65536, 210299}) {
        Weights changed = weights.transposed();
        changed.values[at] = std::nextafter(changed.values[at], 2.0F);
        EXPECT_CONTAINS(verdictOn(weights.named("w"), changed.named("w")),
                        "fail transposed, but with some wrong values: 1 of 210,300 values");
    }
    EXPECT_CONTAINS(verdictOn({"n", "I64", {1}, u64((1ULL << 60) + 1)}, {"n", "I64", {1}, u64(1ULL << 60)}), "fail");
    EXPECT_CONTAINS(verdictOn({"n", "I64", {1}, u64((1ULL << 60) + 1)}, {"n", "U64", {1}, u64(1ULL << 60)}), "fail");
    EXPECT_CONTAINS(verdictOn({"n", "I64", {1}, u64(~0ULL)}, {"n", "U64", {1}, u64(~0ULL)}), "fail");
    EXPECT_CONTAINS(verdictOn({"n", "I64", {1}, u64(7)}, {"n", "U64", {1}, u64(7)}), "ok");
}

TEST_F(Auditing, CastsPassAndOtherChangesOfValueAreNamed) {
    const Weights weights = Weights::random(4, 32, 1);
    const auto mapped = [&](const auto& change) {
        std::vector<decltype(change(0.0F))> values(weights.values.size());
        std::ranges::transform(weights.values, values.begin(), change);
        return bytesOf(values);
    };
    const auto verdict = [&](const std::string& type, const std::string& data) {
        return verdictOn(weights.named("w"), {"w", type, {4, 32}, data});
    };
    const auto top = [](float value) { return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16); };
    const auto rounded = [](float value) { return (std::bit_cast<std::uint32_t>(value) + 0x8000) & 0xFFFF0000; };
    std::string levels = mapped([](float value) { return static_cast<std::int8_t>(std::lround(value * 127)); });
    EXPECT_EQ(verdict("BF16", mapped(top)), "ok in the same order, cast to bfloat16");
    EXPECT_EQ(verdict("F32", mapped(rounded)), "ok in the same order, rounded through bfloat16");
    EXPECT_CONTAINS(verdict("I8", levels), "ok in the same order, quantised to int8");
    EXPECT_CONTAINS(verdict("I8", levels.replace(32, 32, 32, '\0')), "fail");
    EXPECT_CONTAINS(verdict("F32", mapped([](float value) { return value / 8; })),
                    "fail in the same order, but scaled by 0.125");
    EXPECT_CONTAINS(verdict("F32", mapped([](float value) { return value + 1; })),
                    "fail in the same order, but shifted by 1");
    EXPECT_CONTAINS(verdict("F32", mapped([](float value) { return value > 0.9 ? NAN : value; })), "NaN or infinite");
    EXPECT_CONTAINS(verdictOn(weights.named("w"), Weights::random(4, 32, 2).named("w")),
                    "no rearrangement accounts for");
    EXPECT_EQ(verdictOn(weights.named("w"), Weights::random(3, 32, 1).named("w")),
              "fail of another size: [4, 32] became [3, 32]");
}

TEST_F(Auditing, ATensorOfNansIsPlottedAsWhollyWrong) {
    const Weights nans{4, 8, std::vector<float>(32, NAN)};
    const Plot plot = errorByLayer(audit({Weights::random(4, 8, 1).named("w")}, {nans.named("w")}));
    EXPECT_EQ(plot.points.at(0).y, std::log10(1.0));
}

TEST_F(Auditing, RarerOrdersAreFound) {
    // A dense layer whose 12 inputs were flattened as 3×4, and are now as 4×3.
    const Weights dense = Weights::random(5, 12, 1);
    Weights regrouped = dense;
    for (int i = 0; i < 60; ++i) regrouped.values[i / 12 * 12 + i % 4 * 3 + i % 12 / 4] = dense.values[i];
    EXPECT_EQ(verdictOn(dense.named("w"), regrouped.transposed().named("kernel")),
              "ok transposed and flattened in another order (columns from 3×4 to 4×3)");
    Weights flipped = Weights::random(20, 30, 1);
    std::ranges::reverse(flipped.values);
    EXPECT_CONTAINS(verdictOn(Weights::random(20, 30, 1).named("w"), flipped.named("w")), "ok rearranged");
    Weights sparse{64, 64, std::vector<float>(4096)};
    sparse.values[77] = 1;
    EXPECT_EQ(verdictOn(sparse.named("w"), sparse.transposed().named("w")), "ok transposed");
    EXPECT_EQ(verdictOn(dense.named("w"), dense.above({3, 12, std::vector<float>(36)}).named("w")),
              "ok padded with zeros to [8, 12]");
}

TEST_F(Auditing, AConstantTensorIsOkAndTakesItsSiblingsOrder) {
    const Weights ones{8, 8, std::vector<float>(64, 1)};
    const Weights weights = Weights::random(8, 8, 1);
    const Audit result =
        audit({ones.named("l.0.w"), weights.named("l.1.w"), weights.named("l.2.w")},
              {ones.named("l.0.w"), weights.transposed().named("l.1.w"), weights.transposed().named("l.2.w")});
    EXPECT_EQ(findingsOf(result), "ok 3 l w tensors transposed\n");
}

TEST_F(Auditing, NamesPairAcrossPrefixesAndSeparators) {
    const auto tensor = [](const std::string& name, unsigned seed) { return Weights::random(2, 2, seed).named(name); };
    const Audit result =
        audit({tensor("module.a.W", 1), tensor("module.b.W", 2)}, {tensor("a/w:0", 3), tensor("b/w:0", 4)});
    EXPECT_EQ(pairsOf(result), "module.a.W=a/w:0 module.b.W=b/w:0 ");
}

TEST_F(Auditing, ContentPairsWhenNamesShareNothingAndNeighboursBreakTies) {
    const Weights first = Weights::random(6, 10, 1);
    const Weights second = Weights::random(6, 10, 2);
    const Weights zeros{1, 6, std::vector<float>(6)};
    const Audit result = audit({first.named("a.w"), zeros.named("a.b"), second.named("b.w"), zeros.named("b.b"),
                                Weights::random(3, 3, 5).named("lost")},
                               {second.transposed().named("p/k"), zeros.named("p/z"), first.transposed().named("q/k"),
                                zeros.named("q/z"), Weights::random(7, 1, 5).named("new")});
    EXPECT_EQ(pairsOf(result), "a.b=q/z a.w=q/k b.b=p/z b.w=p/k ");
    EXPECT_CONTAINS(findingsOf(result), "fail lost: only in the reference\nnote new: not in the reference\n");
    EXPECT_FALSE(result.ok());
}

TEST_F(Auditing, FusedTensorsAreCutUpAndSaved) {
    const Weights q = Weights::random(16, 12, 1);
    const Weights k = Weights::random(8, 12, 2);
    const Weights gate = Weights::random(5, 7, 3);
    const Weights up = Weights::random(5, 7, 4);
    const Tensors reference{q.named("q"), k.named("k"), gate.above(up).transposed().named("gate{*")};
    const Tensors other{q.rotary(2).above(k).named("qk"), gate.named("g"), up.named("u")};
    const Audit found = audit(reference, other);
    EXPECT_EQ(pairsOf(found), "gate{*[:, 0:5]=g gate{*[:, 5:10]=u k=qk[16:24] q=qk[0:16] ");
    const AuditOptions saved{parseConvention("saved", conventionText(conventionOf(found)))};
    EXPECT_EQ(audit(reference, other, saved).summary(), "4 of 4 pairs ok under saved");
    EXPECT_CONTAINS(findingsOf(audit(reference, {q.above(k).named("qk"), other[1], other[2]}, saved)),
                    "fail q: unchanged, but should have been permuted for 2 heads");
}

TEST_F(Auditing, PairsByHandComeFirst) {
    const Weights first = Weights::random(4, 8, 1);
    const Weights second = Weights::random(4, 8, 2);
    const AuditOptions options{
        .pairs =
            parseConvention("", R"({"rules": [{"reference": "a", "other": "b"}, {"reference": "b", "other": null}]})")};
    const Audit result = audit({first.named("a"), second.named("b")}, {second.named("a"), first.named("b")}, options);
    EXPECT_EQ(pairsOf(result), "a=b ");
    EXPECT_EQ(result.unpairedReferences.size(), 1);
}

TEST_F(Auditing, TheKerasAndMindSporeConventions) {
    const Weights dense = Weights::random(6, 6, 1);
    const SampleTensor scale = Weights::random(1, 6, 2).named("bn.weight");
    const Tensors torch{dense.named("fc.weight"), scale, {"bn.num_batches_tracked", "I64", {}, u64(9)}};
    const auto as = [&](const std::string& name) { return SampleTensor{name, scale.type, scale.shape, scale.data}; };
    const AuditOptions keras{loadConvention("pytorch-keras")};
    EXPECT_TRUE(audit(torch, {dense.transposed().named("fc/fc_1/kernel:0"), as("bn/bn/gamma:0")}, keras).ok());
    EXPECT_FALSE(audit(torch, {dense.named("fc/fc_1/kernel:0"), as("bn/bn/gamma:0")}, keras).ok());
    const AuditOptions mindSpore{loadConvention("pytorch-mindspore")};
    EXPECT_TRUE(audit(torch, {dense.named("net.fc.weight"), as("net.bn.gamma")}, mindSpore).ok());
    EXPECT_FALSE(audit(torch, {dense.transposed().named("net.fc.weight"), as("net.bn.gamma")}, mindSpore).ok());
}

TEST_F(Auditing, AnUnreadableTensorIsAFindingAndTheRestGoesOn) {
    SmallLlama llama;
    llama.converted[0].type = "IQ4_NL";
    const Audit result = audit(llama);
    EXPECT_CONTAINS(result.findings.at(0).text, "unreadable (IQ4_NL blocks cannot be decoded)");
    EXPECT_EQ(result.summary(), "5 of 6 pairs ok under hf-gguf");
}

TEST(Conventions, MistakesNameTheRule) {
    const auto refusal = [](const char* json) {
        return errorOf([&] { static_cast<void>(parseConvention("", json)); });
    };
    EXPECT_CONTAINS(refusal(R"({"rules": [{"reference": "a", "other": "b", "layuot": "NHWC"}]})"),
                    "rule 1: unknown key \"layuot\"");
    EXPECT_CONTAINS(refusal(R"({"rules": [{"reference": "a.{n", "other": "b"}]})"), "never closed");
    EXPECT_CONTAINS(refusal(R"({"version": 2, "rules": []})"), "only version 1");
    EXPECT_CONTAINS(refusal("{\n\"rules\": [,]}"), "line 2");
}

}  // namespace
}  // namespace layoutscope::auditing
