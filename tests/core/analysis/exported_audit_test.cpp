// Audits of what exporters do to a model besides folding its BatchNorms, and of constants that a graph misuses.

#include <fmt/core.h>

#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

TEST_F(Auditing, AConstantMustBeReadAndInItsOwnRole) {
    Tensors norm;
    std::string constants;
    for (unsigned seed = 0; const std::string leaf : {"weight", "bias", "running_mean", "running_var"}) {
        const Weights values = Weights::random(1, 16, ++seed);
        norm.push_back(values.vector("bn." + leaf));
        constants += onnxInitializer("bn." + leaf, 1, {16}, floats(values.values));
    }
    const auto findingsWith = [&](const std::vector<std::string>& inputs) {
        return textOf(
            auditFiles(safetensorsFile(norm), onnxModelOf(constants + onnxNode("BatchNormalization", inputs, {"y"}))));
    };
    EXPECT_TRUE(findingsWith({"x", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"}).starts_with("ok"));
    EXPECT_CONTAINS(findingsWith({"x", "bn.weight", "bn.bias", "bn.running_var", "bn.running_mean"}),
                    "fail bn.running_mean: unchanged, but read by the graph as the variance");
    EXPECT_CONTAINS(findingsWith({"x", "bn.weight", "", "bn.running_mean", "bn.running_var"}),
                    "fail bn.bias: unchanged, but read by no operator");
}

TEST_F(Auditing, LayersWithNoNamesMustRunInTheirTurn) {
    const std::array<std::string, 7> layers{"h.0.first", "h.0.second", "h.1.first", "h.1.second",
                                            "h.2.first", "h.2.second", "last"};
    Tensors model;
    for (unsigned i = 0; i < layers.size(); ++i)
        model.push_back(Weights::random(8, 8, i).named(layers.at(i) + ".weight"));
    const auto failing = [&](const std::array<unsigned, 7>& order) {
        OpenVinoModel graph;
        int x = graph.input();
        for (const unsigned i : order)
            x = graph.layer("MatMul", {x, graph.constant(std::string(1, static_cast<char>('a' + x)), "f32", {8, 8},
                                                         floats(Weights::random(8, 8, i).transposed().values))});
        folder.write("m.bin", graph.weights);
        return failingIn(runAudit(openCheckpoint(folder.write("m.safetensors", safetensorsFile(model))),
                                  openCheckpoint(folder.write("m.xml", graph.xml()))));
    };
    EXPECT_EQ(failing({0, 1, 2, 3, 4, 5, 6}), "");
    EXPECT_EQ(failing({0, 1, 3, 2, 4, 5, 6}), "h.1.first.weight h.1.second.weight ");
    EXPECT_EQ(failing({0, 1, 2, 3, 4, 6, 5}), "h.2.second.weight last.weight ");
}

TEST_F(Auditing, NncfMayShiftTheBiasOfAQuantisedLayerALittle) {
    const Weights weight = Weights::random(32, 16, 1);
    const Weights bias = Weights::random(1, 32, 2);
    const auto textOfBias = [&](const Weights& shifted, const std::string& settings) {
        const Tensors quantised = weight.asScaledInt8("", 1, 16);
        OpenVinoModel graph;
        const int codes = graph.layer("Convert", {graph.constant("a", "i8", {32, 16}, quantised[0].data)});
        const int values = graph.layer("Multiply", {codes, graph.constant("s", "f32", {32, 1}, quantised[1].data)});
        const int product = graph.layer("MatMul", {graph.input(), values}, R"(transpose_b="true")");
        graph.layer("Add", {product, graph.constant("b", "f32", {1, 32}, floats(shifted.values))});
        std::string xml = graph.xml();
        xml.insert(xml.rfind("</net>"),
                   "<rt_info><nncf><quantization>" + settings + "</quantization></nncf></rt_info>");
        folder.write("m.bin", graph.weights);
        const std::string model = safetensorsFile({weight.named("fc.weight"), bias.vector("fc.bias")});
        return textOf(
            runAudit(openCheckpoint(folder.write("m.safetensors", model)), openCheckpoint(folder.write("m.xml", xml))));
    };
    const auto textWith = [&](float shift, const std::string& settings) {
        return textOfBias(changed(bias, [&](float value, auto, auto i) { return value + (i % 2 ? shift : -shift); }),
                          settings);
    };
    const std::string corrects = R"(<fast_bias_correction value="True"/>)";
    const std::string leaves = R"(<advanced_parameters value="{'disable_bias_correction': True}"/>)";
    EXPECT_TRUE(textWith(0.02F, corrects).starts_with("ok"));
    EXPECT_CONTAINS(textWith(0.02F, corrects), "corrected from sample data");
    EXPECT_EQ(textWith(0, corrects).find("corrected"), std::string::npos);
    // The RMS of the bias is near 0.58.
    EXPECT_TRUE(textWith(0.1F, corrects).starts_with("ok"));
    EXPECT_TRUE(textWith(0.2F, corrects).starts_with("fail fc.bias"));
    const auto passes = [&](const auto& change) {
        return textOfBias(changed(bias, change), corrects).starts_with("ok");
    };
    EXPECT_TRUE(passes([](float value, auto, auto i) { return value + (i == 7 ? 0.15F : i % 2 ? 0.03F : -0.03F); }));
    EXPECT_FALSE(passes([](float value, auto, auto i) { return value + (i == 7 ? 0.15F : 0); }));
    EXPECT_FALSE(passes([](float value, auto, auto) { return value * 1.1F; }));
    EXPECT_FALSE(passes([](float value, auto, auto) { return value + 0.06F; }));
    EXPECT_FALSE(passes([](float value, auto, auto i) { return value + (i == 7 ? 0.4F : i % 2 ? 0.01F : -0.01F); }));
    EXPECT_TRUE(textWith(0.02F, "").starts_with("fail fc.bias"));
    EXPECT_TRUE(textWith(0.02F, leaves + corrects).starts_with("fail fc.bias"));
}

/// A chain of products that applies the layers in that order, through constants that bear their names.
std::string chainOf(const std::vector<std::string>& layers, const std::vector<unsigned>& order) {
    std::string graph;
    std::string x = "x";
    for (const unsigned i : order) {
        const std::string weight = layers.at(i) + ".weight";
        graph += onnxInitializer(weight, 1, {8, 8}, floats(Weights::random(8, 8, i).transposed().values)) +
                 onnxNode("MatMul", {x, weight}, {x + "x"});
        x += "x";
    }
    return onnxModelOf(graph);
}

std::string checkpointOf(const std::vector<std::string>& layers) {
    Tensors model;
    for (unsigned i = 0; i < layers.size(); ++i) model.push_back(Weights::random(8, 8, i).named(layers[i] + ".weight"));
    return safetensorsFile(model);
}

TEST_F(Auditing, ConstantsThatKeptTheirNamesMustRunInTheirTurnToo) {
    const std::vector<std::string> layers{"stem",  "h.0.a", "h.0.b", "h.1.a", "h.1.b",
                                          "h.2.a", "h.2.b", "h.3.a", "h.3.b", "last"};
    const auto failing = [&](const std::vector<unsigned>& order) {
        return failingIn(auditFiles(checkpointOf(layers), chainOf(layers, order)));
    };
    EXPECT_EQ(failing({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}), "");
    EXPECT_EQ(failing({0, 1, 2, 4, 3, 5, 6, 7, 8, 9}), "h.1.a.weight h.1.b.weight ");
    EXPECT_EQ(failing({0, 5, 2, 3, 4, 1, 6, 7, 8, 9}), "h.0.a.weight h.2.a.weight ");
    EXPECT_EQ(failing({8, 1, 2, 3, 4, 5, 6, 7, 0, 9}), "h.3.b.weight stem.weight ");
    EXPECT_EQ(failing({0, 9, 2, 3, 4, 5, 6, 7, 8, 1}), "h.0.a.weight last.weight ");
}

TEST_F(Auditing, ABlockEndsBeforeTheNextBegins) {
    const std::vector<std::string> layers{"h.0.a", "h.0.b", "h.0.c", "h.1.a", "h.1.b", "h.1.c"};
    const std::string crossed = chainOf(layers, {0, 1, 3, 2, 4, 5});
    EXPECT_EQ(failingIn(auditFiles(checkpointOf(layers), crossed)), "h.0.c.weight h.1.a.weight ");
    EXPECT_EQ(failingIn(auditFiles(chainOf(layers, {0, 1, 2, 3, 4, 5}), crossed)), "h.0.c.weight h.1.a.weight ");
    EXPECT_EQ(failingIn(auditFiles(crossed, crossed)), "");
}

TEST_F(Auditing, BlocksAreFoundInsideASequenceAroundTheModel) {
    const std::vector<std::string> layers{"1.h.0.a", "1.h.0.b", "1.h.1.a", "1.h.1.b", "1.h.2.a", "1.h.2.b"};
    EXPECT_EQ(failingIn(auditFiles(checkpointOf(layers), chainOf(layers, {0, 1, 3, 2, 4, 5}))),
              "1.h.1.a.weight 1.h.1.b.weight ");
}

TEST_F(Auditing, TwoBlocksThatDisagreeAreJudgedOnlyByUsualNames) {
    const auto failing = [&](const std::string& first, const std::string& second) {
        const std::vector<std::string> layers{"h.0." + first, "h.0." + second, "h.1." + first, "h.1." + second};
        return failingIn(auditFiles(checkpointOf(layers), chainOf(layers, {0, 1, 3, 2})));
    };
    EXPECT_EQ(failing("a", "b"), "");
    EXPECT_EQ(failing("attention.output.LayerNorm", "output.LayerNorm"),
              "h.1.attention.output.LayerNorm.weight h.1.output.LayerNorm.weight ");
}

TEST_F(Auditing, ADecodersLastLayerRunsAfterTheEncoders) {
    const std::vector<std::string> layers{"encoder.last", "decoder.last"};
    EXPECT_EQ(failingIn(auditFiles(checkpointOf(layers), chainOf(layers, {0, 1}))), "");
    EXPECT_EQ(failingIn(auditFiles(checkpointOf(layers), chainOf(layers, {1, 0}))),
              "decoder.last.weight encoder.last.weight ");
}

TEST_F(Auditing, KeysBelongToTheirOwnAttentionOfABlock) {
    const std::vector<std::string> layers{"h.0.self.q",  "h.0.self.k",  "h.0.self.o",
                                          "h.0.cross.q", "h.0.cross.k", "h.0.cross.o"};
    const auto failing = [&](unsigned firstKeys, unsigned secondKeys) {
        const auto product = [&](const std::string& input, unsigned i, const std::string& output) {
            const std::string weight = layers.at(i) + ".weight";
            return onnxInitializer(weight, 1, {8, 8}, floats(Weights::random(8, 8, i).transposed().values)) +
                   onnxNode("MatMul", {input, weight}, {output});
        };
        const std::string graph = product("x", 0, "q") + product("x", firstKeys, "k") +
                                  onnxNode("Mul", {"q", "k"}, {"a"}) + product("a", 2, "y") + product("y", 3, "Q") +
                                  product("memory", secondKeys, "K") + onnxNode("Mul", {"Q", "K"}, {"A"}) +
                                  product("A", 5, "z");
        return failingIn(auditFiles(checkpointOf(layers), onnxModelOf(graph)));
    };
    EXPECT_EQ(failing(1, 4), "");
    EXPECT_EQ(failing(4, 1), "h.0.cross.k.weight h.0.self.k.weight ");
}

TEST_F(Auditing, AGruHasItsGatesInTheOrderOfItsOperator) {
    const std::array parts{Weights::random(12, 6, 1), Weights::random(12, 4, 2), Weights::random(12, 1, 3),
                           Weights::random(12, 1, 4)};
    const Tensors model{parts[0].named("gru.weight_ih_l0"), parts[1].named("gru.weight_hh_l0"),
                        parts[2].vector("gru.bias_ih_l0"), parts[3].vector("gru.bias_hh_l0")};
    const auto failing = [&](bool updateFirst) {
        const auto gates = [&](Weights weights) {
            const auto first = weights.values.begin();
            if (updateFirst) std::rotate(first, first + 4 * weights.columns, first + 8 * weights.columns);
            return floats(weights.values);
        };
        return failingIn(auditFiles(safetensorsFile(model),
                                    onnxModelOf(onnxInitializer("w", 1, {1, 12, 6}, gates(parts[0])) +
                                                onnxInitializer("r", 1, {1, 12, 4}, gates(parts[1])) +
                                                onnxInitializer("b", 1, {1, 24}, gates(parts[2]) + gates(parts[3])) +
                                                onnxNode("GRU", {"x", "w", "r", "b"}, {"y"}))));
    };
    EXPECT_EQ(failing(true), "");
    EXPECT_CONTAINS(failing(false), "gru.weight_hh_l0");
}

TEST_F(Auditing, AWeightNormIsAppliedWhereItsLengthsAreGone) {
    const Tensors model{Weights{2, 2, {3, 4, -12, 5}}.named("fc.weight_v"),
                        Weights{2, 1, {10, 6.5}}.named("fc.weight_g")};
    EXPECT_TRUE(audit(model, {Weights{2, 2, {6, 8, -6, 2.5}}.named("fc.weight")}).ok());
    EXPECT_FALSE(audit(model, {Weights{2, 2, {3, 4, -12, 5}}.named("fc.weight")}).ok());
    EXPECT_TRUE(audit(model, model).ok());
}

TEST_F(Auditing, AFactorMayMovePastABiasThatItThenScales) {
    const Weights weight = Weights::random(16, 8, 1);
    const Weights bias = Weights::random(1, 16, 2);
    const auto passes = [&](float biasFactor) {
        std::vector<float> scaled = bias.values;
        for (float& value : scaled) value *= biasFactor;
        OpenVinoModel graph;
        int x = graph.layer("MatMul",
                            {graph.input(), graph.constant("w", "f32", {8, 16}, floats(weight.transposed().values))});
        x = graph.layer("Multiply", {x, graph.constant("s", "f32", {1, 1}, floats({0.125}))});
        graph.layer("Add", {x, graph.constant("b", "f32", {1, 16}, floats(scaled))});
        folder.write("m.bin", graph.weights);
        return runAudit(openCheckpoint(folder.write(
                            "m.safetensors", safetensorsFile({weight.named("q.weight"), bias.vector("q.bias")}))),
                        openCheckpoint(folder.write("m.xml", graph.xml())))
            .ok();
    };
    EXPECT_TRUE(passes(0.125));
    EXPECT_FALSE(passes(0.25));
}

TEST_F(Auditing, EachUseOfASharedWeightMustAddItsOwnBias) {
    const std::array weights{Weights::random(16, 16, 1), Weights::random(16, 16, 2)};
    const std::array biases{Weights::random(1, 16, 3), Weights::random(1, 16, 4)};
    const auto passes = [&](bool crossed) {
        Tensors model;
        std::string graph;
        std::string x = "x";
        for (const int layer : {0, 1})
            graph += onnxInitializer(layer == 0 ? "p" : "q", 1, {16, 16}, floats(weights[layer].transposed().values));
        for (int i = 0; i < 4; ++i) {
            const std::string name = "blocks." + std::to_string(i / 2) + (i % 2 == 0 ? ".left" : ".right");
            model.insert(model.end(), {weights[i % 2].named(name + ".weight"), biases[i % 2].vector(name + ".bias")});
            const std::string bias(i + 1, 'b');
            graph += onnxInitializer(bias, 1, {16}, floats(biases[(i + (crossed ? 1 : 0)) % 2].values));
            graph += onnxNode("Gemm", {x, i % 2 == 0 ? "p" : "q", bias}, {x + "x"});
            x += "x";
        }
        return auditFiles(safetensorsFile(model), onnxModelOf(graph)).ok();
    };
    EXPECT_TRUE(passes(false));
    EXPECT_FALSE(passes(true));
}

TEST_F(Auditing, NncfMayClipFarOnlyIfItSaysThatItEstimatedScales) {
    // The codes 0 to 15 with a zero point of 8, for weights that lie on them but for one that is 3 steps past the end.
    Weights weight{4, 32, {}};
    std::string codes;
    for (int i = 0; i < 128; ++i) weight.values.push_back(static_cast<float>(i % 16 - 8));
    for (int i = 0; i < 8; ++i) codes += "\x10\x32\x54\x76\x98\xBA\xDC\xFE";
    weight.values[0] = -11;
    OpenVinoModel graph;
    const int levels = graph.layer("Subtract", {graph.layer("Convert", {graph.constant("w", "u4", {4, 32}, codes)}),
                                                graph.constant("z", "f32", {1, 1}, floats({8}))});
    const int scaled = graph.layer("Multiply", {levels, graph.constant("s", "f32", {4, 1}, floats({1, 1, 1, 1}))});
    graph.layer("MatMul", {graph.input(), scaled}, R"(transpose_b="true")");
    folder.write("m.bin", graph.weights);
    const auto passes = [&](const std::string& setting) {
        std::string xml = graph.xml();
        xml.insert(xml.find("</net>"),
                   "<rt_info><nncf><weight_compression><" + setting + "/></weight_compression></nncf></rt_info>");
        return runAudit(openCheckpoint(folder.write("m.safetensors", safetensorsFile({weight.named("fc.weight")}))),
                        openCheckpoint(folder.write("m.xml", xml)))
            .ok();
    };
    EXPECT_FALSE(passes(R"(scale_estimation value="False")"));
    EXPECT_TRUE(passes(R"(scale_estimation value="True")"));
    EXPECT_TRUE(passes(R"(gptq value="True")"));
}

TEST_F(Auditing, TwoConfigsMustAgreeAndAHeadMustServeItsEmbedding) {
    const SampleTensor table = Weights::random(40, 8, 1).named("model.embed_tokens.weight");
    const SampleTensor head = Weights::random(40, 8, 2).named("lm_head.weight");
    const auto passes = [&](const Tensors& before, const std::string& first, const Tensors& after,
                            const std::string& second) {
        for (const auto& [name, tensors, keys] : {std::tuple("a", before, first), {"b", after, second}}) {
            folder.write(fmt::format("{}/model.safetensors", name), safetensorsFile(tensors));
            folder.write(fmt::format("{}/config.json", name),
                         R"({"architectures": ["LlamaForCausalLM"], )" + keys + "}");
        }
        return runAudit(openCheckpoint(folder.path() / "a"), openCheckpoint(folder.path() / "b")).ok();
    };
    const std::string tied = R"("tie_word_embeddings": true)";
    EXPECT_TRUE(passes({table}, tied, {table}, tied + R"(, "use_cache": false)"));
    EXPECT_FALSE(passes({table}, tied, {table}, R"("tie_word_embeddings": false)"));
    EXPECT_FALSE(passes({table}, R"("hidden_act": "silu")", {table}, R"("hidden_act": "gelu")"));
    EXPECT_FALSE(passes({table}, R"("rope_scaling": {"rope_type": "llama3"})", {table}, R"("rope_scaling": null)"));
    EXPECT_FALSE(passes({table}, R"("head_dim": 8, "partial_rotary_factor": 0.5)", {table},
                        R"("head_dim": 8, "partial_rotary_factor": 1)"));
    const SampleTensor grown = Weights::random(40, 8, 1).above(Weights::random(4, 8, 3)).named(table.name);
    EXPECT_FALSE(passes({table, head}, R"("vocab_size": 40)", {grown, head}, R"("vocab_size": 44)"));
}

TEST_F(Auditing, DigitsInAHashAreNoLayerNumbers) {
    Tensors before;
    Tensors after;
    for (unsigned layer = 0; layer < 40; ++layer) {
        before.push_back(Weights::random(8, 8, layer).named(fmt::format("layers.{}.weight", layer)));
        after.push_back(
            Weights::random(8, 8, layer).named(layer < 2 ? fmt::format("f{}", 8 - layer) : std::string(layer, 'e')));
    }
    EXPECT_EQ(failingIn(audit(before, after)), "");
}

TEST_F(Auditing, TwoOutputsThatSwappedNamesAreCalledSo) {
    const Weights boxes = Weights::random(30, 4, 1);
    const Weights scores = Weights::random(30, 2, 2);
    EXPECT_CONTAINS(
        textOf(audit({boxes.named("out0"), scores.named("out1")}, {scores.vector("out0"), boxes.vector("out1")})),
        "fail 2 out tensors swapped with another tensor");
}

TEST_F(Auditing, EveryLayerIsSpreadOverTheRanksAlike) {
    Tensors whole;
    for (unsigned layer = 0; layer < 3; ++layer)
        whole.push_back(Weights::random(8, 8, layer).named(fmt::format("layers.{}.mix.weight", layer)));
    const auto failing = [&](unsigned byColumns) {
        for (int rank = 0; rank < 2; ++rank) {
            Tensors shards;
            for (unsigned layer = 0; layer < 3; ++layer) {
                const Weights weights =
                    layer == byColumns ? Weights::random(8, 8, layer).transposed() : Weights::random(8, 8, layer);
                const auto first = weights.values.begin() + 32L * rank;
                const Weights half{4, 8, {first, first + 32}};
                shards.push_back((layer == byColumns ? half.transposed() : half).named(whole[layer].name));
            }
            folder.write(fmt::format("ranks/rank{}.safetensors", rank), safetensorsFile(shards));
        }
        return failingIn(runAudit(openCheckpoint(folder.write("whole", safetensorsFile(whole))),
                                  openCheckpoint(folder.path() / "ranks")));
    };
    EXPECT_EQ(failing(9), "");
    EXPECT_EQ(failing(1), "layers.1.mix.weight layers.1.mix.weight ");
}

}  // namespace
}  // namespace layoutscope::auditing
