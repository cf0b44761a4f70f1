// Audits of a graph against what an optimiser made of it.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

Weights multiple(const Weights& weights, float factor) {
    return changed(weights, [&](float value, auto, auto) { return value * factor; });
}

/// (x W + b) * s + t.
class ScaledLayerAudit : public Auditing {
protected:
    [[nodiscard]] std::string failingAgainst(const OnnxBuilder& other) {
        OnnxBuilder graph;
        graph.then("MatMul", {graph.constant("w", {24, 32}, w.values)})
            .then("Add", {graph.constant("b", {32}, b.values)})
            .then("Mul", {graph.constant("s", {32}, s.values)})
            .then("Add", {graph.constant("t", {32}, t.values)});
        return failingIn(auditFiles(graph.file(), other.file()));
    }
    [[nodiscard]] static OnnxBuilder layer(const Weights& weight, const Weights* scale, const Weights& shift) {
        OnnxBuilder graph;
        graph.then("MatMul", {graph.constant("p", {24, 32}, weight.values)});
        if (scale != nullptr) graph.then("Mul", {graph.constant("q", {32}, scale->values)});
        return graph.then("Add", {graph.constant("r", {32}, shift.values)});
    }

    Weights w = Weights::random(24, 32, 1);
    Weights b = Weights::random(1, 32, 2);
    Weights s = positive(32, 3);
    Weights t = Weights::random(1, 32, 4);
    Weights scaled = changed(w, [&](float value, auto, auto i) { return value * s.values[i]; });
    Weights shifted = changed(b, [&](float value, auto, auto i) { return value * s.values[i] + t.values[i]; });
};

TEST_F(ScaledLayerAudit, TheScaleMayGoIntoTheLayerOrBeforeItsBias) {
    EXPECT_EQ(failingAgainst(layer(scaled, nullptr, shifted)), "");
    EXPECT_EQ(failingAgainst(layer(w, &s, shifted)), "");
}

TEST_F(ScaledLayerAudit, ADamagedResultFailsAlone) {
    EXPECT_EQ(failingAgainst(layer(multiple(scaled, 1.1F), nullptr, shifted)), "w ");
    EXPECT_EQ(failingAgainst(layer(w, nullptr, shifted)), "w ");
    EXPECT_EQ(failingAgainst(layer(scaled, nullptr, multiple(shifted, 1.1F))), "b ");
}

TEST_F(ScaledLayerAudit, TheScaleMustBeAppliedOnce) {
    OnnxBuilder twice = layer(scaled, nullptr, shifted);
    twice.then("Mul", {twice.constant("q", {32}, s.values)});
    EXPECT_NE(failingAgainst(twice), "");
    EXPECT_NE(failingAgainst(layer(scaled, &s, shifted)), "");
}

TEST_F(Auditing, ANumberBeforeALayerMayGoIntoIt) {
    const Weights w = Weights::random(16, 16, 1);
    const auto graphOf = [&](bool halves, float factor) {
        OnnxBuilder graph;
        if (halves) graph.then("Mul", {graph.constant("half", {}, {0.5})});
        return graph.then("MatMul", {graph.constant("w", {16, 16}, multiple(w, factor).values)}).file();
    };
    EXPECT_TRUE(auditFiles(graphOf(true, 1), graphOf(false, 0.5)).ok());
    EXPECT_EQ(failingIn(auditFiles(graphOf(true, 1), graphOf(true, 0.5))), "w ");
    EXPECT_EQ(failingIn(auditFiles(graphOf(true, 1), graphOf(false, 0.25))), "w half ");
}

TEST_F(Auditing, SeveralNumbersMayGoIntoALayerPastItsPadding) {
    const Weights w = Weights::random(16, 16, 1);
    const auto graphOf = [&](const std::vector<float>& numbers, float factor) {
        OnnxBuilder graph;
        graph.then("Relu", {});
        for (const float number : numbers)
            graph.then("Mul", {graph.constant(fmt::format("n{}", number), {}, {number})});
        return graph.then("Pad", {}).then("MatMul", {graph.constant("w", {16, 16}, multiple(w, factor).values)}).file();
    };
    const std::string source = graphOf({0.5, 3}, 1);
    EXPECT_EQ(failingIn(auditFiles(source, graphOf({}, 1.5))), "");
    EXPECT_EQ(failingIn(auditFiles(source, graphOf({0.5}, 3))), "");
    EXPECT_CONTAINS(failingIn(auditFiles(source, graphOf({3}, 3))), "w ");
    EXPECT_CONTAINS(failingIn(auditFiles(source, graphOf({0.5}, 1.5))), "w ");
}

TEST_F(Auditing, AGeluMayLeaveItsHalfToTheNextLayer) {
    const std::array w{Weights::random(16, 8, 2), Weights::random(24, 16, 1)};
    const auto failing = [&](bool halves, float factor) {
        OnnxBuilder graph;
        const std::string input = graph.dense("u", w[0]).latest();
        graph.then("Div", {graph.constant("root", {}, {1.4142135F})});
        graph.then("Erf", {}).then("Add", {graph.constant("one", {}, {1})}).then("Mul", {input});
        if (halves) graph.then("Mul", {graph.constant("half", {}, {0.5})});
        graph.dense("w", multiple(w[1], factor));
        return failingIn(
            auditFiles(safetensorsFile({w[0].named("fc1.weight"), w[1].named("fc2.weight")}), graph.file()));
    };
    EXPECT_EQ(failing(true, 1), "");
    EXPECT_EQ(failing(false, 0.5), "");
    EXPECT_EQ(failing(true, 0.5), "fc2.weight ");
}

TEST_F(Auditing, AHardSigmoidMayLeaveItsNumbersToTheLayerBefore) {
    const Weights w = Weights::random(16, 8, 1);
    const Weights b = Weights::random(1, 16, 2);
    const auto graphOf = [&](float slope, float shift, std::optional<float> limit) {
        OnnxBuilder graph;
        const Weights bias = changed(b, [&](float value, auto, auto) { return value * slope + shift; });
        graph.dense("w", multiple(w, slope)).then("Add", {graph.constant("b", {16}, bias.values)});
        if (!limit) return graph.then("HardSigmoid", {}, onnxFloatAttribute("alpha", 1.0F / 6)).file();
        return graph.then("Clip", {graph.constant("low", {}, {0}), graph.constant("high", {}, {*limit})}).file();
    };
    const std::string model = safetensorsFile({w.named("fc.weight"), b.vector("fc.bias")});
    EXPECT_EQ(failingIn(auditFiles(model, graphOf(1.0F / 6, 0.5, 1))), "");
    EXPECT_EQ(failingIn(auditFiles(model, graphOf(1, 3, 6))), "");
    EXPECT_EQ(failingIn(auditFiles(model, graphOf(1.0F / 6, 0, 1))), "fc.bias ");
    EXPECT_FALSE(auditFiles(model, graphOf(1.0F / 6, 0.5, {})).ok());
    EXPECT_FALSE(auditFiles(model, graphOf(1, 3, {})).ok());
}

TEST_F(Auditing, ANumberMayBecomeAnOperatorsSetting) {
    const Weights w = Weights::random(16, 8, 1);
    const std::string model = safetensorsFile({w.named("fc.weight"), {"logit_scale", "F32", {}, floats({2})}});
    const auto failing = [&](float alpha) {
        OnnxBuilder graph;
        return failingIn(auditFiles(
            model, graph.dense("w", w).then("FusedMatMul", {"x"}, onnxFloatAttribute("alpha", alpha)).file()));
    };
    EXPECT_EQ(failing(7.389056F), "");
    EXPECT_EQ(failing(7), "logit_scale ");
}

TEST_F(Auditing, AResultMayDependOnTheShapeOfAFixedInput) {
    const Weights table = Weights::random(12, 4, 1);
    // It adds as many rows of a table as a pooling leaves: 3 of 6.
    OnnxBuilder source;
    source.taking({1, 4, 6}).then("MaxPool", {}, nested(5, nested(1, "kernel_shape") + number(8, 4)));
    const std::string pooled = source.latest();
    source.node("Gather", {source.node("Shape", {pooled}, "shape"), source.integers("last", {2})}, "length");
    source.node("Slice", {source.constant("table", {12, 4}, table.values), source.integers("start", {0}), "length"},
                "rows");
    source.then("Add", {"rows"});
    const auto failing = [&](std::ptrdiff_t first) {
        OnnxBuilder graph;
        const auto begin = table.values.begin() + 4 * first;
        graph.then("MaxPool", {}).then("Add", {graph.constant("held", {3, 4}, {begin, begin + 12})});
        return failingIn(auditFiles(source.file(), graph.file()));
    };
    EXPECT_EQ(failing(0), "");
    EXPECT_EQ(failing(1), "table ");
}

TEST_F(Auditing, ATensorMayBeRepeatedForEachToken) {
    const Weights sinks = Weights::random(1, 8, 1);
    const auto failing = [&](float last) {
        std::vector<float> repeats;
        for (const float sink : sinks.values) repeats.insert(repeats.end(), 20, sink);
        repeats.back() += last;
        OnnxBuilder graph;
        graph.then("Concat", {graph.constant("c", {1, 8, 20, 1}, repeats)});
        return failingIn(auditFiles(safetensorsFile({sinks.vector("attn.sinks")}), graph.file()));
    };
    EXPECT_EQ(failing(0), "");
    EXPECT_EQ(failing(0.5), "attn.sinks ");
}

TEST_F(Auditing, ANormsShiftMayGoIntoThePositionsAfterIt) {
    const Weights table = Weights::random(6, 16, 1);
    const Weights shift = Weights::random(1, 16, 2);
    const std::string model =
        safetensorsFile({{"pos", "F32", {1, 6, 16}, floats(table.values)}, shift.vector("norm.bias")});
    const auto failing = [&](float share) {
        OnnxBuilder graph;
        const Weights sum = changed(table, [&](float value, auto, auto i) { return value + share * shift.values[i]; });
        return failingIn(auditFiles(model, graph.then("Add", {graph.constant("c", {1, 6, 16}, sum.values)}).file()));
    };
    EXPECT_EQ(failing(1), "");
    EXPECT_EQ(failing(0), "norm.bias ");
}

TEST_F(Auditing, AnEpsilonMayBeRaisedToTheLeastFloat16) {
    OnnxBuilder source;
    source.then("Add", {source.constant("e", {}, {1e-12F})});
    const auto passes = [&](std::uint16_t bits) {
        return auditFiles(source.file(), onnxModelOf(onnxInitializer("e", 10, {}, bytesOf<std::uint16_t>({bits})) +
                                                     onnxNode("Add", {"x", "e"}, {"y"})))
            .ok();
    };
    EXPECT_TRUE(passes(1));
    EXPECT_FALSE(passes(0));
    EXPECT_FALSE(passes(0x0400));
}

TEST_F(Auditing, AGraphMayLackAScaleOfOneThatACheckpointHolds) {
    const Weights w = Weights::random(16, 8, 1);
    const auto failing = [&](float value) {
        return failingIn(
            auditFiles(safetensorsFile({w.named("fc.weight"), {"layer_scalar", "F32", {1}, floats({value})}}),
                       OnnxBuilder().dense("w", w).file()));
    };
    EXPECT_EQ(failing(1), "");
    EXPECT_EQ(failing(2), "layer_scalar ");
}

TEST_F(Auditing, ADivisorMayBecomeItsReciprocal) {
    const Weights lengths = positive(32, 1);
    const auto graphOf = [&](const char* op, float power) {
        OnnxBuilder graph;
        const Weights operand = changed(lengths, [&](float value, auto, auto) { return std::pow(value, power); });
        graph.then("Mul", {graph.constant("turn", {}, {6.25})});
        return graph.then(op, {graph.constant("lengths", {32}, operand.values)}).file();
    };
    EXPECT_EQ(failingIn(auditFiles(graphOf("Div", 1), graphOf("Mul", -1))), "");
    EXPECT_EQ(failingIn(auditFiles(graphOf("Div", 1), graphOf("Div", -1))), "lengths ");
}

TEST_F(Auditing, ALearnedNumberMustArriveAloneOrWithItsNeighbours) {
    OnnxBuilder source;
    source.then("Mul", {source.constant("blocks.0.gain", {}, {0.7F})}).then("Mul", {source.constant("c", {}, {0.2F})});
    const std::vector<float> w = Weights::random(8, 8, 1).values;
    for (int i = 0; i < 4; ++i) source.then("Identity", {});
    source.then("Relu", {}).then("MatMul", {source.constant("w", {8, 8}, w)});
    const auto passes = [&](float factor) {
        OnnxBuilder graph;
        graph.then("Mul", {graph.constant("n", {}, {factor})}).then("Relu", {});
        return auditFiles(source.file(), graph.then("MatMul", {graph.constant("w", {8, 8}, w)}).file()).ok();
    };
    EXPECT_TRUE(passes(0.14F));
    EXPECT_FALSE(passes(0.15F));
}

TEST_F(Auditing, TwoGraphsMustGiveALayerNormOneEpsilon) {
    const auto graphOf = [&](float epsilon) {
        OnnxBuilder graph;
        return graph
            .then("LayerNormalization", {graph.constant("g", {16}, positive(16, 1).values)},
                  onnxFloatAttribute("epsilon", epsilon))
            .file();
    };
    EXPECT_TRUE(auditFiles(graphOf(1e-12F), graphOf(1e-12F)).ok());
    EXPECT_CONTAINS(textOf(auditFiles(graphOf(1e-12F), graphOf(1e-3F))), "epsilon is 0.001");
}

TEST_F(Auditing, TwoNormsOfOneInputMayShareTheirMean) {
    const Weights mean = Weights::random(1, 16, 9);
    OnnxBuilder source;
    OnnxBuilder folded;
    source.constant("mean", {16}, mean.values);
    for (const unsigned seed : {1U, 5U}) {
        const auto named = [&](const char* name) { return fmt::format("{}{}", name, seed); };
        const std::array parts{positive(16, seed), Weights::random(1, 16, seed + 1), positive(16, seed + 2)};
        source.node("BatchNormalization",
                    {"x", source.constant(named("g"), {16}, parts[0].values),
                     source.constant(named("b"), {16}, parts[1].values), "mean",
                     source.constant(named("v"), {16}, parts[2].values)},
                    named("y"));
        const Weights scale =
            changed(parts[0], [&](float g, auto, auto i) { return g / std::sqrt(parts[2].values[i] + 1e-5F); });
        const Weights shift =
            changed(parts[1], [&](float b, auto, auto i) { return b - mean.values[i] * scale.values[i]; });
        folded.node("Mul", {"x", folded.constant(named("s"), {16}, scale.values)}, named("z"));
        folded.node("Add", {named("z"), folded.constant(named("t"), {16}, shift.values)}, named("y"));
    }
    EXPECT_EQ(failingIn(auditFiles(source.file(), folded.file())), "");
}

TEST_F(Auditing, ARotaryTableMayBeWorkedOutInAdvance) {
    const Weights angles = multiple(Weights::random(12, 8, 1), 3);
    const Weights cosines = changed(angles, [](float angle, auto, auto) { return std::cos(angle); });
    const Weights sines = changed(angles, [](float angle, auto, auto) { return std::sin(angle); });
    OnnxBuilder source;
    source.constant("angles", {12, 8}, angles.values);
    source.node("Cos", {"angles"}, "cos");
    source.node("Sin", {"angles"}, "sin");
    source.then("Mul", {"cos"}).then("Relu", {}).then("Mul", {"sin"});
    const auto failing = [&](const Weights& first, const Weights& second, const std::string& prefix = "") {
        OnnxBuilder graph;
        graph.then("Mul", {graph.constant(prefix + "cos", {12, 8}, first.values)}).then("Relu", {});
        graph.then("Mul", {graph.constant(prefix + "sin", {12, 8}, second.values)});
        return failingIn(auditFiles(source.file(), graph.file()));
    };
    for (const std::string prefix : {"", "other_"}) {
        EXPECT_EQ(failing(cosines, sines, prefix), "");
        EXPECT_EQ(failing(cosines, multiple(sines, 1.1F), prefix), "sin ");
        EXPECT_EQ(failing(sines, cosines, prefix), "angles sin ");
    }
}

TEST_F(Auditing, AMaskMaySaturateInFloat16ButNotWeaken) {
    OnnxBuilder source;
    source.then("Add", {source.constant("mask", {2, 2}, {0, -3e38F, 0, 0})});
    const auto passes = [&](const std::vector<std::uint16_t>& bits) {
        return auditFiles(source.file(), onnxModelOf(onnxInitializer("mask", 10, {2, 2}, bytesOf(bits)) +
                                                     onnxNode("Add", {"x", "mask"}, {"y"})))
            .ok();
    };
    EXPECT_TRUE(passes({0, 0xFBFF, 0, 0}));
    EXPECT_FALSE(passes({0, 0xBC00, 0, 0}));
    EXPECT_FALSE(passes({0, 0xFBFF, 0xFBFF, 0}));
}

TEST_F(Auditing, OnlyAConstantThatChangesNothingMayBeDropped) {
    const auto passes = [&](float factor) {
        OnnxBuilder plain;
        plain.then("MatMul", {plain.constant("w", {4, 8}, Weights::random(4, 8, 1).values)}).then("Relu", {});
        OnnxBuilder scaled = plain;
        scaled.then("Mul", {scaled.constant("s", {8}, std::vector(8, factor))});
        return auditFiles(scaled.file(), plain.file()).ok();
    };
    EXPECT_TRUE(passes(1));
    EXPECT_FALSE(passes(2));
}

TEST_F(Auditing, AScaleMayNotBecomeAShift) {
    const auto graphOf = [](const std::string& prefix, unsigned scale, unsigned shift) {
        OnnxBuilder graph;
        graph.then("Mul", {graph.constant(prefix + "s", {32}, positive(32, scale).values)});
        return graph.then("Add", {graph.constant(prefix + "t", {32}, positive(32, shift).values)}).file();
    };
    EXPECT_EQ(failingIn(auditFiles(graphOf("a", 1, 2), graphOf("other", 1, 2))), "");
    EXPECT_EQ(failingIn(auditFiles(graphOf("a", 1, 2), graphOf("other", 2, 1))), "as at ");
}

TEST_F(Auditing, OnnxRuntimeMayPadAndBlockAFilter) {
    // [12, 16, 1, 3] in blocks of 8 is [2, 2, 3 taps, 8 inputs, 8 outputs].
    const Weights filter = Weights::random(12, 48, 1);
    std::vector<float> blocked(std::size_t{16} * 48);
    for (int i = 0; i < 12 * 48; ++i) {
        const int output = i / 48;
        const int input = i / 3 % 16;
        blocked[output / 8 * 384 + input / 8 * 192 + i % 3 * 64 + input % 8 * 8 + output % 8] = filter.values[i];
    }
    OnnxBuilder source;
    source.then("Conv", {source.constant("w", {12, 16, 1, 3}, filter.values)});
    const auto passes = [&](const std::string& domain) {
        OnnxBuilder graph;
        graph.then("Conv", {graph.constant("reorder", {16, 16, 1, 3}, blocked)}, domain);
        return auditFiles(source.file(), graph.file()).ok();
    };
    // Field 7 of a node, of 19 bytes.
    const std::string domain = std::string("\x3A\x13") + "com.microsoft.nchwc";
    EXPECT_TRUE(passes(domain));
    EXPECT_FALSE(passes(""));
    blocked.back() = 1;
    EXPECT_FALSE(passes(domain));
}

TEST_F(Auditing, ALayerThatRunsInTwoBranchesMayTakeInTheFactorThatBothApply) {
    const Weights weight = Weights::random(12, 8, 1);
    const Weights bias = Weights::random(1, 12, 2);
    const auto passes = [&](float secondFactor) {
        OnnxBuilder source;
        source.constant("w", {8, 12}, weight.transposed().values);
        source.constant("b", {12}, bias.values);
        for (const auto& [name, factor] : {std::pair("f", 0.25F), {"g", secondFactor}}) {
            source.from(source.node("MatMul", {"x", "w"}, std::string(name) + "_out"));
            source.then("Add", {"b"}).then("Mul", {source.constant(name, {}, {factor})});
        }
        const auto quartered = [](const Weights& all) {
            return changed(all, [](float value, auto, auto) { return value / 4; });
        };
        OnnxBuilder merged;
        merged.dense("u", quartered(weight)).then("Add", {merged.constant("c", {12}, quartered(bias).values)});
        return auditFiles(source.file(), merged.file()).ok();
    };
    EXPECT_TRUE(passes(0.25F));
    EXPECT_FALSE(passes(0.5F));
}

}  // namespace
}  // namespace layoutscope::auditing
