#include "core/analysis/audit/audit.h"

#include <gtest/gtest.h>

#include <bit>

#include "core/report/audit_pictures.h"
#include "tests/core/analysis/audit_fixture.h"

namespace layoutscope::auditing {
namespace {

TEST_F(Auditing, HonestQuantisationPassesWithErrorsOfAWholeStep) {
    const Audit result = audit(SmallLlama());
    EXPECT_TRUE(result.ok());
    EXPECT_GT(result.pairs[1].result->reading->maxAbsError, 0.95 / 8);
    EXPECT_EQ(textOf(result),
              "ok 3 k_proj tensors permuted for 2 heads, quantised to Q4_0\nok 3 q_proj tensors permuted for 4 heads, "
              "quantised to Q4_0\n");
}

TEST_F(Auditing, AWrongHeadCountIsOneFinding) {
    const Audit result = audit(SmallLlama(4));
    EXPECT_EQ(findingsOf(result).at(0).text, "3 k_proj tensors permuted for 4 heads, expected 2");
    EXPECT_EQ(summaryOf(result), "3 of 6 pairs ok under hf-gguf");
    EXPECT_EQ(summaryOf(audit(SmallLlama(4), {})), "3 of 6 pairs ok");
    // Row 1 is the first of the second half of a head: row 4 of 8 as expected, and row 2 of 4 as found.
    const Plot rows = rowAgainstRow(result.pairs[0]);
    EXPECT_EQ(rows.points.at(1).y, 4);
    EXPECT_EQ(rows.points.at(16 + 1).y, 2);
}

TEST_F(Auditing, APermutationThatWasLeftOutFails) {
    SmallLlama llama;
    llama.converted[0] = Weights::random(32, 32, 0).asQ4("blk.0.attn_q.weight");
    EXPECT_CONTAINS(
        textOf(audit(llama)),
        "fail model.layers.0.self_attn.q_proj.weight: unchanged, but should have been permuted for 4 heads");
    EXPECT_EQ(findingsOf(audit(llama, {})).at(0).text, findingsOf(audit(llama)).at(0).text);
}

TEST_F(Auditing, OneZeroedRowFailsAndIsLocated) {
    SmallLlama llama;
    llama.converted[2].data.replace(5 * 18, 18, 18, '\0');
    const Audit result = audit(llama);
    EXPECT_CONTAINS(findingsOf(result).at(0).text, "with values set to zero: 32 of 1,024 values, all in row 5");
    EXPECT_EQ(result.pairs[3].result->reading->mismatches.cells.count(), 32);
    EXPECT_EQ(summaryOf(result), "5 of 6 pairs ok under hf-gguf");
}

TEST_F(Auditing, SwappedAndMisnamedTensorsFail) {
    SmallLlama llama;
    std::swap(llama.converted[0].name, llama.converted[2].name);
    EXPECT_CONTAINS(summaryOf(audit(llama, {}).pairs[1]), "its samples match model.layers.1.self_attn.q_proj.weight");
    llama = SmallLlama();
    llama.converted[0].name = "blk.9.attn_q.weight";
    EXPECT_CONTAINS(findingsOf(audit(llama)).at(0).text, "but should be named blk.0.attn_q.weight");
}

TEST_F(Auditing, AMissingHeadCountIsSaidAndNotGuessed) {
    const SmallLlama llama;
    const Audit result =
        auditFiles(safetensorsFile(llama.original), ggufFile(llama.converted), {loadConvention("hf-gguf")});
    EXPECT_CONTAINS(textOf(result), "neither file's metadata gives 'kv_heads'");
    EXPECT_EQ(summaryOf(result), "0 of 6 pairs ok under hf-gguf");
}

TEST_F(Auditing, AQuantisedReferenceIsAllowedItsOwnSteps) {
    const SmallLlama llama;
    EXPECT_CONTAINS(textOf(auditFiles(llama.gguf(), safetensorsFile(llama.original))),
                    "ok 3 attn_q tensors permuted back for 4 heads");
}

TEST_F(Auditing, AQuantisedReferenceIsReadInAnyOrderAndInParts) {
    const Weights top = Weights::random(200, 256, 1);
    const Weights bottom = Weights::random(100, 256, 2);
    const std::string reference = ggufFile({top.above(bottom).asQ4("w")});
    const auto findings = [&](const Tensors& other) { return textOf(auditFiles(reference, safetensorsFile(other))); };
    Weights transposed = top.above(bottom).transposed();
    EXPECT_EQ(findings({transposed.named("w")}), "ok w: transposed, cast to float32\n");
    transposed.values[250 * 300 + 7] += 0.5F;
    EXPECT_CONTAINS(findings({transposed.named("w")}), "1 of 76,800 values, only at [7, 250]");
    EXPECT_EQ(findings({top.named("a"), bottom.transposed().named("b")}),
              "ok w[200:300]: transposed, cast to float32\nok w[0:200]: in the same order, cast to float32\n");
    EXPECT_CONTAINS(findings({top.above(bottom).above({4, 256, std::vector<float>(1024)}).named("w")}),
                    "ok w: padded with zeros to [304, 256]");
}

TEST_F(Auditing, ABlockWhoseScaleIsInfiniteFails) {
    const Weights halves{4, 32, std::vector<float>(128, 0.5F)};
    SampleTensor quantised = halves.asQ4("w");
    quantised.data.replace(18, 2, bytesOf<std::uint16_t>({0x7C00}));
    EXPECT_CONTAINS(textOf(auditFiles(safetensorsFile({halves.named("w")}), ggufFile({quantised}))),
                    "NaN or infinite: 32 of 128 values, all in row 1");
}

TEST_F(Auditing, ASingleWrongNumberIsShown) {
    EXPECT_CONTAINS(verdictOn({"t", "F32", {}, bytesOf<float>({0.5})}, {"t", "F32", {}, bytesOf<float>({0.75})}),
                    "0.5 became 0.75");
}

TEST_F(Auditing, AFilesOwnScalesAreChecked) {
    const Weights weights = Weights::random(20, 40, 1);
    for (const auto& [rows, columns] : {std::pair(20, 40), {1, 40}, {20, 1}, {1, 8}, {16, 16}}) {
        Tensors scaled = weights.asScaledInt8("w", rows, columns);
        EXPECT_EQ(textOf(audit({weights.named("w")}, scaled)), "ok w: in the same order, quantised to scaled int8\n");
        EXPECT_EQ(textOf(audit(scaled, {weights.transposed().named("w")})), "ok w: transposed, cast to float32\n");
        scaled[1].data.replace(0, 4, bytesOf<float>({1.1F / 127}));
        EXPECT_FALSE(audit({weights.named("w")}, scaled).ok());
    }
}

TEST_F(Auditing, ZeroPointsAreSubtracted) {
    const auto withZeroPoint = [&](const std::string& zero) {
        return audit({Weights{1, 4, {-2, 0, 0.5, 23.5}}.named("w")},
                     {{"w", "U8", {1, 4}, std::string("\x00\x14\x19\xFF", 4)},
                      {"w_scale", "F32", {}, bytesOf<float>({0.1F})},
                      {"w_zero_point", "U8", {}, zero}});
    };
    EXPECT_EQ(textOf(withZeroPoint("\x14")), "ok w: in the same order, quantised to scaled uint8\n");
    EXPECT_FALSE(withZeroPoint("\x15").ok());
}

TEST_F(Auditing, ANameThatLooksLikeABlankStaysText) {
    const Tensors tensors{Weights::random(2, 2, 1).named("x{n}")};
    const AuditOptions options{
        parseConvention("", R"({"rules": [{"reference": "{n}", "other": "{n}", "layout": "h w -> h w, h={n}"}]})")};
    EXPECT_CONTAINS(textOf(audit(tensors, tensors, options)), "cannot be held to the convention");
}

TEST_F(Auditing, ScalarsAndEmptyTensorsKeepTheirSavedConvention) {
    const Tensors reference{{"e", "F32", {0, 3}, ""}, {"s", "I64", {}, u64(9)}};
    const Tensors other{{"e", "F32", {5, 0}, ""}, {"s", "I64", {1, 1}, u64(9)}};
    const AuditOptions saved{parseConvention("saved", conventionText(conventionOf(audit(reference, other))))};
    EXPECT_EQ(summaryOf(audit(reference, other, saved)), "2 of 2 pairs ok under saved");
}

TEST_F(Auditing, AnImportanceMatrixAllowsLargeErrorsOnlyIfTheValuesKeepTheirRank) {
    const Weights weights = Weights::random(8, 32, 1);
    const auto passes = [&](std::vector<float>::const_iterator changed, float by, bool weighted) {
        Weights reference = weights;
        reference.values[changed - weights.values.begin()] += by;
        const std::string other = weighted ? ggufFile({weights.asQ4("w")}, {{"quantize.imatrix.entries_count", 1}})
                                           : ggufFile({weights.asQ4("w")});
        return auditFiles(safetensorsFile({reference.named("w")}), other).ok();
    };
    const auto largest = std::ranges::max_element(weights.values);
    EXPECT_FALSE(passes(largest, 0.3F, false));
    EXPECT_TRUE(passes(largest, 0.3F, true));
    EXPECT_FALSE(passes(largest, -0.6F, true));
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
    const std::string levels = mapped([](float value) { return static_cast<std::int8_t>(std::lround(value * 127)); });
    EXPECT_EQ(verdict("BF16", mapped(top)), "ok in the same order, cast to bfloat16");
    EXPECT_EQ(verdict("F32", mapped(rounded)), "ok in the same order, rounded through bfloat16");
    EXPECT_CONTAINS(verdict("I8", levels), "fail in the same order, but as int8 codes whose scales were not found");
    EXPECT_CONTAINS(verdict("F32", mapped([](float value) { return value / 8; })),
                    "fail in the same order, but divided by 8");
    EXPECT_CONTAINS(verdict("F32", mapped([](float value) { return value * 1.0004F; })), "multiplied by 1.0004");
    EXPECT_CONTAINS(verdict("F32", mapped([](float value) { return value + 1; })),
                    "fail in the same order, but shifted by 1");
    EXPECT_CONTAINS(verdict("F32", mapped([](float value) { return value > 0.9 ? NAN : value; })), "NaN or infinite");
    EXPECT_CONTAINS(verdictOn(weights.named("w"), Weights::random(4, 32, 2).named("w")), "different in every order");
    EXPECT_EQ(verdictOn(weights.named("w"), Weights::random(3, 32, 1).named("w")),
              "fail of another size: [4, 32] became [3, 32]");
}

TEST_F(Auditing, APairWithNoFigureIsPlottedApartFromEveryError) {
    const Weights weights = Weights::random(4, 8, 1);
    const Weights nans{4, 8, std::vector<float>(32, NAN)};
    for (const Weights& other : {nans, Weights::random(3, 8, 1)}) {
        const Plot plot = ErrorByLayer(audit({weights.named("w")}, {other.named("w")})).plot();
        EXPECT_EQ(plot.y.ticks.back(), std::pair(plot.points.at(0).y, std::string("no figure")));
    }
    const Weights zeros{4, 8, std::vector<float>(32)};
    const Plot plot = ErrorByLayer(audit({weights.named("w")}, {zeros.named("w")})).plot();
    EXPECT_EQ(plot.y.ticks.back(), std::pair(plot.points.at(0).y, std::string("100%")));
}

TEST_F(Auditing, RarerOrdersAreFound) {
    const Weights dense = Weights::random(5, 12, 1);
    Weights flipped = Weights::random(20, 30, 1);
    std::ranges::reverse(flipped.values);
    EXPECT_EQ(
        verdictOn(Weights::random(20, 30, 1).named("w"), flipped.named("w")),
        "fail rearranged (the row axis is reversed; the column axis is reversed), but should have been unchanged");
    Weights sparse{64, 64, std::vector<float>(4096)};
    sparse.values[77] = 1;
    EXPECT_EQ(verdictOn(sparse.named("w"), sparse.transposed().named("w")),
              "fail transposed, but should have been unchanged");
    EXPECT_EQ(verdictOn(dense.named("w"), dense.above({3, 12, std::vector<float>(36)}).named("w")),
              "ok padded with zeros to [8, 12]");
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
    EXPECT_CONTAINS(textOf(result), "fail lost: only in the reference\nnote new: not in the reference\n");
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
    EXPECT_EQ(summaryOf(audit(reference, other, saved)), "4 of 4 pairs ok under saved");
    EXPECT_CONTAINS(textOf(audit(reference, {q.above(k).named("qk"), other[1], other[2]}, saved)),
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
    llama.converted[0].type = "Q4_2";
    const Audit result = audit(llama);
    EXPECT_CONTAINS(findingsOf(result).at(0).text, "unreadable (the ggml type 4 is unknown)");
    EXPECT_EQ(summaryOf(result), "5 of 6 pairs ok under hf-gguf");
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
