// What an audit expects when it is given no convention.

#include "tests/core/analysis/audit_fixture.h"

namespace layoutscope::auditing {
namespace {

/// Each layer has a square q and k, and an oblong up.
struct Layers {
    explicit Layers(int count) {
        for (int i = 0; i < 3 * count; ++i) weights.push_back(Weights::random(i % 3 == 2 ? 24 : 16, 16, i));
    }

    /// `change` gets the number of each tensor, and gives the weights that it holds.
    template <typename Change>
    [[nodiscard]] Tensors named(const std::string& prefix, std::array<const char*, 3> roles,
                                const Change& change) const {
        Tensors tensors;
        for (int i = 0; i < std::ssize(weights); ++i)
            tensors.push_back(change(i).named(prefix + std::to_string(i / 3) + "." + roles[i % 3]));
        return tensors;
    }

    [[nodiscard]] Tensors original() const {
        return named("layers.", {"q_proj.w", "k_proj.w", "up_proj.w"}, [&](int i) { return weights[i]; });
    }

    /// Under names that share nothing with the originals, with two tensors exchanged.
    [[nodiscard]] Tensors exchanged(int a, int b,
                                    std::array<const char*, 3> roles = {"first", "second", "third"}) const {
        return named("block", roles, [&](int i) { return weights[i == a ? b : i == b ? a : i]; });
    }

    std::vector<Weights> weights;
};

std::string failuresOf(const Audit& audit) {
    std::string names;
    for (const AuditedPair& pair : audit.pairs) names += pair.result->ok ? "" : pair.reference.title() + " ";
    return names;
}

TEST_F(Auditing, ASquareMatrixFollowsTheOnesThatAreNotSquare) {
    const Layers layers(2);
    const auto failuresWith = [&](const auto& isTransposed) {
        const auto change = [&](int i) { return isTransposed(i) ? layers.weights[i].transposed() : layers.weights[i]; };
        return failuresOf(
            audit(layers.original(), layers.named("layers.", {"q_proj.w", "k_proj.w", "up_proj.w"}, change)));
    };
    EXPECT_EQ(failuresWith([](int) { return true; }), "");
    EXPECT_EQ(failuresWith([](int i) { return i != 3; }), "layers.1.q_proj.w ");
    EXPECT_EQ(failuresWith([](int i) { return i % 3 == 1; }), "layers.0.k_proj.w layers.1.k_proj.w ");
}

TEST_F(Auditing, TensorsOfOneRoleAreTreatedAlikeWhateverTheirShapesSay) {
    const Layers layers(3);
    Tensors other = layers.original();
    other[5] = layers.weights[5].transposed().named(other[5].name);
    EXPECT_CONTAINS(textOf(audit(layers.original(), other)),
                    "fail layers.1.up_proj.w: transposed, but should have been unchanged");
}

TEST_F(Auditing, WeightsThatWereSetInTheWrongOrderFail) {
    const auto vector = [](const char* name, unsigned seed) {
        return SampleTensor{name, "F32", {8}, bytesOf(Weights::random(1, 8, seed).values)};
    };
    const Weights a = Weights::random(8, 6, 1);
    const Weights b = Weights::random(8, 5, 2);
    const Tensors reference{vector("bn.weight", 3), vector("bn.bias", 4), a.named("a.weight"),
                            vector("a.bias", 5),    b.named("b.weight"),  vector("b.bias", 6)};
    const auto failuresWith = [&](std::array<unsigned, 4> seeds) {
        return failuresOf(audit(reference, {vector("norm/vars/0", seeds[0]), vector("norm/vars/1", seeds[1]),
                                            a.transposed().named("dense/vars/0"), vector("dense/vars/1", seeds[2]),
                                            b.transposed().named("head/vars/0"), vector("head/vars/1", seeds[3])}));
    };
    EXPECT_EQ(failuresWith({3, 4, 5, 6}), "");
    EXPECT_EQ(failuresWith({4, 3, 5, 6}), "bn.bias bn.weight ");
    EXPECT_EQ(failuresWith({3, 4, 6, 5}), "a.bias b.bias ");
}

TEST_F(Auditing, ConstantPartsMayBeFusedInAnyOrder) {
    const auto zeros = [](const char* name, std::int64_t count) {
        return SampleTensor{name, "F32", {count}, std::string(4 * count, '\0')};
    };
    EXPECT_TRUE(audit({zeros("k.b", 8), zeros("q.b", 8), zeros("v.b", 8)}, {zeros("qkv.b", 24)}).ok());
}

TEST_F(Auditing, AReshapeIsNoTransposition) {
    const Weights weights = Weights::random(8, 12, 1);
    EXPECT_EQ(verdictOn(weights.named("w"), Weights{12, 8, weights.values}.named("w")),
              "fail reshaped to [12, 8], but should have been transposed");
    EXPECT_EQ(verdictOn(weights.named("w"), {"w", "F32", {8, 12, 1, 1}, bytesOf(weights.values)}), "ok unchanged");
}

TEST_F(Auditing, RenamedTensorsMustKeepTheirLayerAndTheirRole) {
    const Layers layers(3);
    EXPECT_EQ(failuresOf(audit(layers.original(), layers.exchanged(0, 0))), "");
    EXPECT_EQ(failuresOf(audit(layers.original(), layers.exchanged(0, 3))), "layers.0.q_proj.w layers.1.q_proj.w ");
    EXPECT_EQ(failuresOf(audit(layers.original(), layers.exchanged(3, 4))), "layers.1.k_proj.w layers.1.q_proj.w ");
    // With no siblings, the names themselves tell.
    const Layers one(1);
    EXPECT_FALSE(audit(one.original(), one.exchanged(0, 1, {"query", "key", "up"})).ok());
    EXPECT_FALSE(audit(one.original(), one.exchanged(0, 1, {"wq", "wk", "w1"})).ok());
    EXPECT_TRUE(audit(one.original(), one.exchanged(0, 0, {"query", "key", "up"})).ok());
}

TEST_F(Auditing, FusedPartsMustLieAsTheirNamesOrTheirSiblingsSay) {
    const Layers layers(3);
    const auto failuresWith = [&](const char* name, const auto& isReversed) {
        Tensors fused;
        for (int i = 0; i < 9; i += 3) {
            const int first = isReversed(i / 3) ? 1 : 0;
            const std::string layer = "layers." + std::to_string(i / 3);
            fused.push_back(layers.weights[i + first].above(layers.weights[i + 1 - first]).named(layer + name));
            fused.push_back(layers.weights[i + 2].named(layer + ".up_proj.w"));
        }
        return failuresOf(audit(layers.original(), fused));
    };
    EXPECT_EQ(failuresWith(".both", [](int) { return true; }), "");
    EXPECT_EQ(failuresWith(".both", [](int layer) { return layer == 2; }), "layers.2.k_proj.w layers.2.q_proj.w ");
    EXPECT_EQ(failuresWith(".qkv_proj.w", [](int) { return false; }), "");
    EXPECT_NE(failuresWith(".qkv_proj.w", [](int) { return true; }), "");
}

TEST_F(Auditing, AKerasKernelIsTransposedEvenIfItIsSquare) {
    const Weights dense = Weights::random(6, 6, 1);
    EXPECT_EQ(verdictOn(dense.named("fc.weight"), dense.transposed().named("dense/kernel:0")), "ok transposed");
    EXPECT_EQ(verdictOn(dense.named("dense/kernel:0"), dense.transposed().named("fc.weight")), "ok transposed");
    EXPECT_CONTAINS(verdictOn(dense.named("fc.weight"), dense.named("dense/kernel:0")), "should have been transposed");
}

TEST_F(Auditing, ADenseLayerMayBeRegroupedOnlyAfterAConvolutionThatMoved) {
    // 40 inputs, flattened as 4 channels of 10 and then as 10 of 4.
    const Weights dense = Weights::random(5, 40, 1);
    Weights regrouped = dense;
    for (int i = 0; i < 200; ++i) regrouped.values[i / 40 * 40 + i % 10 * 4 + i % 40 / 10] = dense.values[i];
    const Weights filter = Weights::random(4, 3, 2);
    const Tensors reference{dense.named("fc"), {"conv", "F32", {4, 3, 1, 1}, bytesOf(filter.values)}};
    const SampleTensor moved{"conv", "F32", {1, 1, 3, 4}, bytesOf(filter.transposed().values)};
    EXPECT_EQ(failuresOf(audit(reference, {regrouped.transposed().named("fc"), moved})), "");
    EXPECT_EQ(failuresOf(audit(reference, {regrouped.transposed().named("fc"), reference[1]})), "fc ");
}

TEST_F(Auditing, RotaryRowsFollowTheArchitecture) {
    const Weights queries = Weights::random(32, 32, 1);
    const std::string reference = safetensorsFile({queries.named("text.layers.0.self_attn.q_proj.weight")});
    const auto convertedAs = [&](const std::string& architecture, const Weights& weights) {
        return ggufFile({weights.asQ4("blk.0.attn_q.weight")}, {{architecture + ".attention.head_count", 4}});
    };
    EXPECT_TRUE(auditFiles(reference, convertedAs("llama", queries.rotary(4))).ok());
    EXPECT_FALSE(auditFiles(reference, convertedAs("llama", queries)).ok());
    EXPECT_TRUE(auditFiles(reference, convertedAs("qwen2", queries)).ok());
    EXPECT_FALSE(auditFiles(reference, convertedAs("qwen2", queries.rotary(4))).ok());
    for (const Weights& weights : {queries, queries.rotary(4)}) {
        const Audit unknown = auditFiles(reference, convertedAs("novel", weights));
        EXPECT_FALSE(unknown.ok());
        EXPECT_CONTAINS(textOf(unknown), "--save FILE, and from then on --expect FILE");
        const AuditOptions saved{parseConvention("saved", conventionText(conventionOf(unknown)))};
        EXPECT_TRUE(auditFiles(reference, convertedAs("novel", weights), saved).ok());
    }
}

TEST_F(Auditing, ItSaysWhatItsExpectationsCameFrom) {
    EXPECT_EQ(expectationsOf(audit(SmallLlama(), {})).at(0), "the order from hf-gguf (architecture llama) for 6");
    const Tensors tensors = Layers(2).original();
    EXPECT_EQ(expectationsOf(audit(tensors, tensors)).at(0), "the order from the shapes for 2, the siblings for 4");
}

}  // namespace
}  // namespace layoutscope::auditing
