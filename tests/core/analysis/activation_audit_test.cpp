// Audits of the function that follows a layer, as each format spells it.

#include <fmt/core.h>

#include "tests/core/analysis/graph_builder.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

class Activations : public Auditing {
protected:
    /// Adds what follows the value "h", and returns the name of its result.
    using Spelling = std::function<std::string(OnnxBuilder&)>;

    static Spelling by(const std::string& op, const std::string& attributes = "") {
        return [=](OnnxBuilder& graph) { return graph.node(op, {"h"}, "y", attributes); };
    }
    static std::string number(OnnxBuilder& graph, float value) {
        return graph.constant(fmt::format("n{}", value), {}, {value});
    }
    static std::string geluByErf(OnnxBuilder& graph) {
        graph.node("Erf", {graph.node("Div", {"h", number(graph, 1.4142135F)}, "a")}, "b");
        graph.node("Mul", {"h", graph.node("Add", {"b", number(graph, 1)}, "c")}, "d");
        return graph.node("Mul", {"d", number(graph, 0.5F)}, "y");
    }
    static std::string geluByTanh(OnnxBuilder& graph) {
        graph.node("Mul", {graph.node("Pow", {"h", number(graph, 3)}, "a"), number(graph, 0.044715F)}, "b");
        graph.node("Mul", {graph.node("Add", {"h", "b"}, "c"), number(graph, 0.7978846F)}, "d");
        graph.node("Add", {graph.node("Tanh", {"d"}, "e"), number(graph, 1)}, "f");
        return graph.node("Mul", {graph.node("Mul", {"h", number(graph, 0.5F)}, "g"), "f"}, "y");
    }
    static Spelling swishOf(float steepness) {
        return [=](OnnxBuilder& graph) {
            graph.node("Sigmoid", {graph.node("Mul", {"h", number(graph, steepness)}, "a")}, "b");
            return graph.node("Mul", {"h", "b"}, "y");
        };
    }
    static Spelling clipTo(float high) {
        return
            [=](OnnxBuilder& graph) { return graph.node("Clip", {"h", number(graph, 0), number(graph, high)}, "y"); };
    }

    // These write two dense layers, with something after the first.

    std::filesystem::path onnx(const Spelling& spelling, const std::string& op = "Gemm",
                               const std::string& attributes = "") {
        OnnxBuilder graph;
        const std::string transposing = onnxAttribute("transB", 1);
        graph.node(op, {"x", graph.constant("u", {12, 8}, first.values)}, "h", transposing + attributes);
        graph.node("Gemm", {spelling(graph), graph.constant("v", {8, 12}, second.values)}, "z", transposing);
        return folder.write(fmt::format("{}.onnx", ++m_run), graph.file());
    }
    std::filesystem::path ncnn(const std::string& fused, const std::string& between = "Noop n 1 1 h y") {
        const std::string name = std::to_string(++m_run);
        folder.write(name + ".bin", u32(0) + floats(first.values) + u32(0) + floats(second.values));
        return folder.write(name + ".param", ncnnParam({"Input in 0 1 x", "InnerProduct h 1 1 x h 0=12 2=96 " + fused,
                                                        between, "InnerProduct z 1 1 y z 0=8 2=96"}));
    }
    std::filesystem::path tflite(int fused) {
        constexpr int kFullyConnected = 9;
        return folder.write(fmt::format("{}.tflite", ++m_run),
                            tfliteModelOf({{.name = "x"},
                                           {.name = "u", .shape = {12, 8}, .data = floats(first.values)},
                                           {.name = "h"},
                                           {.name = "v", .shape = {8, 12}, .data = floats(second.values)},
                                           {.name = "z"}},
                                          {{kFullyConnected, {0, 1}, {2}, fused}, {kFullyConnected, {2, 3}, {4}}}));
    }
    std::filesystem::path openVino(const std::string& type, const std::string& data = "") {
        OpenVinoModel graph;
        const auto dense = [&](int input, const std::string& name, const Weights& weight) {
            const int constant = graph.constant(name, "f32", {weight.rows, weight.columns}, floats(weight.values));
            return graph.layer("MatMul", {input, constant}, R"(transpose_b="true")", {}, "", name == "u" ? "h" : "z");
        };
        dense(graph.layer(type, {dense(graph.input(), "u", first)}, data), "v", second);
        const std::string name = std::to_string(++m_run);
        folder.write(name + ".bin", graph.weights);
        return folder.write(name + ".xml", graph.xml());
    }
    std::filesystem::path model(const std::string& config, const Tensors& tensors = {}) {
        const std::string run = std::to_string(++m_run);
        folder.write(run + "/config.json", "{" + config + "}");
        const Tensors usual{first.named("mlp.fc1.weight"), second.named("mlp.fc2.weight")};
        return folder.write(run + "/model.safetensors", safetensorsFile(tensors.empty() ? usual : tensors));
    }

    /// The first failure, "ok", or "unchecked".
    static std::string verdict(const std::filesystem::path& reference, const std::filesystem::path& other) {
        const Audit result = runAudit(openCheckpoint(reference), openCheckpoint(other), {});
        if (result.ok()) return result.settings.empty() ? "unchecked" : "ok";
        return textOf(result).substr(0, textOf(result).find('\n'));
    }
    static std::string failure(const std::string& is, const std::string& was) {
        return fmt::format("fail h.activation is {}, but the reference's activation is {}", is, was);
    }

    const Weights first = Weights::random(12, 8, 1);
    const Weights second = Weights::random(8, 12, 2);

private:
    int m_run = 0;
};

TEST_F(Activations, AGeluPassesHoweverItIsSpelled) {
    const auto reference = onnx(geluByErf);
    for (const auto& other :
         {onnx(geluByTanh), onnx(by("Gelu")), onnx(by("FastGelu")), openVino("Gelu"), ncnn("", "GELU g 1 1 h y")})
        EXPECT_EQ(verdict(reference, other), "ok") << other;
}

TEST_F(Activations, AnotherFunctionFailsByItsName) {
    const auto reference = onnx(geluByErf);
    EXPECT_EQ(verdict(reference, onnx(swishOf(1.702F))), failure("a quick GELU", "a GELU"));
    EXPECT_EQ(verdict(reference, onnx(swishOf(1))), failure("a SiLU", "a GELU"));
    EXPECT_EQ(verdict(reference, openVino("HSwish")), failure("a hard swish", "a GELU"));
    EXPECT_EQ(verdict(reference, onnx(by("Identity"))), failure("missing", "a GELU"));
    EXPECT_EQ(verdict(onnx(by("Identity")), reference), failure("a GELU", "missing"));
}

TEST_F(Activations, FusedOnesCount) {
    const auto relu = onnx(by("Relu"));
    const auto fusing = [&](const std::string& name) {
        return onnx(by("Identity"), "FusedGemm", onnxTextAttribute("activation", name));
    };
    for (const auto& other : {tflite(1), ncnn("9=1"), fusing("Relu")}) EXPECT_EQ(verdict(relu, other), "ok") << other;
    for (const auto& other :
         {tflite(3), ncnn("9=3 -23310=2,0.0,6.0"), ncnn("9=3 10=0.0,6.0"), openVino("Clamp", R"(min="0" max="6")")}) {
        EXPECT_EQ(verdict(onnx(clipTo(6)), other), "ok") << other;
        EXPECT_EQ(verdict(relu, other), failure("a ReLU6", "a ReLU")) << other;
    }
    EXPECT_EQ(verdict(relu, tflite(0)), failure("missing", "a ReLU"));
    EXPECT_EQ(verdict(relu, fusing("Tanh")), failure("tanh", "a ReLU"));
    EXPECT_EQ(verdict(relu, fusing("Softsign")), "unchecked");
}

TEST_F(Activations, TheirSettingsCount) {
    const auto leaky = onnx(by("LeakyRelu", onnxFloatAttribute("alpha", 0.1F)));
    EXPECT_EQ(verdict(leaky, ncnn("9=2 -23310=1,0.1")), "ok");
    EXPECT_EQ(verdict(leaky, ncnn("", "ReLU r 1 1 h y 0=0.2")),
              failure("a leaky ReLU with a slope of 0.2", "a leaky ReLU with a slope of 0.1"));
    // ONNX's default slope is 0.2, and PyTorch's is 1/6.
    EXPECT_EQ(verdict(onnx(by("HardSigmoid", onnxFloatAttribute("alpha", 1.0F / 6))), openVino("HSigmoid")), "ok");
    EXPECT_EQ(verdict(openVino("HSigmoid"), onnx(by("HardSigmoid"))),
              failure("a clamp between -2.5 and 2.5", "a hard sigmoid"));
}

TEST_F(Activations, AShiftMayBePartOfOne) {
    const auto spelledOut = onnx([](OnnxBuilder& graph) {
        graph.node("Clip", {graph.node("Add", {"h", number(graph, 3)}, "a"), number(graph, 0), number(graph, 6)}, "b");
        return graph.node("Div", {"b", "n6"}, "y");
    });
    EXPECT_EQ(verdict(spelledOut, openVino("HSigmoid")), "ok");
    EXPECT_EQ(verdict(spelledOut, openVino("Sigmoid")), failure("a sigmoid", "a hard sigmoid"));
}

TEST_F(Activations, OneAfterASumBelongsToTheLayer) {
    const auto afterSum = [](const std::string& op) {
        return [=](OnnxBuilder& graph) { return graph.node(op, {graph.node("Add", {"x", "h"}, "a")}, "y"); };
    };
    EXPECT_EQ(verdict(onnx(afterSum("Relu")), onnx(afterSum("Identity"))), failure("missing", "a ReLU"));
}

TEST_F(Activations, DoubtIsNoFailure) {
    const auto relu = onnx(by("Relu"));
    EXPECT_EQ(verdict(relu, onnx(by("SomeonesActivation"))), "unchecked");
    // A quantiser may have cut a limit down to the range that it saw.
    const auto clampTo = [&](bool quantises) {
        return onnx([&](OnnxBuilder& graph) {
            const std::string limit =
                quantises ? graph.node("DequantizeLinear", {graph.codes("q", "\x20"), number(graph, 0.1F)}, "l")
                          : number(graph, 4);
            return graph.node("Min", {graph.node("Relu", {"h"}, "a"), limit}, "y");
        });
    };
    EXPECT_TRUE(runAudit(openCheckpoint(clampTo(false)), openCheckpoint(clampTo(true)), {}).settings.empty());
}

TEST_F(Activations, TheRangeOfCodesMayStandForAClampAndNothingElse) {
    const auto quantised = onnx([](OnnxBuilder& graph) {
        return graph.node("DequantizeLinear", {graph.node("QuantizeLinear", {"h", number(graph, 2)}, "a"), "n2"}, "y");
    });
    EXPECT_EQ(verdict(onnx(by("Relu")), quantised), "ok");
    EXPECT_EQ(verdict(onnx(by("Gelu")), quantised), failure("missing", "a GELU"));
}

TEST_F(Activations, TheLastLayerKeepsItsOwn) {
    const auto endingIn = [&](const std::string& op) {
        OnnxBuilder graph;
        graph.node(op, {graph.node("MatMul", {"x", graph.constant("u", {12, 8}, first.values)}, "h")}, "y");
        return folder.write(op + ".onnx", graph.file());
    };
    EXPECT_EQ(verdict(endingIn("Sigmoid"), endingIn("Softmax")), failure("a softmax or exp", "a sigmoid"));
    EXPECT_EQ(verdict(endingIn("Sigmoid"), endingIn("Identity")), failure("missing", "a sigmoid"));
}

TEST_F(Activations, AFusedGateKeepsItsOwnOnItsHalf) {
    const auto gating = [&](const std::string& left, const std::string& right) {
        return onnx([&](OnnxBuilder& graph) {
            graph.node(right, {graph.node("Slice", {"h", number(graph, 6)}, "b")}, "d");
            graph.node(left, {graph.node("Slice", {"h", number(graph, 0)}, "a")}, "c");
            return graph.node("Mul", {"c", "d"}, "y");
        });
    };
    const auto reference = gating("Swish", "Identity");
    EXPECT_EQ(verdict(reference, gating("Swish", "Identity")), "ok");
    EXPECT_EQ(verdict(reference, gating("Identity", "Identity")), failure("missing", "a SiLU"));
    EXPECT_EQ(verdict(reference, gating("Identity", "Swish")), failure("a SiLU on its second half", "a SiLU"));
}

TEST_F(Activations, ASquaredReluMayBeTakenApart) {
    const auto squaring = [&](const std::vector<std::string>& ops) {
        return onnx([&](OnnxBuilder& graph) {
            const std::string two = number(graph, 2);
            std::string value = "h";
            for (const std::string& op : ops)
                value = graph.node(op, op.ends_with("Linear") ? std::vector{value, two} : std::vector{value}, op);
            return graph.node("Pow", {value, two}, "y");
        });
    };
    EXPECT_EQ(verdict(squaring({"Relu"}), squaring({"Relu", "ReorderOutput"})), "ok");
    EXPECT_EQ(verdict(squaring({"Relu"}), squaring({"QuantizeLinear", "DequantizeLinear"})), "ok");
    // The square of 1 is 1/64 of the square of 8.
    EXPECT_EQ(verdict(squaring({"Relu"}), squaring({})),
              failure("a function that rises from -1 to 0, 1 and 8 in the ratios -0.0156 : 0.0156 : 0.984",
                      "a squared ReLU"));
}

TEST_F(Activations, TheLastOfAListOfLayersNeedsNone) {
    OnnxBuilder graph;
    const Weights last = Weights::random(12, 8, 3);
    for (const auto& [name, weight] : {std::pair("u", first), {"v", second}, {"w", last}}) {
        graph.then("MatMul", {graph.constant(name, {weight.columns, weight.rows}, weight.transposed().values)});
        graph.then(weight.values == last.values ? "Sigmoid" : "Relu", {});
    }
    const Tensors layers{first.named("head.0.weight"), second.named("head.1.weight"), last.named("head.2.weight")};
    EXPECT_EQ(verdict(model(R"("hidden_act": "relu")", layers), folder.write("head.onnx", graph.file())), "unchecked");
}

TEST_F(Activations, AGraphMustHaveTheConfigsOne) {
    const auto gelu = model(R"("hidden_act": "gelu_new")");
    EXPECT_EQ(verdict(gelu, onnx(geluByTanh)), "ok");
    EXPECT_EQ(verdict(gelu, tflite(1)),
              "fail mlp.fc1.activation is a ReLU, but the reference's hidden_act is gelu_new");
    EXPECT_EQ(verdict(tflite(1), gelu),
              "fail hidden_act is gelu_new, but the reference's mlp.fc1.activation is a ReLU");
    EXPECT_EQ(verdict(model(R"("hidden_act": "gelu", "vision_config": {"hidden_act": "relu"})"), tflite(1)), "ok");
    EXPECT_EQ(verdict(model(R"("feed_forward_proj": "gated-gelu")"), onnx(geluByErf)), "ok");
    EXPECT_EQ(verdict(model(R"("projector_hidden_act": "gelu")"), tflite(1)), "unchecked");
    EXPECT_EQ(verdict(model(R"("hidden_act": "xielu")"), tflite(1)), "unchecked");
}

TEST_F(Activations, EachBlockMustHaveIt) {
    const auto verdictWith = [&](const std::array<std::string, 3>& ops) {
        OnnxBuilder graph;
        Tensors tensors;
        for (unsigned block = 0; block < ops.size(); ++block) {
            const Weights weight = Weights::random(8, 8, block + 1);
            tensors.push_back(weight.named(fmt::format("h.{}.mlp.gate_up_proj.weight", block)));
            const std::string gate = fmt::format("gate{}", block);
            graph.then("MatMul", {graph.constant(fmt::format("w{}", block), {8, 8}, weight.transposed().values)});
            graph.node(ops.at(block), {graph.node("Slice", {graph.latest()}, gate)}, gate + "d");
            graph.then("Slice", {}).then("Mul", {gate + "d"});
        }
        return verdict(model(R"("hidden_act": "silu")", tensors),
                       folder.write(ops[0] + ops[2] + ".onnx", graph.file()));
    };
    EXPECT_EQ(verdictWith({"Swish", "Swish", "Swish"}), "ok");
    EXPECT_EQ(
        verdictWith({"Swish", "Relu", "Relu"}),
        "fail h.1.mlp.gate_up_proj.activation is a ReLU (as in 1 more layer), but the reference's hidden_act is silu");
}

TEST_F(Activations, AGeluMayMultiplyWhereAnotherDivides) {
    const auto multiplying = onnx([](OnnxBuilder& graph) {
        graph.node("Erf", {graph.node("Mul", {"h", number(graph, 0.70710678F)}, "a")}, "b");
        graph.node("Mul", {"h", graph.node("Add", {"b", number(graph, 1)}, "c")}, "d");
        return graph.node("Cast", {graph.node("Identity", {graph.node("Mul", {"d", number(graph, 0.5F)}, "e")}, "f")},
                          "y");
    });
    EXPECT_EQ(verdict(onnx(geluByErf), multiplying), "ok");
}

TEST_F(Activations, CodesBelowZeroCannotStandForARelu) {
    const auto withZeroAt = [&](const std::string& code) {
        return onnx([&](OnnxBuilder& graph) {
            graph.node("QuantizeLinear", {"h", number(graph, 2), graph.codes("zero", code)}, "a");
            return graph.node("DequantizeLinear", {"a", "n2", "zero"}, "y");
        });
    };
    EXPECT_EQ(verdict(onnx(by("Relu")), withZeroAt("\x80")), "ok");
    EXPECT_EQ(verdict(onnx(by("Relu")), withZeroAt("\x05")), failure("missing", "a ReLU"));
    const auto hardTanh =
        onnx([](OnnxBuilder& graph) { return graph.node("Clip", {"h", number(graph, -1), number(graph, 1)}, "y"); });
    EXPECT_EQ(verdict(hardTanh, withZeroAt("\x05")), "ok");

    const auto reachingDownTo = [&](float lowest) {
        OpenVinoModel graph;
        const int product =
            graph.layer("MatMul", {graph.input(), graph.constant("u", "f32", {12, 8}, floats(first.values))},
                        R"(transpose_b="true")", {}, "", "h");
        const int low = graph.constant("low", "f32", {1}, floats({lowest}));
        const int high = graph.constant("high", "f32", {1}, floats({4}));
        graph.layer("MatMul",
                    {graph.layer("FakeQuantize", {product, low, high, low, high}),
                     graph.constant("v", "f32", {8, 12}, floats(second.values))},
                    R"(transpose_b="true")");
        folder.write(fmt::format("q{}.bin", lowest), graph.weights);
        return folder.write(fmt::format("q{}.xml", lowest), graph.xml());
    };
    EXPECT_EQ(verdict(onnx(by("Relu")), reachingDownTo(0)), "ok");
    EXPECT_EQ(verdict(onnx(by("Relu")), reachingDownTo(-4)), failure("missing", "a ReLU"));
}

TEST_F(Activations, TfliteGivesTheRangeOfCodesWithTheirTensor) {
    constexpr int kFullyConnected = 9;
    constexpr int kQuantize = 114;
    constexpr int kInt8 = 9;
    const auto withZeroAt = [&](std::int64_t code) {
        return folder.write(
            fmt::format("q{}.tflite", code),
            tfliteModelOf({{.name = "x"},
                           {.name = "u", .shape = {12, 8}, .data = floats(first.values)},
                           {.name = "h"},
                           {.name = "q", .type = kInt8, .scales = {0.1F}, .zeroPoints = {code}},
                           {.name = "v", .shape = {8, 12}, .data = floats(second.values)},
                           {.name = "z"}},
                          {{kFullyConnected, {0, 1}, {2}}, {kQuantize, {2}, {3}}, {kFullyConnected, {3, 4}, {5}}}));
    };
    EXPECT_EQ(verdict(tflite(1), withZeroAt(-128)), "ok");
    EXPECT_EQ(verdict(tflite(1), withZeroAt(-20)), failure("missing", "a ReLU"));
}

TEST_F(Activations, TfliteMaySpellAHardSwishWithATwinOfItsLayer) {
    constexpr int kFullyConnected = 9;
    constexpr int kMul = 18;
    constexpr int kRelu6 = 3;
    const Weights bias = Weights::random(1, 12, 3);
    const auto spelled = [&](float shift, float factor) {
        const Weights shifted = changed(bias, [&](float value, auto, auto) { return value + shift; });
        const Weights next = changed(second, [&](float value, auto, auto) { return value * factor; });
        return folder.write(fmt::format("{}-{}.tflite", shift, factor),
                            tfliteModelOf({{.name = "x"},
                                           {.name = "u", .shape = {12, 8}, .data = floats(first.values)},
                                           {.name = "b", .shape = {12}, .data = floats(bias.values)},
                                           {.name = "c", .shape = {12}, .data = floats(shifted.values)},
                                           {.name = "h"},
                                           {.name = "clamped"},
                                           {.name = "y"},
                                           {.name = "v", .shape = {8, 12}, .data = floats(next.values)},
                                           {.name = "z"}},
                                          {{kFullyConnected, {0, 1, 2}, {4}},
                                           {kFullyConnected, {0, 1, 3}, {5}, kRelu6},
                                           {kMul, {4, 5}, {6}},
                                           {kFullyConnected, {6, 7}, {8}}}));
    };
    const auto reference = [&](const std::string& op) {
        return onnx([&](OnnxBuilder& graph) {
            return graph.node(op, {graph.node("Add", {"h", graph.constant("b", {12}, bias.values)}, "a")}, "y");
        });
    };
    EXPECT_EQ(verdict(reference("HardSwish"), spelled(3, 1 / 6.0F)), "ok");
    EXPECT_EQ(verdict(spelled(3, 1 / 6.0F), reference("HardSwish")), "ok");
    EXPECT_TRUE(verdict(reference("HardSwish"), spelled(1, 1 / 6.0F)).starts_with("fail"));
    EXPECT_TRUE(verdict(reference("HardSwish"), spelled(3, 0.5F)).starts_with("fail"));
    EXPECT_EQ(verdict(reference("Swish"), spelled(3, 1 / 6.0F)), failure("a hard swish", "a SiLU"));
}

TEST_F(Activations, APreluThatIsSpelledWithTwoRelusHasItsSlopesNegated) {
    const Weights slopes = positive(12, 3);
    const auto reference = onnx(
        [&](OnnxBuilder& graph) { return graph.node("PRelu", {"h", graph.constant("s", {12}, slopes.values)}, "y"); });
    const auto spelled = [&](float sign) {
        return onnx([&](OnnxBuilder& graph) {
            const Weights held = changed(slopes, [&](float value, auto, auto) { return sign * value; });
            graph.node(
                "Mul",
                {graph.node("Relu", {graph.node("Neg", {"h"}, "a")}, "b"), graph.constant("t", {12}, held.values)},
                "c");
            return graph.node("Add", {graph.node("Relu", {"h"}, "d"), "c"}, "y");
        });
    };
    EXPECT_EQ(verdict(reference, spelled(-1)), "unchecked");
    EXPECT_EQ(verdict(spelled(-1), spelled(-1)), "unchecked");
    EXPECT_TRUE(verdict(reference, spelled(1)).starts_with("fail s:"));
}

}  // namespace
}  // namespace layoutscope::auditing
