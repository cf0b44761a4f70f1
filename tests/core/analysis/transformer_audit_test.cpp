// Audits of what converters do to attentions, norms and tables of positions. The conversions are plain loops.

#include <fmt/core.h>

#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"
#include "tests/support/runtime_samples.h"

namespace layoutscope::auditing {
namespace {

using namespace samples;

/// An ONNX graph in which no name says anything.
class NamelessGraph {
public:
    std::string constant(const Shape& shape, const std::vector<float>& values) {
        std::string name = nextName();
        m_text += onnxInitializer(name, 1, shape, floats(values));
        return name;
    }
    std::string node(const std::string& op, const std::vector<std::string>& inputs) {
        std::string name = nextName();
        m_text += onnxNode(op, inputs, {name});
        return name;
    }
    std::string dense(const std::string& input, const Weights& weight) {
        return node("MatMul", {input, constant({weight.columns, weight.rows}, weight.transposed().values)});
    }
    std::string withVector(const std::string& op, const std::string& input, const Weights& vector) {
        return node(op, {input, constant({vector.columns}, vector.values)});
    }
    [[nodiscard]] std::string file() const { return onnxModelOf(m_text); }

private:
    std::string nextName() { return std::string(++m_count, 'z'); }

    std::string m_text;
    std::size_t m_count = 0;
};

/// Blocks of a norm and an attention with one head of 16, so that the scale of its scores is 1/4.
struct SmallAttention {
    static constexpr int kBlocks = 3;
    std::map<std::string, Weights> weights;
    bool keepsNorms = true;
    bool scalesScores = true;
    bool keysFirst = false;

    static std::string nameOf(int block, const std::string& rest) { return fmt::format("h.{}.{}", block, rest); }

    SmallAttention() {
        for (unsigned seed = 0; const int block : {0, 1, 2}) {
            weights[nameOf(block, "norm.weight")] = positive(16, ++seed);
            weights[nameOf(block, "norm.bias")] = Weights::random(1, 16, ++seed);
            for (const std::string layer : {"query", "key", "value"}) {
                weights[nameOf(block, layer + ".weight")] = Weights::random(16, 16, ++seed);
                weights[nameOf(block, layer + ".bias")] = Weights::random(1, 16, ++seed);
            }
        }
    }

    /// Folds each norm into the three layers, and multiplies queries and keys by `factor`.
    [[nodiscard]] SmallAttention folded(float factor) const {
        SmallAttention result = *this;
        result.scalesScores = factor == 1;
        for (int block = 0; block < kBlocks; ++block) {
            const Weights& gamma = weights.at(nameOf(block, "norm.weight"));
            const Weights& beta = weights.at(nameOf(block, "norm.bias"));
            for (const std::string layer : {"query", "key", "value"}) {
                Weights& weight = result.weights[nameOf(block, layer + ".weight")];
                Weights& bias = result.weights[nameOf(block, layer + ".bias")];
                for (std::size_t i = 0; i < weight.values.size(); ++i) {
                    bias.values[i / 16] += weight.values[i] * beta.values[i % 16];
                    weight.values[i] *= gamma.values[i % 16];
                }
                for (Weights* each : {&weight, &bias}) *each = times(*each, layer == "value" ? 1 : factor);
            }
        }
        return result;
    }

    [[nodiscard]] std::string checkpoint() const {
        Tensors tensors;
        for (const auto& [name, each] : weights)
            tensors.push_back(each.rows == 1 ? each.vector(name) : each.named(name));
        return safetensorsFile(tensors);
    }

    [[nodiscard]] std::string onnx() const {
        NamelessGraph graph;
        std::string x = "x";
        for (int block = 0; block < kBlocks; ++block) {
            const auto at = [&](const std::string& rest) { return weights.at(nameOf(block, rest)); };
            const auto project = [&](const std::string& layer) {
                return graph.withVector("Add", graph.dense(x, at(layer + ".weight")), at(layer + ".bias"));
            };
            const std::string q = project("query");
            const std::string k = project("key");
            const std::string v = project("value");
            std::string scores =
                graph.node("MatMul", {keysFirst ? k : q, graph.node("Transpose", {keysFirst ? q : k})});
            if (scalesScores) scores = graph.node("Mul", {scores, graph.constant({}, {0.25})});
            scores = graph.node("Softmax", {scores});
            const std::string result = keysFirst ? graph.node("MatMul", {graph.node("Transpose", {v}), scores})
                                                 : graph.node("MatMul", {scores, v});
            if (keepsNorms) x = graph.withVector("Add", graph.withVector("Mul", x, at("norm.weight")), at("norm.bias"));
            x = graph.node("Add", {x, result});
        }
        return graph.file();
    }
};

TEST_F(Auditing, NamelessQueriesAndKeysAreKnownByTheirProduct) {
    const std::string model = SmallAttention().checkpoint();
    for (const bool keysFirst : {false, true}) {
        SmallAttention graph;
        graph.keysFirst = keysFirst;
        EXPECT_EQ(failingIn(auditFiles(model, graph.onnx())), "");
        for (const std::string leaf : {"weight", "bias"})
            std::swap(graph.weights["h.1.query." + leaf], graph.weights["h.1.key." + leaf]);
        const Audit swapped = auditFiles(model, graph.onnx());
        EXPECT_EQ(failingIn(swapped), "h.1.key.bias h.1.key.weight h.1.query.bias h.1.query.weight ");
        EXPECT_CONTAINS(textOf(swapped), "h.1.query.weight: transposed, but read by the graph as the key");
    }
}

TEST_F(Auditing, ANamelessGateIsKnownByItsActivation) {
    const Weights gate = Weights::random(16, 8, 1);
    const Weights up = Weights::random(16, 8, 2);
    const auto failing = [&](const Weights& activated, const Weights& plain) {
        NamelessGraph graph;
        const std::string g = graph.dense("x", activated);
        graph.node("Mul", {graph.node("Mul", {g, graph.node("Sigmoid", {g})}), graph.dense("x", plain)});
        return failingIn(
            auditFiles(safetensorsFile({gate.named("gate_proj.weight"), up.named("up_proj.weight")}), graph.file()));
    };
    EXPECT_EQ(failing(gate, up), "");
    EXPECT_EQ(failing(up, gate), "gate_proj.weight up_proj.weight ");
}

TEST_F(Auditing, AFusedGateIsWhereItsNameSaysHoweverTheGraphRunsIt) {
    const Weights gate = Weights::random(12, 8, 1);
    const Weights up = Weights::random(12, 8, 2);
    for (const bool gateRunsFirst : {true, false}) {
        NamelessGraph graph;
        const std::string first = graph.dense("x", gateRunsFirst ? gate : up);
        const std::string second = graph.dense("x", gateRunsFirst ? up : gate);
        graph.node("Mul", {graph.node("Relu", {gateRunsFirst ? first : second}), gateRunsFirst ? second : first});
        const auto passes = [&](const std::string& layer, const Weights& fused) {
            return auditFiles(safetensorsFile({fused.named(layer + ".weight")}), graph.file()).ok();
        };
        EXPECT_TRUE(passes("mlp.gate_up_proj", gate.above(up)));
        EXPECT_TRUE(passes("mlp.up_gate_proj", up.above(gate)));
        EXPECT_FALSE(passes("mlp.gate_up_proj", up.above(gate)));
        EXPECT_FALSE(passes("mlp.up_gate_proj", gate.above(up)));
    }
}

TEST_F(Auditing, EqualTablesOfPositionsMayEachBeCutToALength) {
    const Weights table = Weights::random(16, 8, 1);
    NamelessGraph graph;
    for (const std::int64_t rows : {8, 5})
        graph.node("Add", {"x", graph.constant({rows, 8}, {table.values.begin(), table.values.begin() + 8 * rows})});
    const Audit result = auditFiles(
        safetensorsFile({table.named("encoder.embed_positions.weight"), table.named("decoder.embed_positions.weight")}),
        graph.file());
    EXPECT_TRUE(result.ok()) << textOf(result);
    EXPECT_TRUE(result.unpairedOthers.empty());
}

TEST_F(Auditing, ANormAndAnAttentionsScaleMayGoIntoDenseLayers) {
    const SmallAttention model;
    folder.write("m/model.safetensors", model.checkpoint());
    folder.write("m/config.json", R"({"hidden_size": 16, "num_attention_heads": 1})");
    const auto failing = [&](const SmallAttention& graph) { return failingIn(auditModel("m", graph.onnx())); };
    for (const bool keepsNorms : {false, true}) {
        SmallAttention sound = model.folded(0.5);
        sound.keepsNorms = keepsNorms;
        EXPECT_EQ(failing(sound), "");
        for (const std::string name : {"h.0.query.weight", "h.1.value.weight", "h.2.key.bias"}) {
            for (const Weights& wrong :
                 {model.weights.at(name), times(sound.weights[name], 0), times(sound.weights[name], 2)}) {
                SmallAttention faulty = sound;
                faulty.weights[name] = wrong;
                EXPECT_EQ(failing(faulty), name + " ");
            }
        }
    }
    SmallAttention graph = model.folded(1);
    EXPECT_EQ(failing(graph), "");
    graph.weights["h.1.norm.weight"] = times(graph.weights["h.1.norm.weight"], 0);
    EXPECT_EQ(failing(graph), "h.1.norm.weight ");
    // Each of these scales the scores twice.
    EXPECT_NE(failing(model.folded(0.25)), "");
    graph = model.folded(0.5);
    graph.scalesScores = true;
    EXPECT_NE(failing(graph), "");
}

TEST_F(Auditing, BiasesThatTookInANormShowThatTheirWeightsDidNot) {
    const SmallAttention model;
    SmallAttention graph = model.folded(1);
    graph.keepsNorms = false;
    std::string unfolded;
    for (auto& [name, weights] : graph.weights) {
        if (weights.rows == 1) continue;
        weights = model.weights.at(name);
        unfolded += name + " ";
    }
    EXPECT_EQ(failingIn(auditFiles(model.checkpoint(), graph.onnx())), unfolded);
}

TEST_F(Auditing, T5MayScaleItsLastNormAndHasABiasThatNothingUses) {
    const Weights norm = positive(16, 1);
    folder.write("m/config.json", R"({"model_type": "t5"})");
    folder.write("m/model.safetensors",
                 safetensorsFile({norm.vector("decoder.final_layer_norm.weight"),
                                  Weights::random(8, 4, 2).named(
                                      "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight")}));
    for (const float factor : {1.0F, 0.25F, 0.5F}) {
        NamelessGraph graph;
        graph.withVector("Mul", "x", times(norm, factor));
        EXPECT_EQ(auditModel("m", graph.file()).ok(), factor != 0.5F) << factor;
    }
}

TEST_F(Auditing, APicturesPositionsMayBeSplitOrResized) {
    const Weights table = Weights::random(17, 8, 1);
    const std::string model =
        safetensorsFile({{"embeddings.position_embeddings", "F32", {1, 17, 8}, floats(table.values)},
                         Weights::random(1, 8, 2).named("embeddings.mask_token")});
    const std::vector<float> head(table.values.begin(), table.values.begin() + 8);
    const Weights grid{16, 8, {table.values.begin() + 8, table.values.end()}};
    const auto passesSplit = [&](const Shape& shape, const Weights& patches) {
        NamelessGraph graph;
        graph.node("Concat",
                   {graph.constant({1, 1, 8}, head), graph.node("Resize", {graph.constant(shape, patches.values)})});
        return auditFiles(model, graph.file()).ok();
    };
    EXPECT_TRUE(passesSplit({1, 16, 8}, grid));
    EXPECT_TRUE(passesSplit({16, 8}, grid));
    EXPECT_TRUE(passesSplit({1, 8, 4, 4}, grid.transposed()));
    EXPECT_FALSE(passesSplit({1, 8, 4, 4}, grid));
    EXPECT_TRUE(passesSplit({4, 4, 1, 8}, grid));
    EXPECT_FALSE(passesSplit({4, 4, 1, 8}, grid.transposed()));

    // From 4 to 2, the cubic weights are -3, 19, 19 and -3 in 32, and the one past an edge goes to the edge.
    const auto passesResized = [&](const std::array<float, 4>& first) {
        std::vector<float> rows = head;
        rows.resize(40);
        const auto weightOf = [&](int to, int from) { return first.at(to == 0 ? from : 3 - from) / 32; };
        for (int to = 0; to < 4; ++to) {
            for (int i = 0; i < 128; ++i)
                rows[8 + 8 * to + i % 8] += weightOf(to / 2, i / 32) * weightOf(to % 2, i / 8 % 4) * grid.values[i];
        }
        NamelessGraph graph;
        graph.node("Add", {"x", graph.constant({1, 5, 8}, rows)});
        return auditFiles(model, graph.file()).ok();
    };
    EXPECT_TRUE(passesResized({16, 19, -3, 0}));
    EXPECT_FALSE(passesResized({16, 16, 0, 0}));
}

TEST_F(Auditing, AHeadMustMultiplyActivationsAndAMaskMayBeBytes) {
    const Weights table = Weights::random(6, 4, 1);
    const auto model = folder.write("m.safetensors", safetensorsFile({table.named("wte.weight")}));
    const auto auditWith = [&](const std::string& input) {
        folder.write("m.param",
                     ncnnParam({"MemoryData mask 0 1 m 0=5 21=3", "MemoryData copy 0 1 c 0=4 1=6",
                                "Embed e 1 1 x h 0=4 1=6 3=24", "InnerProduct head 1 1 " + input + " y 0=6 2=24"}));
        const std::string values = floats(table.values);
        folder.write("m.bin", std::string(8, '\1') + values + u32(0) + values + u32(0) + values);
        return runAudit(openCheckpoint(model), openCheckpoint(folder.path() / "m.param"));
    };
    EXPECT_TRUE(auditWith("h").ok());
    EXPECT_CONTAINS(textOf(auditWith("c")), "multiplied by a constant");
}

TEST_F(Auditing, FalconsFusedRowsAreSortedIntoQueriesKeysAndValues) {
    const Weights fused = Weights::random(16, 8, 1);
    const auto passes = [&](const std::array<int, 8>& heads) {
        const Weights sorted = changed(
            fused, [&](float, auto row, auto c) { return fused.values[(heads.at(row / 2) * 2 + row % 2) * 8 + c]; });
        return auditFiles(safetensorsFile({fused.named("transformer.h.0.self_attention.query_key_value.weight")}),
                          ggufFile({sorted.named("blk.0.attn_qkv.weight")},
                                   {{"falcon.attention.head_count", 4}, {"falcon.attention.head_count_kv", 2}}))
            .ok();
    };
    EXPECT_TRUE(passes({0, 1, 4, 5, 2, 6, 3, 7}));
    EXPECT_FALSE(passes({0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST_F(Auditing, ErnieAndLfmKeepTheOrderOfTheirRotaryRows) {
    const Weights queries = Weights::random(32, 32, 1);
    for (const std::string architecture : {"ernie4_5", "lfm2"}) {
        const auto passes = [&](const Weights& stored) {
            return auditFiles(
                       safetensorsFile({queries.named("model.layers.0.self_attn.q_proj.weight")}),
                       ggufFile({stored.named("blk.0.attn_q.weight")}, {{architecture + ".attention.head_count", 4}}))
                .ok();
        };
        EXPECT_TRUE(passes(queries)) << architecture;
        EXPECT_FALSE(passes(queries.rotary(4))) << architecture;
    }
}

TEST_F(Auditing, FactorsMayMoveUnderGroupedQueriesBeforeAConversionToGguf) {
    const Weights outer = positive(32, 1);
    const Weights inner = positive(16, 2);
    const Weights norm = positive(32, 3);
    const Weights q = Weights::random(32, 32, 4);
    const Weights v = Weights::random(16, 32, 5);
    const Weights o = Weights::random(32, 32, 6);
    const std::string block = "model.layers.0.";
    folder.write("m/config.json", R"({"num_attention_heads": 4, "num_key_value_heads": 2})");
    folder.write(
        "m/model.safetensors",
        safetensorsFile({norm.vector(block + "input_layernorm.weight"), q.named(block + "self_attn.q_proj.weight"),
                         v.named(block + "self_attn.v_proj.weight"), o.named(block + "self_attn.o_proj.weight")}));
    const auto failing = [&](const std::array<int, 4>& valueHeads) {
        return failingIn(auditModel(
            "m",
            ggufFile(
                {changed(norm, [&](float x, auto, auto c) { return x / outer.values[c]; })
                     .vector("blk.0.attn_norm.weight"),
                 changed(q, [&](float x, auto, auto c) { return x * outer.values[c]; })
                     .rotary(4)
                     .named("blk.0.attn_q.weight"),
                 changed(v, [&](float x, auto row, auto c) { return x * outer.values[c] / inner.values[row]; })
                     .named("blk.0.attn_v.weight"),
                 changed(o, [&](float x, auto, auto c) { return x * inner.values[valueHeads.at(c / 8) * 8 + c % 8]; })
                     .named("blk.0.attn_output.weight")},
                {{"llama.attention.head_count", 4}, {"llama.attention.head_count_kv", 2}})));
    };
    EXPECT_EQ(failing({0, 0, 1, 1}), "");
    EXPECT_CONTAINS(failing({0, 1, 0, 1}), "o_proj");
}

TEST_F(Auditing, TensorParallelismSplitsAClosingLayerByItsInputs) {
    const Weights up = Weights::random(8, 8, 1);
    const Weights down = Weights::random(8, 8, 2);
    const Weights out = Weights::random(8, 8, 4);
    const Weights norm = positive(8, 3);
    const auto failing = [&](bool downByRows, bool outByRows, bool splitsNorm) {
        for (const std::int64_t rank : {0, 1}) {
            const auto half = [&](const Weights& whole) {
                const auto first = whole.values.begin() + rank * whole.rows * whole.columns / 2;
                return Weights{whole.rows / 2, whole.columns, {first, first + whole.rows * whole.columns / 2}};
            };
            folder.write(
                fmt::format("ranks/rank{}.safetensors", rank),
                safetensorsFile(
                    {half(up).named("up_proj.weight"),
                     (downByRows ? half(down) : half(down.transposed()).transposed()).named("down_proj.weight"),
                     (outByRows ? half(out) : half(out.transposed()).transposed()).named("o_proj.weight"),
                     (splitsNorm ? half(norm.transposed()) : norm).vector("norm.weight")}));
        }
        const Tensors whole{up.named("up_proj.weight"), down.named("down_proj.weight"), out.named("o_proj.weight"),
                            norm.vector("norm.weight")};
        return failingIn(runAudit(openCheckpoint(folder.write("whole", safetensorsFile(whole))),
                                  openCheckpoint(folder.path() / "ranks")));
    };
    EXPECT_EQ(failing(false, false, false), "");
    EXPECT_EQ(failing(true, false, false), "down_proj.weight down_proj.weight ");
    EXPECT_EQ(failing(true, true, false), "");
    EXPECT_EQ(failing(true, false, true), "");
}

TEST_F(Auditing, TensorParallelismSplitsBiasesAndTwinsAlikeAndNoNorms) {
    // Split by outputs, by inputs, or not at all.
    const std::map<std::string, char> sound{{"h.0.mlp.gate_proj.weight", 'o'},
                                            {"h.0.mlp.up_proj.weight", 'o'},
                                            {"h.0.mlp.up_proj.bias", 'o'},
                                            {"h.0.mlp.down_proj.weight", 'i'},
                                            {"h.0.mlp.down_proj.bias", '-'},
                                            {"h.0.ln.weight", '-'},
                                            {"norm.weight", '-'}};
    const auto failing = [&](std::map<std::string, char> plan) {
        plan.insert(sound.begin(), sound.end());
        std::array<Tensors, 3> files;
        for (unsigned seed = 0; const auto& [name, split] : plan) {
            const bool isMatrix = name.ends_with("proj.weight");
            const Weights whole = Weights::random(8, isMatrix ? 8 : 1, ++seed);
            for (std::int64_t rank = 0; rank < 3; ++rank) {
                Weights part = split == 'i' ? whole.transposed() : whole;
                const auto first = part.values.begin() + rank * 4 * part.columns;
                if (rank < 2 && split != '-') part = {4, part.columns, {first, first + 4 * part.columns}};
                if (split == 'i') part = part.transposed();
                files.at(rank).push_back(isMatrix ? part.named(name) : part.transposed().vector(name));
            }
        }
        for (const int rank : {0, 1})
            folder.write(fmt::format("ranks/rank{}.safetensors", rank), safetensorsFile(files.at(rank)));
        return failingIn(runAudit(openCheckpoint(folder.write("whole", safetensorsFile(files[2]))),
                                  openCheckpoint(folder.path() / "ranks")));
    };
    EXPECT_EQ(failing({}), "");
    EXPECT_EQ(failing({{"h.0.mlp.down_proj.weight", 'o'}, {"h.0.mlp.down_proj.bias", 'o'}}), "");
    for (const std::string name :
         {"h.0.mlp.gate_proj.weight", "h.0.mlp.up_proj.bias", "h.0.mlp.down_proj.bias", "norm.weight"})
        EXPECT_EQ(failing({{name, sound.at(name) == 'o' ? '-' : 'o'}}), fmt::format("{0} {0} ", name));
}

}  // namespace
}  // namespace layoutscope::auditing
